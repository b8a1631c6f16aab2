"""The whole chain."""

from dataclasses import dataclass

from components.errors import InputError, suggest


@dataclass(frozen=True)
class Stage:
    """`components.stages.NAME.run` gets these inputs and settings and no others, and they make its key."""

    name: str
    title: str  # of its part of the report
    inputs: tuple[str, ...]
    settings: tuple[str, ...]  # keys of the frozen config
    tensorflow: bool = False
    action: bool = False  # it has no artifact, and looks at the world every time


STAGES = (
    Stage("ingest", "Files", ("listing",), ("data.max_side",)),
    Stage(
        "validate",
        "Data",
        ("ingest",),
        ("task", "data.splits", "data.split_seed", "data.classes", "data.group_by", "data.max_bad"),
    ),
    Stage("augment", "Augmentation", ("validate",), ("task", "seed", "augment")),
    Stage("build", "Model", ("validate",), ("task", "seed", "device", "model"), tensorflow=True),
    Stage("train", "Training", ("validate", "augment", "build"), ("seed", "device", "train"), tensorflow=True),
    Stage("evaluate", "Evaluation", ("validate", "build", "train"), ("evaluate",), tensorflow=True),
    Stage("export", "Export", ("validate", "build", "train", "evaluate"), ("export",), tensorflow=True),
    Stage("push", "Serving", ("validate", "export"), ("push",), action=True),
)


def stages_until(last: str | None) -> tuple[Stage, ...]:
    names = [stage.name for stage in STAGES]
    if last is not None and last not in names:
        raise InputError(f"There is no stage '{last}'. {suggest(last, names)}")
    return STAGES[: names.index(last) + 1] if last else STAGES
