"""Faults in the inputs themselves, whatever their labels are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from convpipe.components.data.examples import Example, Finding
from convpipe.components.terminal.progress import counted


def of_one_modality(examples: list[Example]) -> tuple[list[Example], list[Finding]]:
    """Keep the examples that have the commonest number of axes and channels."""

    def form(example: Example) -> str:
        record = example.record
        return f"a {record.modality} of {counted(record.channels, 'channel')}" if record.shape else "an image"

    usual = next(iter(Counter(map(form, examples)).most_common(1)), [""])[0]
    odd = [Finding.unreadable(one.name, f"it is {form(one)}, not {usual}") for one in examples if form(one) != usual]
    return [example for example in examples if form(example) == usual], odd


def in_their_annotations(findings: Sequence[Finding], annotations: Mapping[str, str]) -> list[Finding]:
    """A fault of an image's labels is mended in the file that holds them, so the finding names that."""
    return [
        replace(one, path=annotations[one.path], message=f"For {one.path}: {one.message}", other=one.path)
        if one.path in annotations and (one.kind in ("bad_box", "bad_point") or "only in case" in one.message)
        else one
        for one in findings
    ]
