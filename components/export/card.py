"""The model card that goes with every export."""

import re
from collections.abc import Sequence
from pathlib import Path

from convpipe.components.figures.blocks import Table, table
from convpipe.components.files import write_packed
from convpipe.components.inference.manifest import CARD, Manifest
from convpipe.components.models import architecture_named
from convpipe.components.tasks import task_named
from convpipe.components.transforms.filters import STEPS

CAUTION = (
    "The figures hold for data like that of the test split. The model answers for any other input too; "
    "only a classifier says when one is `unfamiliar`."
)


def write_card(folder: Path, manifest: Manifest, signatures: Table, others: Sequence[Table]) -> None:
    spec = manifest.spec
    facts = [
        ["task", spec.task],
        ["network", spec.title],
        ["input size", " x ".join(map(str, spec.input_size))],
        [
            "first weights",
            _origin(manifest) + ("" if spec.inherited is None else "; carried on from an earlier export"),
        ],
        ["filters inside", ", ".join(map(STEPS.name_of, spec.preprocess)) or "none"],
        ["it discloses", f"{task_named(spec.task).models.discloses}; hashes of the data's files and pictures"],
        ["figures", "by cross-validation" if "test" in manifest.cross_validated else "on a held-out test split"],
        ["export", manifest.id],
    ]
    by_class = [[name, *(values.get(name) for values in manifest.by_class.values())] for name in spec.classes]
    tables = [
        table("Model", ["", ""], facts),
        signatures,
        table("Test metrics", ["metric", "value"], manifest.metrics.items(), CAUTION),
        table("Classes", ["class", *manifest.by_class], by_class, "In the order of the outputs."),
        *others,
    ]
    write_packed(folder / CARD, "\n".join(["# Model card\n", *(markdown(one) for one in tables if one.rows)]).encode())


def markdown(block: Table) -> str:
    width = len(block.rows[0])
    header, *rows = (f"| {' | '.join(map(_escaped, row))} |" for row in (block.header or [""] * width, *block.rows))
    caption = [_escaped(block.caption), ""] if block.caption else []
    return "\n".join([f"## {block.title}", "", *caption, header, "|---" * width + "|", *rows, ""])


def _escaped(text: str) -> str:
    """A class name is the user's text, not markup. An underscore inside a word is none either."""
    return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", " ".join(text.split()))


def _origin(manifest: Manifest) -> str:
    source = architecture_named(manifest.spec.backbone).pretrained
    if manifest.spec.weights == "imagenet" and source:
        return f"{source.file.source}. Licence: {source.licence}"
    if manifest.spec.weights == "file":
        return "a file that the user gave, under its own licence"
    return "not pretrained; no licence applies"
