"""Store the augmentations that `train` applies afresh each epoch, with a preview of what they do."""

import numpy as np

from convpipe.components.data.examples import Example, Index
from convpipe.components.errors import InputError
from convpipe.components.figures.blocks import PictureGrid, picture, table
from convpipe.components.files import write_json
from convpipe.components.modalities import MODALITIES
from convpipe.components.stages.job import AUGMENTATIONS, Job, Summary
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal import progress
from convpipe.components.transforms import TRANSFORMS, Augmentations, name_of
from convpipe.components.transforms.base import Sample

PREVIEWS = 12


def run(job: Job, task: Task, seed: int, augment: Augmentations) -> Summary:
    index = Index.load(job.inputs["validate"])
    examples, generator = index.split("train"), np.random.default_rng(seed)
    inputs = MODALITIES[examples[0].record.modality].for_previews(
        [example.record for example in examples], task.preprocessor.letterbox
    )
    for step in augment:
        if inputs.name not in step.modalities:
            fit = ", ".join(name for name, other in TRANSFORMS.items() if inputs.name in other.modalities)
            raise InputError(f"augment: {name_of(step)} cannot act on {inputs.name}s. Choose from: {fit}.")

    def colours() -> np.ndarray:
        some = examples[:: len(examples) // 500 + 1]
        return np.concatenate([np.asarray(job.packs.thumbnail(one.record, 48)).reshape(-1, 3) for one in some])

    augment = [step.fitted(colours) for step in augment]
    write_json(job.output / AUGMENTATIONS, augment, Augmentations)
    progress.note(", ".join(map(name_of, augment)) or "none")

    def sample(example: Example | None = None) -> Sample:
        example = example or examples[generator.integers(len(examples))]
        return task.preprocessor.sample(example, inputs.stored(job.packs, example.record), index.classes)

    previews = []
    for number in generator.permutation(len(examples))[:PREVIEWS]:
        view = inputs.augment(sample(examples[number]), augment, generator, sample)
        labels = examples[number].labels
        previews.append(
            picture(task.preprocessor.preview(view, index.classes), labels.name or ", ".join(labels.tags or ()))
        )

    steps = [[name_of(step), ", ".join(f"{key} {value}" for key, value in step)] for step in augment]
    caption = "Each epoch draws other variations. Check that they keep what tells your classes apart."
    return Summary(
        [
            table("Recipe", ["step", "settings"], steps),
            PictureGrid("Augmented samples", previews, caption, task.preprocessor.preview_width),
        ]
    )
