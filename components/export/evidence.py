"""What an export records of its data, so that later models can be held to it. It has no pixels and no file names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example, Index, Labels
from convpipe.components.data.storage.packs import Packs
from convpipe.components.files import read_json, write_json
from convpipe.components.modalities import MODALITIES

EVIDENCE = Path("assets.extra/evidence.json.gz")
MOST_PROFILED = 1000


@dataclass(frozen=True)
class Tested:
    id: str
    copies: tuple[str, ...]
    labels: Labels


@dataclass(frozen=True)
class Evidence:
    test: list[Tested] = field(default_factory=list)
    validation: list[str] = field(default_factory=list)  # content ids
    class_counts: dict[str, int] = field(default_factory=dict)
    profile: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, index: Index, packs: Packs) -> "Evidence":
        return cls(
            [Tested(example.record.id, example.copies, example.labels) for example in index.split("test")],
            [example.record.id for example in index.split("validation")],
            dict(images_by_class(index.examples)),
            profile(index.examples, packs),
        )

    def save(self, export: Path) -> None:
        write_json(export / EVIDENCE, self)

    @classmethod
    def load(cls, export: Path) -> "Evidence":
        return read_json(export / EVIDENCE, cls) if (export / EVIDENCE).exists() else cls()

    def held_out(self) -> set[str]:
        return {*self.validation, *(one.id for one in self.test)}

    def test_examples(self, packs: Packs) -> list[Example]:
        """The test examples whose images are in the packs."""
        records = packs.find({one.id for one in self.test})
        found = (one for one in self.test if one.id in records)
        return [Example(one.id, one.labels, "test", records[one.id], copies=one.copies) for one in found]


def profile(examples: Sequence[Example], packs: Packs) -> dict[str, list[float]]:
    """Plain measures of a random sample of the images, each sorted."""
    sample = sorted(examples, key=lambda example: example.record.id)[:MOST_PROFILED]
    measures = MODALITIES[sample[0].record.modality].measures([example.record for example in sample], packs)
    measures["labels an example"] = np.array([len(example.labels.class_names()) for example in sample])
    return {name: [float(f"{value:.5g}") for value in np.sort(values)] for name, values in measures.items()}
