"""The whole chain."""

from dataclasses import dataclass

from convpipe.components.errors import InputError, suggest


@dataclass(frozen=True)
class Stage:
    """`components.stages.NAME.run` gets these inputs and settings and no others, and they make its key."""

    name: str
    title: str  # of its part of the report
    inputs: tuple[str, ...]
    settings: tuple[str, ...]  # keys of the frozen config
    task_parts: tuple[str, ...] = ()  # the parts of the task that no earlier stage uses; their code enters its key
    tensorflow: bool = False
    uses_gpu: bool = False  # it runs a network on many images
    has_workers: bool = False  # it can run in several processes, and on several GPUs
    action: bool = False  # it has no artifact, and looks at the world every time


STAGES = (
    Stage("ingest", "Files", ("listing",), ("data.max_side",)),
    Stage(
        "validate",
        "Data",
        ("ingest", "listing"),
        (
            *("task", "data.splits", "data.split_seed", "data.classes", "data.group_by", "data.max_bad"),
            *("data.empty_images", "served_classes", "remembered"),
        ),
        ("labels", "preprocessor"),
    ),
    Stage("augment", "Augmentation", ("validate",), ("task", "seed", "augment")),
    Stage(
        "build",
        "Model",
        ("validate",),
        ("task", "seed", "device", "model", "preprocess", "has_minutes", "served_model"),
        ("models", "prediction"),
        tensorflow=True,
        uses_gpu=True,
    ),
    Stage(
        "train",
        "Training",
        ("validate", "augment", "build"),
        ("seed", "device", "train"),
        ("objective", "evaluator"),
        tensorflow=True,
        uses_gpu=True,
        has_workers=True,
    ),
    Stage(
        "evaluate",
        "Evaluation",
        ("validate", "build", "train"),
        ("evaluate",),
        ("reporter",),
        tensorflow=True,
        uses_gpu=True,
    ),
    Stage("export", "Export", ("validate", "build", "train", "evaluate"), ("export",), tensorflow=True),
    Stage("push", "Serving", ("validate", "export"), ("push",), action=True),
)


def stage_named(name: str) -> Stage:
    stages = {stage.name: stage for stage in STAGES}
    if name not in stages:
        raise InputError(f"There is no stage '{name}'. {suggest(name, stages)}")
    return stages[name]


def stages_until(last: str | None) -> tuple[Stage, ...]:
    return STAGES if last is None else STAGES[: STAGES.index(stage_named(last)) + 1]
