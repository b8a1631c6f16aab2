"""The file of corrections, and applying them. The user's own labels are never written to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from convpipe.components.data.examples import Correction, Entry, Example, Finding, Labels, Listing
from convpipe.components.errors import InputError
from convpipe.components.files import from_json, to_json, write_packed

FORMAT_VERSION = 1
Key = tuple[str, Labels | None]  # an image's content id, and the labels that the data gives it


@dataclass(frozen=True)
class CorrectionsFile:
    format_version: int
    corrections: list[Correction] = field(default_factory=list)


def read_corrections(path: Path) -> dict[Key, Correction]:
    if not path.exists():
        return {}
    try:
        stored = from_json(path.read_text("utf-8-sig").encode(), CorrectionsFile)
    except (ValidationError, UnicodeDecodeError, IsADirectoryError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "it is no UTF-8 text"
        raise InputError(f"{path}: it is not a file of corrections ({cause}). Mend it, or restore it.") from error
    if stored.format_version > FORMAT_VERSION:
        raise InputError(f"{path}: written by a later convpipe (format {stored.format_version}). Upgrade convpipe.")
    for one in (one for one in stored.corrections if one.action == "relabel"):
        names = one.labels.class_names() if one.labels else [""]
        if not all(name.strip() and name.isprintable() for name in names) or (one.was and one.was.name and not names):
            raise InputError(
                f"{path}: {one.path} is relabelled, but not with a class in printable characters. Mend it."
            )
    return {(one.id, one.was): one for one in stored.corrections}


def write_corrections(path: Path, corrections: Sequence[Correction]) -> None:
    """One a line, in the order of their paths, so that changes are easy to read and to merge."""
    lines = (to_json(one, defaults=False) for one in sorted(corrections, key=lambda one: (one.path, one.id)))
    write_packed(path, b'{"format_version": %d, "corrections": [\n%s\n]}\n' % (FORMAT_VERSION, b",\n".join(lines)))


def with_corrections(listing: Listing, corrections: Sequence[Correction]) -> Listing:
    """Images that were labelled in the review join the entries, unless the data has labelled them since."""
    labelled = {entry.id for entry in listing.entries if entry.labels.class_names()}
    added = {one.id: Entry(one.path, one.labels, id=one.id) for one in corrections if one.was is None and one.labels}
    added = {id_: entry for id_, entry in added.items() if id_ not in labelled}
    entries = [*(entry for entry in listing.entries if entry.id not in added), *added.values()]
    return replace(listing, entries=entries, corrections=list(corrections))


def corrected(
    examples: Sequence[Example], corrections: Sequence[Correction]
) -> tuple[list[Example], list[Correction], list[Finding]]:
    """The examples, the corrections that apply, and findings for those that the data has overtaken."""
    by_key, known = {(one.id, one.was): one for one in corrections}, {one.id: one for one in corrections}
    kept, applied, findings = [], {}, {}
    for example in examples:
        content, labels = example.record.id, example.labels
        if content not in known:
            kept.append(example)
        elif correction := by_key.get((content, labels)):
            applied[content, labels] = correction
            if correction.action != "drop":
                kept.append(replace(example, labels=replace(correction.labels or labels, by_model=False)))
        else:
            kept.append(example)
            if known[content].was is None:
                applied[content, labels] = known[content]
            elif known[content].labels != labels and known[content].action != "keep":
                message = "Its labels have changed since it was reviewed, so that correction is not applied."
                findings[content] = Finding(
                    "correction", example.name, f"{message} Review it again, or delete its line."
                )
    used = {one.id for one in applied.values()}
    return kept, list(applied.values()), [finding for content, finding in findings.items() if content not in used]
