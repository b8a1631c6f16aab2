"""The training loop. It sees a method and its phases, never a particular task."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import keras
import tensorflow as tf

from components import progress
from components.data.examples import Example
from components.errors import ConvpipeError, InputError, Preempted
from components.prefetching import prefetch
from components.runtime import cores
from components.training.budget import seconds_per_call, seconds_per_step
from components.training.checkpoint import Check, Checkpoint, State, Weights, assign, read
from components.training.feed import Batch, Feed
from components.training.optimizers import schedule
from components.training.phases import Phase
from components.training.preemption import noticing_sigterm
from components.training.recipe import Recipe
from components.training.stepper import Stepper
from components.training.team import Team
from components.training.trunk import Trunk
from components.training.validator import Validator

MOST_CHECKS = 10
IMAGES_PER_VALIDATED_IMAGE = 12  # at least this many are trained on between checks, so that checks stay cheap
AVERAGING_POWER = 5  # a step counts as its number to one less than this
MOST_AVERAGED, LEAST_AVERAGING_GAP = 200, 4  # each update copies all weights from the device


class Loop:
    def __init__(
        self,
        model: keras.Model,
        phases: Sequence[Phase],
        recipe: Recipe,
        feed: Feed,
        validation: Sequence[Example],
        team: Team,
        folder: Path,
        log: Callable[[Check], None],
        may_skip_augmentation: bool = False,
    ) -> None:
        self.model, self.recipe, self.feed, self.team = model, recipe, feed, team
        self.task, self.method = feed.task, feed.method
        self.trunk = Trunk(model, feed, team)
        self.validator = Validator(model, feed, self.trunk, validation, team)
        # Features that are computed once cannot be augmented, so a recipe of the user's own comes first.
        self.reuses = (
            may_skip_augmentation
            and self.method.trains_on_features
            and phases[0].is_head_only
            and self.trunk.fits(len(feed.examples) + len(validation))
        )
        network = self.method.network(model)
        self.steppers = [
            Stepper(
                model, self.trunk.network if self._on_features(phase) else network, self.method, phase, recipe, team
            )
            for phase in phases
        ]
        trained = {name for phase in phases for name in phase.rates}
        frozen = {id(variable) for layer in model.layers if layer.name not in trained for variable in layer.weights}
        self.variables = [variable for variable in model.variables if id(variable) not in frozen]
        self.checkpoint, self.log = Checkpoint(folder), log
        self.best: Weights = []
        self.average: Weights = []

    def run(self, started: float) -> State:
        """Train to the end, and leave the best weights in the model. A budget in minutes counts from `started`."""
        if self.reuses:  # before any weights are restored, and always in this order, so that resuming is exact
            progress.note("the frozen backbone's features are computed once, without augmentation")
            self.trunk.learn([*self.feed.examples, *self.validator.examples])
        state = self._resume() if self.team.agree(self.checkpoint.path.exists()) else self._begin(started)
        check_steps = self._check_steps(state.steps)
        averaging_gap = max(LEAST_AVERAGING_GAP, state.steps // MOST_AVERAGED)
        with progress.bar("training", state.steps, state.step) as advance, noticing_sigterm() as asked_to_stop:
            for stepper, span in zip(self.steppers, self._spans(state.steps), strict=True):
                steps = range(max(span.start, state.step), span.stop)
                if not self._on_features(stepper.phase):
                    self.trunk.forget()
                batches = self._batches(stepper, steps, state.steps)
                for step, batch in zip(steps, batches, strict=True):
                    rate = self.recipe.learning_rate * schedule(step - span.start, len(span), self.recipe.warmup)
                    before = time.monotonic()
                    losses = stepper(batch, rate, asked_to_stop.is_set())
                    # The first one is mostly tracing.
                    state.step_seconds += (time.monotonic() - before) * (step > steps.start)
                    self._count_step(state, losses, rate)
                    is_checked = state.step in check_steps
                    if is_checked or state.step % averaging_gap == 0:
                        self._update_average(state)
                    if is_checked:
                        self._check(state, self._on_features(stepper.phase))
                    if self.team.is_chief and (self.checkpoint.is_due or stepper.is_stopping):
                        self._save(state, read(stepper.optimizer.variables))
                    if stepper.is_stopping:
                        self.team.agree(0)  # nobody leaves while the chief is writing
                        raise Preempted(
                            f"Stopped by SIGTERM, and saved at step {state.step:,}. The same command goes on."
                        )
                    advance(detail=f" {stepper.phase.name}, loss {sum(losses.values()):.3f}")
        assign(self.variables, self.best)
        return state

    def _on_features(self, phase: Phase) -> bool:
        return self.reuses and phase.is_head_only

    def _batches(self, stepper: Stepper, steps: range, total: int) -> Iterator[Batch]:
        size = self.recipe.batch_size
        if self._on_features(stepper.phase):
            return prefetch(lambda step: self.feed.feature_batch(step, size, self.trunk.features), steps)
        return prefetch(lambda step: self.feed.batch(step, size, step / total), steps)

    def _begin(self, started: float) -> State:
        worth_checking = self.method.initialise(self.model, self.feed.examples, self.trunk.features)
        if self.team.size > 1:  # on other processors, the same start would be rounded otherwise
            assign(self.variables, self.team.from_chief(read(self.variables)))
        state = State(self.recipe.steps or int(self.team.agree(self._steps_in_time(started))), _threads())
        self.average = read(self.variables)
        if worth_checking:
            self._check(state, self.reuses)
        if self.team.is_chief:
            self._save(state, [])
        return state

    def _resume(self) -> State:
        if not self.checkpoint.path.exists():
            raise InputError(f"This worker does not see {self.checkpoint.path}. All must share the workspace.")
        state, saved = self.checkpoint.load()
        self.team.agree(0)  # the chief must not save again while another is reading
        assign(self.variables, saved["model"])
        self.best, self.average = saved["best"], saved["average"]
        for stepper, span in zip(self.steppers, self._spans(state.steps), strict=True):
            if span.start < state.step < span.stop:
                assign(stepper.optimizer.variables, saved["optimizer"])
        for check in state.checks:
            self.log(check)
        progress.note(f"resumed at step {state.step:,} of {state.steps:,}")
        if state.threads != _threads():
            progress.note(f"it began on {state.threads} threads and goes on with {_threads()}, so rounding will differ")
        return state

    def _save(self, state: State, optimizer: Weights) -> None:
        self.checkpoint.save(
            state, model=read(self.variables), optimizer=optimizer, best=self.best, average=self.average
        )

    def _spans(self, steps: int) -> list[range]:
        ends = accumulate((stepper.phase.share for stepper in self.steppers), initial=0.0)
        return [range(int(start * steps + 1e-6), int(stop * steps + 1e-6)) for start, stop in pairwise(ends)]

    def _check_steps(self, steps: int) -> set[int]:
        affordable = steps * self.recipe.batch_size // (IMAGES_PER_VALIDATED_IMAGE * len(self.validator.examples))
        count = max(1, min(MOST_CHECKS, affordable))
        return {math.ceil(steps * number / count) for number in range(1, count + 1)}

    def _count_step(self, state: State, losses: dict[str, float], rate: float) -> None:
        state.step += 1
        for name, loss in losses.items():
            if not math.isfinite(loss):
                raise self._diverged(
                    f"The {name} loss became {loss} at step {state.step}, at a learning rate of {rate:.2g}"
                )
            state.recent_losses[name] = state.recent_losses.get(name, 0) + loss

    def _update_average(self, state: State) -> None:
        """What is validated and kept is a running mean of the weights, which reaches back further as the run goes on.

        It is free of the noise of a high learning rate, so a checkpoint from before the model overfits is a good one.
        """
        kept = (state.averaged_at / state.step) ** AVERAGING_POWER
        self.average = [
            kept * old + (1 - kept) * new if new.dtype.kind == "f" else new
            for old, new in zip(self.average, read(self.variables), strict=True)
        ]
        state.averaged_at = state.step

    def _diverged(self, symptom: str) -> ConvpipeError:
        mixed = ", or set train.precision=float32" if self.recipe.precision != "float32" else ""
        return ConvpipeError(
            f"{symptom}. The likely cause is a learning rate that is too high: "
            f"try train.learning_rate={self.recipe.learning_rate / 10:.2g} or less{mixed}."
        )

    def _check(self, state: State, from_features: bool) -> None:
        current = read(self.variables)
        if self.team.size > 1:  # unless it is synchronised, each worker's BatchNorm has statistics of its own
            own = [place for place, variable in enumerate(self.variables) if variable.name.startswith("moving_")]
            shared = dict(zip(own, self.team.from_chief([self.average[place] for place in own]), strict=True))
            self.average = [shared.get(place, value) for place, value in enumerate(self.average)]
        assign(self.variables, self.average)
        metrics = self.validator.metrics(from_features)
        assign(self.variables, current)
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged(f"The model answers NaN after step {state.step}")
        if 2 * state.step > state.steps:
            self.task.check_training(metrics)
        since = state.step - (state.checks[-1].step if state.checks else 0)
        check = Check(state.step, {name: total / since for name, total in state.recent_losses.items()}, metrics)
        state.checks.append(check)
        self.log(check)
        state.recent_losses = {}
        if state.best is None or self.task.rank(metrics) >= self.task.rank(state.best.metrics):
            state.best, self.best = check, self.average
        loss = f"loss {sum(check.losses.values()):.3f}, " if check.losses else ""
        figure = f"{self.task.chosen_by} {metrics[self.task.chosen_by]:.3f}"
        progress.note(f"step {state.step:,} of {state.steps:,}: {loss}validation {figure}")

    def _steps_in_time(self, started: float) -> int:
        budget, some = 60 * (self.recipe.minutes or 0), self.validator.examples[: self.method.kind.batch_size]
        step_seconds = sum(
            one.phase.share
            * seconds_per_step(one, self._batches(one, range(1000), 10**6), self.variables, budget, self.team)
            for one in self.steppers
        )
        from_features = self._on_features(self.steppers[-1].phase)
        check_seconds = seconds_per_call(lambda: list(self.validator.answers(some, from_features)))
        check_seconds *= len(self.validator.examples) / len(some) / self.team.size
        left = budget - (time.monotonic() - started)
        checks = len(self._check_steps(max(1, int(left / step_seconds))))
        # A budget that the set-up alone has used still gets a fair part of its steps.
        return max(1, int(max(left - checks * check_seconds, budget / 4) / step_seconds))


def _threads() -> int:
    return int(
        tf.config.threading.get_intra_op_parallelism_threads() or os.environ.get("TF_NUM_INTRAOP_THREADS") or cores()
    )
