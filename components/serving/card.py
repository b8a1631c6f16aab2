"""The model card that goes with every export."""

import re
from collections.abc import Sequence
from pathlib import Path

from components.figures.blocks import Table, table
from components.files import write_packed
from components.models import architecture_named
from components.serving.manifest import Manifest
from components.tasks import task_named
from components.transforms.filters import STEPS

CARD = "MODEL_CARD.md"
CAUTION = (
    "The figures hold for data like that of the test split. The model cannot tell that an input is unlike it, "
    "and will answer all the same."
)


def write_card(folder: Path, manifest: Manifest, signatures: Table, others: Sequence[Table]) -> None:
    plan = manifest.plan
    facts = [
        ["task", plan.task],
        ["network", plan.title],
        ["input size", " x ".join(map(str, plan.input_size))],
        ["first weights", _origin(manifest) + "; carried on from an earlier export" * (plan.inherited is not None)],
        ["filters inside", ", ".join(map(STEPS.name_of, plan.preprocess)) or "none"],
        ["it discloses", f"{task_named(plan.task).discloses}; hashes of the data's files"],
        ["export", manifest.id],
    ]
    by_class = [[name, *(values.get(name) for values in manifest.by_class.values())] for name in plan.classes]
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
    caption = [_escaped(block.caption), ""] * bool(block.caption)
    return "\n".join([f"## {block.title}", "", *caption, header, "|---" * width + "|", *rows, ""])


def _escaped(text: str) -> str:
    """A class name is the user's text, not markup. An underscore inside a word is none either."""
    return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", " ".join(text.split()))


def _origin(manifest: Manifest) -> str:
    source = architecture_named(manifest.plan.backbone).pretrained
    if manifest.plan.weights == "imagenet" and source:
        return f"{source.repository}. Licence: {source.licence}"
    if manifest.plan.weights == "file":
        return "a file that the user gave, under its own licence"
    return "not pretrained; no licence applies"
