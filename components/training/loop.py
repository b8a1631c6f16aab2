"""The training loop. It sees an objective and its phases, never a particular task."""

import math
import operator
import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.errors import ConvpipeError, InputError, Preempted
from convpipe.components.models.fusion import fused
from convpipe.components.runtime.devices import cores
from convpipe.components.runtime.prefetch import prefetch
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.terminal import progress
from convpipe.components.training.budget import seconds_per_call, seconds_per_step
from convpipe.components.training.checkpoint import Checkpoint, State, Weights, assign, read
from convpipe.components.training.data_loader import Batch, DataLoader
from convpipe.components.training.distribution import DistributionContext
from convpipe.components.training.ema import WeightAverage
from convpipe.components.training.feature_cache import FeatureCache
from convpipe.components.training.history import OnValidation, ValidationResult
from convpipe.components.training.optimizers import schedule
from convpipe.components.training.phases import Phase
from convpipe.components.training.preemption import noticing_sigterm
from convpipe.components.training.recipe import Recipe
from convpipe.components.training.train_step import StepResult, TrainStep
from convpipe.components.training.validator import Validator

MOST_VALIDATIONS = 10
IMAGES_PER_VALIDATED_IMAGE = 12  # at least this many are trained on between validations, to keep them cheap
AVERAGING_POWER = 5  # the average weighs step t in proportion to t ** (AVERAGING_POWER - 1)
MOST_AVERAGED, LEAST_AVERAGING_GAP = 200, 4
STEPS_AHEAD = 8  # on a GPU, the losses are read once in so many steps, so that it never waits for the next step


