"""Which of some examples an export, or one of its ancestors, has trained on."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from convpipe.components.data.classes import identities_of
from convpipe.components.data.examples import Example, Labels
from convpipe.components.data.pictures import PICTURES, Pictures
from convpipe.components.data.secrets import Secrets
from convpipe.components.data.storage.packs import Packs
from convpipe.components.files import read_json
from convpipe.components.inference.manifest import Manifest, read_trained_on, reading

EXPORTED_PICTURES = Path("assets.extra") / PICTURES


def read_pictures(export: Path) -> Pictures | None:
    """Those of its own splits, and those that its ancestors trained on. Format 1 has none."""
    if Manifest.load(export).format_version == 1:
        return None
    with reading(export, EXPORTED_PICTURES):
        return read_json(export / EXPORTED_PICTURES, Pictures)


def pictures_of(export: Path, ids: Set[str], packs: Packs) -> Pictures:
    """The export's pictures with these content ids, from the packs if it has none."""
    if pictures := read_pictures(export):
        return pictures.only(ids)
    examples = [Example("", Labels(), None, record) for record in packs.find(ids).values()]
    return Pictures.of(examples, {}, packs)


def unblinding(export: Path, marks: Iterable[str], secrets: Secrets, has_identities: bool) -> dict[str, str]:
    """The plain form of each of these marks, by the form that it would have in the export if that blinds it."""
    wanted = Manifest.load(export).secret
    secret = (secrets.require if has_identities else secrets.find)(wanted, export) if wanted else None
    return {secret.blind(mark): mark for mark in marks} if secret else {}


@dataclass(frozen=True)
class TrainingData:
    marks: set[str]  # an example that it was asked about `is_among` these if the export trained on it
    pictures: Pictures
    plain: dict[str, str]  # as `unblinding` gives

    @classmethod
    def of(
        cls,
        export: Path,
        examples: Sequence[Example],
        packs: Packs,
        secrets: Secrets,
        remembered: Pictures | None = None,
    ) -> "TrainingData":
        """`remembered` are the workspace's pictures, which also know their files."""
        own = (mark for example in examples for mark in example.marks())
        plain = unblinding(export, own, secrets, bool(identities_of(examples)))
        marks = {plain.get(mark, mark) for mark in read_trained_on(export)}
        pictures = pictures_of(export, marks, packs)
        known = (pictures | remembered.only(marks)) if remembered else pictures
        copies = known.recognise([example for example in examples if not example.is_among(marks)], packs)
        return cls(marks | copies.keys(), pictures, plain)
