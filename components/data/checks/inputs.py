"""Faults in the inputs themselves, whatever their labels are."""

from collections import Counter

import numpy as np

from convpipe.components.data.examples import Example, Finding
from convpipe.components.terminal.progress import counted

NEARLY_BLACK = 16  # the most that 12 bits come to in a file of 16


def of_one_modality(examples: list[Example]) -> tuple[list[Example], list[Finding]]:
    """Keep the examples that have the commonest number of axes and channels."""

    def form(example: Example) -> str:
        record = example.record
        return f"a {record.modality} of {counted(record.channels, 'channel')}" if record.shape else "an image"

    usual = next(iter(Counter(map(form, examples)).most_common(1)), [""])[0]
    odd = [Finding.unreadable(one.name, f"it is {form(one)}, not {usual}") for one in examples if form(one) != usual]
    return [example for example in examples if form(example) == usual], odd


def darkness_findings(sketches: np.ndarray) -> list[Finding]:
    message = (
        "Every image is nearly black. If they hold 10 or 12 bits in a file of 16, most of their detail is lost: "
        "scale them to the whole range."
    )
    return [Finding("dark", "", message)] if len(sketches) and sketches.max() < NEARLY_BLACK else []