class Loop:
    def __init__(
        self,
        model: keras.Model,
        phases: Sequence[Phase],
        recipe: Recipe,
        loader: DataLoader,
        validation: Sequence[Example],
        dist: DistributionContext,
        folder: Path,
        log: Callable[[ValidationResult], None],
        may_skip_augmentation: bool = False,
        vectors: VectorFeatures | None = None,
        device: str = "cpu",
    ) -> None:
        self.model, self.recipe, self.loader, self.dist = model, recipe, loader, dist
        self.evaluator, self.objective = loader.task.evaluator, loader.objective
        self.feature_cache = FeatureCache(model, loader, dist, vectors)
        self.validator = Validator(model, loader, self.feature_cache, validation, dist)
        # Cached features cannot be augmented, so they are not cached if the user chose the augmentation.
        self.caches_features = (
            may_skip_augmentation
            and self.objective.trains_on_features
            and phases[0].is_head_only
            and self.feature_cache.fits(len(loader.examples) + len(validation))
        )

        def compiled(network: Callable[..., Any]) -> Callable[..., Any]:
            """The network alone: filters and losses have shapes that vary, and collectives do not compile."""
            return tf.function(network, jit_compile=True, autograph=False) if recipe.xla else network

        def forward() -> Callable[..., Any]:  # one for each phase, since a trace fixes which layers train
            return loader.network.forward(model, lambda inner: compiled(fused(inner)))

        self.train_steps = [
            TrainStep(
                model,
                compiled(self.feature_cache.head) if self._on_features(phase) else forward(),
                self.objective,
                phase,
                recipe,
                dist,
            )
            for phase in phases
        ]
        trained = {name for phase in phases for name in phase.rates}
        frozen = {id(variable) for layer in model.layers if layer.name not in trained for variable in layer.weights}
        self.variables = [variable for variable in model.variables if id(variable) not in frozen]
        self.checkpoint, self.log = Checkpoint(folder), log
        self.best: Weights = []
        self.average = WeightAverage(self.variables)
        self.steps_ahead = STEPS_AHEAD if device == "gpu" else 1

    def run(self, started: float, on_validation: OnValidation | None = None) -> State:
        """Train to the end, and leave the best weights in the model. A budget in minutes counts from `started`.

        `on_validation` may end the training by raising.
        """
        if self.caches_features:  # before any weights are restored, and always in this order, so that resuming is exact
            progress.note("the frozen backbone's features are computed once, without augmentation")
            self.feature_cache.fill([*self.loader.examples, *self.validator.examples])
        resumes = self.dist.broadcast_value(self.dist.is_chief and self.checkpoint.is_sound())
        state = self._resume() if resumes else self._begin(started)
        validation_steps = self._validation_steps(state.steps)
        averaging_gap = max(LEAST_AVERAGING_GAP, state.steps // MOST_AVERAGED)
        with progress.bar("training", state.steps, state.step) as advance, noticing_sigterm() as asked_to_stop:
            for train_step, span in zip(self.train_steps, self._spans(state.steps), strict=True):
                steps = range(max(span.start, state.step), span.stop)
                if not self._on_features(train_step.phase):
                    self.feature_cache.clear()
                batches = self._batches(train_step, steps, state.steps)
                unread: list[StepResult] = []
                for step, batch in zip(steps, batches, strict=True):
                    rate = self.recipe.learning_rate * schedule(step - span.start, len(span), self.recipe.warmup)
                    before = time.monotonic()
                    unread.append(train_step(batch, rate, asked_to_stop.is_set()))
                    state.step += 1
                    validates = state.step in validation_steps
                    reads = validates or state.step == steps.stop or state.step % self.steps_ahead == 0
                    is_stopping = reads and bool(unread[-1].stops)
                    if step > steps.start:  # the first one is mostly tracing
                        state.step_seconds += time.monotonic() - before
                    if validates or state.step % averaging_gap == 0:
                        self._update_average(state)
                    if not reads:
                        continue
                    loss = self._count_losses(state, unread, rate)
                    advance(len(unread), detail=f" {train_step.phase.name}, loss {loss:.3f}")
                    unread = []
                    if validates:
                        self._validate(state, self._on_features(train_step.phase))
                        if on_validation:
                            on_validation(state.step / state.steps, state.validations[-1].metrics)
                    if self.dist.is_chief and (self.checkpoint.is_due or is_stopping):
                        self._save(state, read(train_step.optimizer.variables))
                    if is_stopping:
                        self.dist.barrier()  # nobody leaves while the chief is writing
                        raise Preempted(
                            f"Stopped by SIGTERM, and saved at step {state.step:,}. The same command goes on."
                        )
        assign(self.variables, self.best)
        return state

    def _on_features(self, phase: Phase) -> bool:
        return self.caches_features and phase.is_head_only

    def _batches(self, train_step: TrainStep, steps: range, total: int) -> Iterator[Batch]:
        size = self.recipe.batch_size
        if self._on_features(train_step.phase):
            return prefetch(lambda step: self.loader.feature_batch(step, size, self.feature_cache.features), steps)
        return self.loader.batches(steps, size, total)

    def _begin(self, started: float) -> State:
        worth_validating = self.objective.initialise(self.model, self.loader.examples, self.feature_cache.features)
        if self.dist.size > 1:  # on other processors, the same start would be rounded otherwise
            assign(self.variables, self.dist.broadcast(read(self.variables)))
        state = State(
            int(self.dist.broadcast_value(self._steps_in_time(started)))
            if self.recipe.steps is None
            else self.recipe.steps,
            _threads(),
        )
        self.average.set(read(self.variables))
        if worth_validating:
            self._validate(state, self.caches_features)
        if self.dist.is_chief:
            self._save(state, [])
        return state

    def _resume(self) -> State:
        if not self.checkpoint.path.exists():
            raise InputError(f"This worker does not see {self.checkpoint.path}. All must share the workspace.")
        state, saved = self.checkpoint.load()
        self.dist.barrier()  # the chief must not save again while another is reading
        assign(self.variables, saved["model"])
        self.best = saved["best"]
        self.average.set(saved["average"])
        for train_step, span in zip(self.train_steps, self._spans(state.steps), strict=True):
            if span.start < state.step < span.stop:
                assign(train_step.optimizer.variables, saved["optimizer"])
        for result in state.validations:
            self.log(result)
        progress.note(f"resumed at step {state.step:,} of {state.steps:,}")
        if state.threads != _threads():
            progress.note(f"it began on {state.threads} threads and goes on with {_threads()}, so rounding will differ")
        return state

    def _save(self, state: State, optimizer: Weights) -> None:
        self.checkpoint.save(
            state, model=read(self.variables), optimizer=optimizer, best=self.best, average=self.average.get()
        )

    def _spans(self, steps: int) -> list[range]:
        ends = accumulate((train_step.phase.share for train_step in self.train_steps), initial=0.0)
        return [range(int(start * steps + 1e-6), int(stop * steps + 1e-6)) for start, stop in pairwise(ends)]

    def _validation_steps(self, steps: int) -> set[int]:
        affordable = steps * self.recipe.batch_size // (IMAGES_PER_VALIDATED_IMAGE * len(self.validator.examples))
        count = max(1, min(MOST_VALIDATIONS, affordable))
        return {math.ceil(steps * number / count) for number in range(1, count + 1)}

    def _count_losses(self, state: State, results: list[StepResult], rate: float) -> float:
        """Of the last few steps. Gives the last one's sum."""
        for step, result in enumerate(results, start=state.step - len(results) + 1):
            losses = {name: float(loss) for name, loss in result.losses.items()}
            for name, loss in losses.items():
                if not math.isfinite(loss):
                    raise self._diverged(
                        f"The {name} loss became {loss} at step {step}, at a learning rate of {rate:.2g}"
                    )
                state.recent_losses[name] = state.recent_losses.get(name, 0) + loss
        return sum(losses.values())

    def _update_average(self, state: State) -> None:
        """What is validated and kept is a running mean of the weights, which reaches back further as the run goes on.

        It is free of the noise of a high learning rate, so a checkpoint from before the model overfits is a good one.
        """
        self.average.update((state.averaged_at / state.step) ** AVERAGING_POWER)
        state.averaged_at = state.step

    def _diverged(self, symptom: str) -> ConvpipeError:
        mixed = ", or set train.precision=float32" if self.recipe.precision != "float32" else ""
        return ConvpipeError(
            f"{symptom}. The likely cause is a learning rate that is too high: "
            f"try train.learning_rate={self.recipe.learning_rate / 10:.2g} or less{mixed}."
        )

    def _validate(self, state: State, from_features: bool) -> None:
        current, average = read(self.variables), self.average.get()
        if self.dist.size > 1:  # unless it is synchronised, each worker's BatchNorm has statistics of its own
            own = [place for place, variable in enumerate(self.variables) if variable.name.startswith("moving_")]
            shared = dict(zip(own, self.dist.broadcast([average[place] for place in own]), strict=True))
            self.average.set(average := [shared.get(place, value) for place, value in enumerate(average)])
        assign(self.variables, average)
        metrics = self.validator.metrics(from_features)
        assign(self.variables, current)
        if not all(map(math.isfinite, metrics.values())):
            raise self._diverged(f"The model answers NaN after step {state.step}")
        if 2 * state.step > state.steps:
            self.evaluator.check_training(metrics)
        since = state.step - (state.validations[-1].step if state.validations else 0)
        result = ValidationResult(
            state.step, {name: total / since for name, total in state.recent_losses.items()}, metrics
        )
        state.validations.append(result)
        self.log(result)
        state.recent_losses = {}
        # Among equals the later is kept, but the weights that training began with must be beaten.
        is_better = operator.ge if state.best and state.best.step else operator.gt
        if state.best is None or is_better(self.evaluator.rank(metrics), self.evaluator.rank(state.best.metrics)):
            state.best, self.best = result, average
        loss = f"loss {sum(result.losses.values()):.3f}, " if result.losses else ""
        figure = f"{self.evaluator.metrics.monitor} {metrics[self.evaluator.metrics.monitor]:.3f}"
        progress.note(f"step {state.step:,} of {state.steps:,}: {loss}validation {figure}")

    def _steps_in_time(self, started: float) -> int:
        budget, some = 60 * (self.recipe.minutes or 0), self.validator.examples[: self.loader.modality.batch_size]
        step_seconds = sum(
            one.phase.share
            * seconds_per_step(one, self._batches(one, range(1000), 10**6), self.variables, budget, self.dist)
            for one in self.train_steps
        )
        from_features = self._on_features(self.train_steps[-1].phase)
        validation_seconds = seconds_per_call(lambda: list(self.validator.outputs(some, from_features)))
        validation_seconds *= len(self.validator.examples) / len(some) / self.dist.size
        left = budget - (time.monotonic() - started)
        validations = len(self._validation_steps(max(1, int(left / step_seconds))))
        # A budget that the set-up alone has used still gets a fair part of its steps.
        return max(1, int(max(left - validations * validation_seconds, budget / 4) / step_seconds))


def _threads() -> int:
    return int(
        tf.config.threading.get_intra_op_parallelism_threads() or os.environ.get("TF_NUM_INTRAOP_THREADS") or cores()
    )
