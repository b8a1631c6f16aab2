"""Running the trials. Each is a run that ends after training, so only the best one reads the test split."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from filelock import Timeout

from convpipe.components.data.examples import content_id
from convpipe.components.errors import ConvpipeError, InputError, Preempted, Pruned, Refused
from convpipe.components.files import read_cache, read_json, write_json
from convpipe.components.metrics.values import Metrics
from convpipe.components.settings.experiments import Space
from convpipe.components.stages.stored import CROSS_VALIDATION, MODEL_SPEC
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.cross_validation import CrossValidation
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.terminal import progress
from convpipe.components.training.history import HISTORY, History
from convpipe.pipeline.artifacts import discard_partial
from convpipe.pipeline.cluster.places import scheduled_place
from convpipe.pipeline.config import Config, Target, load_config
from convpipe.pipeline.differences import describe_settings
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.keys import lineages
from convpipe.pipeline.result import Result
from convpipe.pipeline.runner import execute
from convpipe.pipeline.runs import Run, newest_first
from convpipe.pipeline.stages import Stage, stages_until
from convpipe.pipeline.tuning.folds import score_on_folds
from convpipe.pipeline.tuning.space import BUDGET_KEYS, default_space, first_guess, next_point, settings_at
from convpipe.pipeline.tuning.study import Study, Trial
from convpipe.pipeline.workspace import Busy, Workspace

TRAINING = stages_until("train")
UNCHANGED = "the config as it stands"


@dataclass(frozen=True)
class Tuned(Result):
    """The best trial's run."""

    trials: list[dict[str, Any]] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)  # `convpipe run` makes the same model from it


