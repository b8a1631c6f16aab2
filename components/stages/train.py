"""Train the initial model, and store the checkpoint that did best on the validation split."""

import shlex
import time
from dataclasses import asdict, replace

import keras
import tensorflow as tf

from components import progress, transforms
from components.errors import ConvpipeError, InputError
from components.figures import charts
from components.figures.blocks import Block, Gallery, table
from components.files import read_json, write_json
from components.models import architecture_named
from components.serving.manifest import KERAS_FILE
from components.stages.job import CHECKPOINTS, RECIPE, Job, Summary
from components.tasks import default_augment, task_named
from components.tasks.method import Method
from components.tasks.task import Task
from components.training import hardware
from components.training.board import Board
from components.training.checkpoint import State
from components.training.feed import Feed
from components.training.loop import Loop
from components.training.phases import plan_phases
from components.training.recipe import Recipe, resolve
from components.training.settings import TrainSettings
from components.training.team import Team


def run(job: Job, seed: int, device: str, train: TrainSettings) -> Summary:
    started = time.monotonic()
    index, plan = job.unseen_index(), job.plan()
    task, examples = task_named(plan.task), index.split("train")
    method = task.method(plan)
    if device == "cpu" and not train.xla if train.deterministic is None else train.deterministic:
        tf.config.experimental.enable_op_determinism()
    keras.utils.set_random_seed(seed)
    team = hardware.team_for(device, job.cluster.devices, job.is_worker)
    with team.strategy.scope():
        model = keras.saving.load_model(job.inputs["build"] / KERAS_FILE, compile=False)

    defaults, precision = method.defaults(examples, device), hardware.fastest_precision(device, plan.backbone)
    recipe = resolve(train, defaults, len(examples), precision, architecture_named(plan.backbone).rate, device)
    _check_batch(recipe, method, team)
    _announce(recipe, len(examples), device, team)
    augment = read_json(job.inputs["augment"] / RECIPE, transforms.Recipe)
    is_usual = augment in ([], list(map(transforms.parse, default_augment(task, plan.kind))))
    feed = Feed(task, method, job.packs, examples, augment, seed, team.share, defaults.augment_until if is_usual else 1)
    log = Board(job.output / "tensorboard").add if train.tensorboard and team.is_chief else lambda check: None
    if train.tensorboard:
        progress.note(f"to watch: tensorboard --logdir {shlex.quote(str(job.output.parent))}")
    phases = plan_phases(model, plan, train, defaults, device)
    shared = [layer for layer in model.layers if train.sync_batch_norm and layer.name in phases[-1].rates]
    with hardware.precision(model, recipe.precision), hardware.synchronised(shared):
        loop = Loop(
            model, phases, recipe, feed, index.split("validation"), team, job.output / CHECKPOINTS, log, is_usual
        )
        try:
            state = loop.run(started)
        except tf.errors.ResourceExhaustedError as error:
            raise ConvpipeError(
                f"The {device.upper()} ran out of memory. Try train.accumulate={2 * recipe.accumulate}, which keeps "
                f"the batch; or train.batch_size={max(1, recipe.batch_size // 2)}, or a smaller model.input_size."
            ) from error
    if not team.is_chief:
        return Summary()

    model.trainable = True
    model.save(job.output / KERAS_FILE)
    recipe = replace(recipe, steps=state.steps)
    write_json(job.output / "history.json", {"recipe": asdict(recipe), **asdict(state)}, indent=2)
    return Summary(_describe(task, recipe, state, len(examples), f"{device}, {_replicas(team)}"))


def _check_batch(recipe: Recipe, method: Method, team: Team) -> None:
    if method.least_batch() > 1 and recipe.batch_size < (least := method.least_batch() * recipe.accumulate):
        raise InputError(
            f"train.batch_size: {method.plan.name} compares the examples of a batch. Set it to {least} or more."
        )
    parts = team.strategy.num_replicas_in_sync * recipe.accumulate
    if parts > 1 and recipe.batch_size < 2 * parts:
        raise InputError(
            f"train.batch_size is the batch of all replicas together, and {recipe.batch_size} is too few for {parts} "
            f"parts of at least two. Set it to {2 * parts} or more."
        )


def _announce(recipe: Recipe, examples: int, device: str, team: Team) -> None:
    budget = (
        f"{recipe.steps:,} steps ({_epochs(recipe, examples)} epochs)"
        if recipe.steps
        else f"{recipe.minutes:g} minutes"
    )
    progress.note(
        f"{budget}, batch size {recipe.batch_size}, {recipe.optimizer} at {recipe.learning_rate:g}, "
        f"{recipe.precision} on the {device.upper()}"
        + f", {_replicas(team)}"
        * (team.strategy.num_replicas_in_sync > 1)
    )
    if remedy := hardware.unused_gpu(device):
        progress.note(remedy)


def _replicas(team: Team) -> str:
    return f"{progress.counted(team.size, 'worker')} of {progress.counted(team.local_replicas, 'device')}"


def _epochs(recipe: Recipe, examples: int) -> str:
    return f"{(recipe.steps or 0) * recipe.batch_size / examples:.1f}"


def _describe(task: Task, recipe: Recipe, state: State, examples: int, device: str) -> list[Block]:
    facts = [[name.replace("_", " "), str(value)] for name, value in asdict(recipe).items() if value is not None]
    facts += [["epochs", _epochs(recipe, examples)], ["device", f"{device}, {state.threads} threads"]]
    facts.append(["checkpoint kept", f"step {state.best.step if state.best else 0:,}, by validation {task.chosen_by}"])
    trained = [check for check in state.checks if check.losses]
    losses = {
        name: ([check.step for check in trained], [check.losses[name] for check in trained])
        for name in trained[-1].losses
    }
    figures = {
        name: ([check.step for check in state.checks], [check.metrics[name] for check in state.checks])
        for name in task.headline
    }
    curves = [charts.lines(losses, "step", "training loss"), charts.lines(figures, "step", "validation")]
    return [table("Recipe", [], facts), Gallery("Curves", curves, width=charts.WIDTH)]
