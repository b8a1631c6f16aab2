"""What an export records of its data, so that later models can be held to it. It has no pixels and no file names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example, Index, Labels, content_id
from convpipe.components.data.pictures import Pictures
from convpipe.components.data.storage.packs import Packs
from convpipe.components.files import read_json, to_json, write_json
from convpipe.components.inference.manifest import reading
from convpipe.components.modalities import MODALITIES
from convpipe.components.tasks.base.prediction import CLASS_OUTPUTS, Outputs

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
    data: str | None = None  # `data_id`; format 1 has none
    out_of_fold: dict[str, Outputs] = field(default_factory=dict)  # by content id, of a cross-validated model

    @classmethod
    def of(cls, index: Index, data: str, packs: Packs) -> "Evidence":
        return cls(
            [Tested(example.record.id, example.copies, example.labels) for example in index.split("test")],
            [example.record.id for example in index.split("validation")],
            dict(sorted(images_by_class(index.examples).items())),
            profile(index.examples, packs),
            data,
        )

    def with_out_of_fold(self, examples: Sequence[Example], outputs: Sequence[Outputs], as_test: bool) -> "Evidence":
        plain = [{name: np.asarray(value).tolist() for name, value in row.items()} for row in outputs]
        test = [Tested(one.record.id, one.copies, one.labels) for one in examples] if as_test else self.test
        return replace(self, test=test, out_of_fold=dict(zip((one.record.id for one in examples), plain, strict=True)))

    def out_of_fold_outputs(self, example: Example) -> Outputs | None:
        row = next((self.out_of_fold[id_] for id_ in example.marks() if id_ in self.out_of_fold), None)
        return row and {
            name: np.strings.encode(value).tolist() if name in CLASS_OUTPUTS else np.asarray(value)
            for name, value in row.items()
        }

    def save(self, export: Path) -> None:
        write_json(export / EVIDENCE, self)

    @classmethod
    def load(cls, export: Path) -> "Evidence":
        with reading(export, EVIDENCE):
            return read_json(export / EVIDENCE, cls) if (export / EVIDENCE).exists() else cls()

    def has_data_of(self, earlier: "Evidence") -> bool:
        """The same images and labels. Of format 1, only the held-out images and the size of each class are known."""
        if earlier.data:
            return self.data == earlier.data
        return (self.held_out(), self.class_counts) == (earlier.held_out(), earlier.class_counts)

    def held_out(self) -> set[str]:
        return {*self.validation, *(one.id for one in self.test)}

    def test_examples(self, packs: Packs) -> list[Example]:
        """The test examples whose images are in the packs."""
        records = packs.find({one.id for one in self.test})
        found = (one for one in self.test if one.id in records)
        return [Example(one.id, one.labels, "test", records[one.id], copies=one.copies) for one in found]


def data_id(examples: Sequence[Example], pictures: Pictures) -> str:
    """The same for the same pictures with the same labels, whatever their files, names and splits."""
    keys = [known.key if (known := pictures.by_id.get(one.record.id)) else one.record.id for one in examples]
    numbers: dict[str | None, int] = {}  # in place of the identities, so that no guess of names can be tested
    rows = [
        b"%s %d " % (key.encode(), numbers.setdefault(one.labels.identity, len(numbers)))
        + to_json(replace(one.labels, identity=None), defaults=False)
        for key, one in sorted(zip(keys, examples, strict=True), key=lambda pair: pair[0])
    ]
    return content_id(b"\n".join(sorted(rows)))


def profile(examples: Sequence[Example], packs: Packs) -> dict[str, list[float]]:
    """Plain measures of a random sample of the images, each sorted."""
    sample = sorted(examples, key=lambda example: example.record.id)[:MOST_PROFILED]
    measures = MODALITIES[sample[0].record.modality].measures([example.record for example in sample], packs)
    measures["labels an example"] = np.array([len(example.labels.class_names()) for example in sample])
    return {name: [float(f"{value:.5g}") for value in np.sort(values)] for name, values in measures.items()}
