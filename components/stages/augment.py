"""Store the recipe that `train` applies afresh each epoch, with a preview of what it does."""

import numpy as np

from components import progress
from components.data.examples import Example, Index
from components.errors import InputError
from components.figures.blocks import Gallery, picture, table
from components.files import write_json
from components.inputs import KINDS
from components.inputs.kind import Kind
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.task import image_sizes
from components.transforms import TRANSFORMS, Recipe, name_of
from components.transforms.base import Sample

PREVIEWS = 12
PREVIEW_SIDE = 256


def run(job: Job, task: str, seed: int, augment: Recipe) -> Summary:
    index, kind = Index.load(job.inputs["validate"]), task_named(task)
    examples, generator = index.split("train"), np.random.default_rng(seed)
    inputs = _preview_kind(examples, kind.letterbox)
    for step in augment:
        if inputs.name not in step.kinds:
            fit = ", ".join(name for name, other in TRANSFORMS.items() if inputs.name in other.kinds)
            raise InputError(f"augment: {name_of(step)} cannot act on {inputs.name}s. Choose from: {fit}.")

    def colours() -> np.ndarray:
        some = examples[:: len(examples) // 500 + 1]
        return np.concatenate([np.asarray(job.packs.picture(one.record, 48)).reshape(-1, 3) for one in some])

    augment = [step.fitted(colours) for step in augment]
    write_json(job.output / "recipe.json", augment, Recipe)
    progress.note(", ".join(map(name_of, augment)) or "none")

    def sample(example: Example | None = None) -> Sample:
        example = example or examples[generator.integers(len(examples))]
        return kind.sample(example, inputs.stored(job.packs, example.record), index.classes)

    previews = []
    for number in generator.permutation(len(examples))[:PREVIEWS]:
        view = inputs.augment(sample(examples[number]), augment, generator, sample)
        previews.append(picture(kind.preview(view, index.classes), examples[number].labels.name or ""))

    steps = [[name_of(step), ", ".join(f"{key} {value}" for key, value in step)] for step in augment]
    caption = "Each epoch draws other variations. Check that they keep what tells your classes apart."
    return Summary(
        [
            table("Recipe", ["step", "settings"], steps),
            Gallery("Augmented samples", previews, caption, kind.picture_width),
        ]
    )


def _preview_kind(examples: list[Example], letterbox: bool) -> Kind:
    first = examples[0].record
    if first.shape:
        return KINDS[first.kind](
            tuple(min(side, 1024 if first.kind == "signal" else 64) for side in first.shape[:-1]), first.shape[-1]
        )
    shape = np.median(image_sizes(examples), axis=0)
    return KINDS[first.kind](tuple(np.ceil(shape * PREVIEW_SIDE / shape.max()).astype(int).tolist()), 3, letterbox)
