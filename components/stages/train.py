"""Train the initial model, and store the checkpoint that did best on the validation split."""

import json
import shlex
import time
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import tensorflow as tf

from convpipe.components import transforms
from convpipe.components.data.examples import Index
from convpipe.components.errors import ConvpipeError, InputError
from convpipe.components.figures import charts
from convpipe.components.figures.blocks import Block, PictureGrid, table
from convpipe.components.files import read_json, to_json, write_json
from convpipe.components.inference.manifest import KERAS_FILE, load_keras_model
from convpipe.components.models import architecture_named
from convpipe.components.models.precision import precision
from convpipe.components.stages.job import AUGMENTATIONS, CHECKPOINTS, Job, Summary
from convpipe.components.stages.stored import CROSS_VALIDATION, load_ancestry, load_spec, load_unseen_index
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.tasks.base.objective import Objective
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal import progress
from convpipe.components.training import hardware
from convpipe.components.training.checkpoint import State
from convpipe.components.training.data_loader import DataLoader
from convpipe.components.training.distribution import DistributionContext
from convpipe.components.training.history import HISTORY, History
from convpipe.components.training.loop import Loop
from convpipe.components.training.phases import plan_phases
from convpipe.components.training.recipe import Recipe, resolve
from convpipe.components.training.settings import TrainSettings
from convpipe.components.training.tensorboard_log import TensorBoardLog


def run(job: Job, seed: int, device: str, train: TrainSettings) -> Summary:
    started, spec = time.monotonic(), load_spec(job)
    with TemporaryDirectory() as scratch:
        index, packs = task_named(spec.task).preprocessor.for_training(
            spec, load_unseen_index(job), job.packs, Path(scratch)
        )
        return _train(replace(job, packs=packs), index, spec, seed, device, train, started)


def _train(
    job: Job, index: Index, spec: ModelSpec, seed: int, device: str, train: TrainSettings, started: float
) -> Summary:
    task, examples = task_named(spec.task), index.split("train")
    objective = task.objective(spec)
    if device == "cpu" and not train.xla if train.deterministic is None else train.deterministic:
        tf.config.experimental.enable_op_determinism()
    keras.utils.set_random_seed(seed)
    dist = hardware.distribution_for(device, job.cluster.devices, job.is_worker)
    with dist.strategy.scope():
        model = load_keras_model(job.inputs["build"])

    defaults, fastest = objective.recipe(examples, device), hardware.fastest_precision(device, spec.backbone)
    recipe = resolve(train, defaults, len(examples), fastest, architecture_named(spec.backbone).rate, device)
    _check_batch(recipe, objective, dist)
    _announce(recipe, len(examples), device, dist)
    augment = read_json(job.inputs["augment"] / AUGMENTATIONS, transforms.Augmentations)
    is_usual = augment in ([], list(map(transforms.parse, task.preprocessor.augment_for(spec.modality))))
    validation, until = index.split("validation"), defaults.augment_until if is_usual else 1
    loader = DataLoader(task, objective, job.packs, examples, augment, seed, dist.share, until, validation)
    loaders = hardware.loader_processes(device, job.cluster) if recipe.steps != 0 else 0
    log = TensorBoardLog(job.output / "tensorboard").add if train.tensorboard and dist.is_chief else lambda result: None
    if train.tensorboard:
        progress.note(f"to watch: tensorboard --logdir {shlex.quote(str(job.output.parent))}")
    phases = plan_phases(model, spec, train, defaults, device)
    vectors = None
    if objective.network.has_vector_head and spec.pretrained and dist.size == 1:
        vectors = VectorFeatures(model, objective.network, job.packs, job.features)
    shared = [layer for layer in model.layers if train.sync_batch_norm and layer.name in phases[-1].rates]
    with (
        precision(model, recipe.precision),
        hardware.synchronised(shared),
        loader.in_processes(loaders, recipe.batch_size),
    ):
        loop = Loop(
            model,
            phases,
            recipe,
            loader,
            validation,
            dist,
            job.output / CHECKPOINTS,
            log,
            is_usual,
            vectors,
            device,
        )
        try:
            state = loop.run(started, job.on_validation)
        except tf.errors.ResourceExhaustedError as error:
            raise ConvpipeError(
                f"The {device.upper()} ran out of memory. Try train.accumulate={2 * recipe.accumulate}, which keeps "
                f"the batch; or train.batch_size={max(1, recipe.batch_size // 2)}, or a smaller model.input_size."
            ) from error
    if not dist.is_chief:
        return Summary()

    if vectors and not state.steps:
        # The figures of a warm start leave out what its ancestors saw, so its held-out splits must stay that.
        usable = replace(index, drawn=[]) if load_ancestry(job).trained_on else index
        if cross_validation := objective.refit(model, usable, vectors):
            write_json(job.output / CROSS_VALIDATION, cross_validation)
    model.trainable = True
    model.save(job.output / KERAS_FILE)
    recipe = replace(recipe, steps=state.steps)
    history = {"recipe": asdict(recipe), "is_head_only": phases[-1].is_head_only, **json.loads(to_json(state))}
    write_json(job.output / HISTORY, history, indent=2)
    return Summary(_describe(task, recipe, state, len(examples), f"{device}, {_replicas(dist)}"))