class Search:
    def __init__(self, target: Target, overrides: Mapping[str, Any], workspace: Workspace) -> None:
        self.target, self.overrides, self.workspace = target, overrides, workspace
        if scheduled_place():
            raise InputError("tune runs in one process. Start it once, with cluster.workers for several workers.")
        config = self._config({})
        self._check(config.tune.space)
        self.started, self.base = time.monotonic(), freeze(config, workspace)
        self.evaluator = task_named(str(self.base.config.task)).evaluator
        self.monitor = self.evaluator.metrics.monitor
        self.folds: dict[str, int] = {}  # the first trial's, if it is cross-validated
        # A search goes on only with the same data, settings, code and space.
        key = content_id(repr([lineages(self.base, workspace)["train"].key, config.tune.space]).encode())[:16]
        self.path = workspace.root / "studies" / f"{key}.json"
        self.study = Study(int(self.evaluator.metrics.signed(self.monitor, 1)))

    def run(self, trials: int | None, minutes: float | None, stages: tuple[Stage, ...]) -> Tuned:
        """Until the study has so many trials, or they have taken so long. The best one then does all `stages`."""
        try:
            with self.workspace.lock(f"study-{self.path.stem}", waits=False):
                self.study = read_cache(self.path, Study) or self.study
                self._search(trials or math.inf, 60 * (minutes or math.inf))
        except Timeout as error:
            raise Busy(f"{self.workspace.root}: the same search is running there. Wait for its end.") from error
        best = self.study.best
        progress.say(f"The best is trial {best.number}: {describe_settings(best.settings) or UNCHANGED}", "bold")
        run = self._frozen(best.settings)
        if any(one.id == best.run and not one.key_of("evaluate") for one in newest_first(self.workspace)):
            run.id = best.run
        try:
            return self._tuned(execute(run, stages, self.workspace))
        except Refused as refusal:
            refusal.result = self._tuned(refusal.result)
            raise

    def _search(self, most_trials: float, most_seconds: float) -> None:
        self._first_trial()
        spec, history = self._trained(self.base)
        config, written = self.base.config, self.base.written or []
        space = config.tune.space or default_space(spec, history, config.augment or [], written)
        if not space:
            progress.say("The config leaves nothing to search for this model. Say what to try with tune.space.")
            return
        while (count := len(self.study.trials)) < most_trials:
            left, done = most_seconds - self.study.seconds, [one for one in self.study.trials if one.status == "done"]
            if left < min(one.seconds for one in done):
                break
            tried = [(one.point, one.value and self.study.sign * one.value) for one in self.study.trials[1:]]
            if (point := next_point(space, tried, config.seed)) is None:
                progress.say("Every choice of the search space has been tried.")
                break
            self._try(Trial(count, point, settings_at(point, space)), spec, time.monotonic() + left)

    def _first_trial(self) -> None:
        """When a search resumes, this is cached."""
        known = self.study.trials[0] if self.study.trials else None
        if known:
            progress.say(f"The search goes on after {progress.counted(len(self.study.trials), 'trial')}.", "bold")
            self.base = next((one for one in newest_first(self.workspace) if one.id == known.run), self.base)
            self.base.written = self.base.written or self.base.stored_keys(self.workspace)
        if not (known and self.base.history(self.workspace)):
            self.base.stages = []
            execute(self.base, TRAINING, self.workspace)
        self.folds = self._own_folds(self.base)
        if not known:
            self._record(self._scored(Trial(0, {}, {}, self.base.id), self.base), self.started)

    def _own_folds(self, run: Run) -> dict[str, int]:
        """Empty, unless the run is measured by cross-validation."""
        folds = read_cache(run.artifact("train", self.workspace) / CROSS_VALIDATION, CrossValidation)
        if folds and "test" in folds.splits:
            raise InputError(
                "This data is measured by cross-validation, with no test split, so a search would flatter its own "
                "figures. Use `convpipe run`, or bring a test split."
            )
        return folds.folds if folds and folds.splits else {}

    def _try(self, trial: Trial, first: ModelSpec, deadline: float) -> None:
        started, marks = time.monotonic(), []
        progress.say(f"Trial {trial.number}: {describe_settings(trial.settings)}", "bold")

        def on_validation(done: float, metrics: Metrics) -> None:
            trial.value, now = metrics[self.monitor], time.monotonic()
            marks.append((done, now))
            if self.study.is_hopeless(done, trial.value):
                raise Pruned(f"stopped at {done:.0%}, clearly behind trial {self.study.best.number}")
            pace = (now - marks[0][1]) / (done - marks[0][0]) if len(marks) > 1 else 0
            if done < 1 and now + (1 - done) * pace > deadline:
                raise Pruned(f"stopped at {done:.0%}, since it would not end in time")

        run = None
        try:
            run = self._frozen(trial.settings)
            trial.run, typed = run.id, run.settings()  # YAML's values come as text
            trial.settings |= {key: typed.get(key, one) for key, one in trial.settings.items() if isinstance(one, str)}
            execute(run, TRAINING, self.workspace, on_validation=on_validation)
            if not self.evaluator.are_comparable(first, self._trained(run)[0]):
                raise InputError(f"its {self.monitor} does not mean the same as the first trial's")
            self._own_folds(run)  # each network finds for itself whether the test split repeats the training scenes
            self._scored(trial, run)
        except Preempted:
            raise
        except ConvpipeError as error:
            trial.status, trial.message = "pruned" if isinstance(error, Pruned) else "failed", str(error)
            if run:  # it will not be resumed
                key = lineages(run, self.workspace)["train"].key
                discard_partial(self.workspace.artifact("train", key))
        self._record(trial, started)

    def _scored(self, trial: Trial, run: Run) -> Trial:
        spec, history = self._trained(run)
        if self.folds:  # the validation split shows the scenes of the training images, and flatters
            if history.steps or (score := score_on_folds(run, spec, self.folds, self.workspace)) is None:
                raise InputError("this data is judged by cross-validation, which needs a frozen network")
            trial.validation_metrics = {self.monitor: score}
        elif history.best:
            trial.validation_metrics = history.best.metrics
            steps, values = history.metric_curve(self.monitor)
            trial.curve = [(step / history.steps, value) for step, value in zip(steps, values, strict=True) if step]
        else:
            raise InputError("Nothing is trained for this model, so there is nothing to tune.")
        trial.value, run.validation_metrics = trial.validation_metrics[self.monitor], trial.validation_metrics
        run.save(self.workspace)
        return trial

    def _record(self, trial: Trial, started: float) -> None:
        trial.seconds = round(time.monotonic() - started, 1)
        self.study.trials.append(trial)
        write_json(self.path, self.study)
        outcome = trial.message or f"validation {self.monitor} {trial.value:.4f}"
        progress.say(f"Trial {trial.number} took {trial.seconds:.0f} s: {outcome}", "bold")

    def _check(self, space: Space) -> None:
        """A mistake in the space is said before anything trains."""
        guess = first_guess(space)
        for key, one in space.items():
            for value in range(len(one)) if isinstance(one, list) else (one.low, one.high):
                try:
                    self._config(settings_at(guess | {key: value}, space))
                except InputError as error:
                    raise InputError(f"tune.space: {error}") from error

    def _config(self, settings: Mapping[str, Any]) -> Config:
        replaced = BUDGET_KEYS if BUDGET_KEYS & settings.keys() else set()
        kept = {key: value for key, value in self.overrides.items() if key not in replaced}
        return load_config(self.target, kept | dict(settings))

    def _frozen(self, settings: Mapping[str, Any]) -> Run:
        """With the files, the splits and the parent of the first trial, whatever has arrived or been pushed since."""
        run, base = freeze(self._config(settings), self.workspace, quiet=True), self.base
        same = {name: getattr(base, name) for name in ("listing", "remembered", "served_classes")}
        if (weights := base.config.model.weights) == run.config.model.weights and weights in base.files:
            same |= {"parent": base.parent, "files": run.files | {weights: base.files[weights]}}
        return replace(run, **same)

    def _trained(self, run: Run) -> tuple[ModelSpec, History]:
        spec = read_json(run.artifact("build", self.workspace) / MODEL_SPEC, ModelSpec)
        return spec, read_json(run.artifact("train", self.workspace) / HISTORY, History)

    def _tuned(self, result: Result) -> Tuned:
        config = self._config(self.study.best.settings).model_dump(mode="json", exclude_unset=True, exclude_none=True)
        config.pop("tune", None)
        config.get("push", {}).pop("override", None)
        trials = [
            {key: one for key, one in vars(trial).items() if key not in ("point", "curve")}
            | {"is_best": trial is self.study.best}
            for trial in self.study.trials
        ]
        return Tuned(**vars(result), trials=trials, config=config)
