"""Store the recipe that `train` applies afresh each epoch, with a preview of what it does."""

import numpy as np

from components import progress
from components.data.examples import Example, Index
from components.errors import InputError
from components.figures.blocks import Gallery, picture, table
from components.files import write_json
from components.inputs import KINDS
from components.stages.job import RECIPE, Job, Summary
from components.tasks import task_named
from components.transforms import TRANSFORMS, Recipe, name_of
from components.transforms.base import Sample

PREVIEWS = 12


def run(job: Job, task: str, seed: int, augment: Recipe) -> Summary:
    index, kind = Index.load(job.inputs["validate"]), task_named(task)
    examples, generator = index.split("train"), np.random.default_rng(seed)
    inputs = KINDS[examples[0].record.kind].for_previews([example.record for example in examples], kind.letterbox)
    for step in augment:
        if inputs.name not in step.kinds:
            fit = ", ".join(name for name, other in TRANSFORMS.items() if inputs.name in other.kinds)
            raise InputError(f"augment: {name_of(step)} cannot act on {inputs.name}s. Choose from: {fit}.")

    def colours() -> np.ndarray:
        some = examples[:: len(examples) // 500 + 1]
        return np.concatenate([np.asarray(job.packs.picture(one.record, 48)).reshape(-1, 3) for one in some])

    augment = [step.fitted(colours) for step in augment]
    write_json(job.output / RECIPE, augment, Recipe)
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