def _check_batch(recipe: Recipe, objective: Objective, dist: DistributionContext) -> None:
    if objective.min_batch_size > 1 and recipe.batch_size < (least := objective.min_batch_size * recipe.accumulate):
        raise InputError(
            f"train.batch_size: {objective.spec.name} compares the examples of a batch. Set it to {least} or more."
        )
    parts = dist.strategy.num_replicas_in_sync * recipe.accumulate
    if parts > 1 and recipe.batch_size < 2 * parts:
        raise InputError(
            f"train.batch_size is the batch of all replicas together, and {recipe.batch_size} is too few for {parts} "
            f"parts of at least two. Set it to {2 * parts} or more."
        )


def _announce(recipe: Recipe, examples: int, device: str, dist: DistributionContext) -> None:
    if recipe.steps == 0:
        progress.note("the backbone stays frozen, and the head is a linear probe; give train.minutes to fine-tune")
        return
    budget = (
        f"{recipe.steps:,} steps ({_epochs(recipe, examples)} epochs)"
        if recipe.steps is not None
        else f"{recipe.minutes:g} minutes"
    )
    progress.note(
        f"{budget}, batch size {recipe.batch_size}, {recipe.optimizer} at {recipe.learning_rate:g}, "
        f"{recipe.precision} on the {device.upper()}"
        + (f", {_replicas(dist)}" if dist.strategy.num_replicas_in_sync > 1 else "")
    )
    if remedy := hardware.unused_gpu(device):
        progress.note(remedy)


def _replicas(dist: DistributionContext) -> str:
    return f"{progress.counted(dist.size, 'worker')} of {progress.counted(dist.local_replicas, 'device')}"


def _epochs(recipe: Recipe, examples: int) -> str:
    return f"{(recipe.steps or 0) * recipe.batch_size / examples:.1f}"


def _describe(task: Task, recipe: Recipe, state: State, examples: int, device: str) -> list[Block]:
    facts = [[name.replace("_", " "), str(value)] for name, value in asdict(recipe).items() if value is not None]
    facts += [["epochs", _epochs(recipe, examples)], ["device", f"{device}, {state.threads} threads"]]
    facts.append(
        [
            "checkpoint kept",
            f"step {state.best.step if state.best else 0:,}, by validation {task.evaluator.metrics.monitor}",
        ]
    )
    if not state.steps:
        return [table("Recipe", [], [["head", "a linear probe on frozen features"], ["device", device]])]
    history = History({}, state.steps, state.validations)
    losses = {name: history.loss_curve(name) for name in state.validations[-1].losses}
    figures = {name: history.metric_curve(name) for name in task.evaluator.metrics.headline}
    curves = [charts.lines(losses, "step", "training loss"), charts.lines(figures, "step", "validation")]
    return [table("Recipe", [], facts), PictureGrid("Curves", curves, width=charts.WIDTH)]
