"""Store the recipe that `train` applies afresh each epoch, with a preview of what it does."""

import numpy as np

from components import progress
from components.data.examples import Example, Index
from components.figures.blocks import Gallery, picture, table
from components.files import write_json
from components.ops.canvas import Canvas
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.task import image_sizes
from components.transforms import Recipe, name_of
from components.transforms.apply import augment as apply
from components.transforms.base import Sample

PREVIEWS = 12
PREVIEW_SIDE = 256


def run(job: Job, task: str, seed: int, augment: Recipe) -> Summary:
    write_json(job.output / "recipe.json", augment, Recipe)
    progress.note(", ".join(map(name_of, augment)) or "none")

    index, kind = Index.load(job.inputs["validate"]), task_named(task)
    examples, generator = index.split("train"), np.random.default_rng(seed)
    shape = np.median(image_sizes(examples), axis=0)
    height, width = np.ceil(shape * PREVIEW_SIDE / shape.max()).astype(int).tolist()

    def sample(example: Example | None = None) -> Sample:
        example = example or examples[generator.integers(len(examples))]
        return kind.sample(example, job.packs.picture(example.record, PREVIEW_SIDE), index.classes)

    previews = []
    for number in generator.permutation(len(examples))[:PREVIEWS]:
        view = apply(sample(examples[number]), augment, Canvas(height, width, kind.letterbox), generator, sample)
        previews.append(picture(kind.preview(view, index.classes), examples[number].labels.name or ""))

    steps = [[name_of(step), ", ".join(f"{key} {value}" for key, value in step)] for step in augment]
    caption = "Each epoch draws other variations. Check that they keep what tells your classes apart."
    return Summary(
        [
            table("Recipe", ["step", "settings"], steps),
            Gallery("Augmented samples", previews, caption, kind.picture_width),
        ]
    )
