"""What a search tries, and the next settings to try."""

from collections.abc import Mapping, Sequence
from typing import Any

from convpipe.components.settings.experiments import Range, Space
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.training.history import History
from convpipe.components.training.settings import BUDGETS
from convpipe.components.transforms import name_of

Point = dict[str, int | float]  # by key: a value of its range, or the place of one of its choices
BUDGET_KEYS = {f"train.{budget}" for budget in BUDGETS}
RANDOM_TRIALS = 3  # before Optuna's TPE has enough to go by
ATTEMPTS = 50  # to find a point that is new


def default_space(spec: ModelSpec, history: History, augment: Sequence[Any], written: Sequence[str]) -> Space:
    """Around what the defaults chose. It leaves alone what the user has set."""
    task, recipe, space = task_named(spec.task), history.recipe, Space()
    if history.steps:
        space["train.steps"] = [2 * history.steps, history.steps, 3 * history.steps]
        space["train.learning_rate"] = Range(
            low=recipe["learning_rate"] / 3, high=3 * recipe["learning_rate"], log=True
        )
        if decay := recipe["weight_decay"]:
            space["train.weight_decay"] = Range(low=decay / 4, high=4 * decay, log=True)
    if history.steps and history.is_frozen:
        space["train.freeze"] = ["backbone"]  # a number of steps alone would fine-tune it
    elif history.steps:
        if spec.pretrained:
            space["train.backbone_rate"] = Range(low=0.04, high=0.4, log=True)
        # No default mirrors, since that may change a label. Validation can tell whether it does.
        if spec.modality == "image" and "flip" not in map(name_of, augment):
            usual = task.preprocessor.augment_for(spec.modality)
            space["augment"] = [[*usual, "flip"], usual, [*usual, {"flip": {"vertical": True}}]]
    if spec.inherited is None:  # a warm start keeps its network
        space |= task.models.search_space(spec, history.is_frozen)
    fixed = {*written, *(["train.steps"] if BUDGET_KEYS & set(written) else [])}
    fixed |= {"model.name"} if fixed & {"model.backbone", "model.layers", "model.max_latency_ms"} else set()
    fixed |= {"model.input_size"} if "model.max_latency_ms" in fixed else set()
    for key, dimension in list(space.items()):
        if isinstance(dimension, list):
            space[key] = [one for one in dimension if not _changes(_settings(key, one), fixed, spec)]
        if key in fixed or not space[key]:
            del space[key]
    return space


def settings_at(point: Point, space: Space) -> dict[str, Any]:
    """By dotted key."""
    settings: dict[str, Any] = {}
    for key, value in point.items():
        dimension = space[key]
        settings |= _settings(key, dimension[int(value)] if isinstance(dimension, list) else value)
    return settings


def first_guess(space: Space) -> Point:
    """The first of all choices, and the middle of each range."""
    point: Point = {}
    for key, one in space.items():
        if isinstance(one, list):
            point[key] = 0
        else:
            middle = (one.low * one.high) ** 0.5 if one.log else (one.low + one.high) / 2
            point[key] = round(middle) if _is_whole(one) else _rounded(middle, one)
    return point


def next_point(space: Space, tried: Sequence[tuple[Point, float | None]], seed: int) -> Point | None:
    """`tried` has each point's score, of which more is better. The same ones give the same next, so a search resumes.

    None if nothing new is left to try.
    """
    import optuna
    from optuna import distributions

    if not tried:
        return first_guess(space)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    shapes: dict[str, distributions.BaseDistribution] = {}
    for key, one in space.items():
        if isinstance(one, list):
            shapes[key] = distributions.CategoricalDistribution(range(len(one)))
        elif _is_whole(one):
            shapes[key] = distributions.IntDistribution(int(one.low), int(one.high), one.log)
        else:
            shapes[key] = distributions.FloatDistribution(one.low, one.high, one.log)
    worst = min((score for _, score in tried if score is not None), default=0.0)
    trials = [
        optuna.trial.create_trial(params=point, distributions=shapes, value=worst - 1 if score is None else score)
        for point, score in tried
    ]
    for attempt in range(ATTEMPTS):
        own_seed = (seed + ATTEMPTS * len(tried) + attempt) % 2**32
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=len(tried) + 1 if attempt else RANDOM_TRIALS, seed=own_seed
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(trials)
        point = {key: _rounded(value, space[key]) for key, value in study.ask(shapes).params.items()}
        if all(point != other for other, _ in tried):
            return point
    return None


def _settings(key: str, value: Any) -> dict[str, Any]:
    """A choice for a whole section sets only the keys that it has."""
    is_section = isinstance(value, Mapping) and "." not in key
    return {f"{key}.{inner}": own for inner, own in value.items()} if is_section else {key: value}


def _changes(settings: Mapping[str, Any], fixed: set[str], spec: ModelSpec) -> bool:
    return any(key in fixed and (key, value) != ("model.name", spec.name) for key, value in settings.items())


def _is_whole(one: Range) -> bool:
    return isinstance(one.low, int) and isinstance(one.high, int)


def _rounded(value: Any, dimension: Range | list[Any]) -> Any:
    """To three digits, as a person would write it."""
    if isinstance(dimension, list) or _is_whole(dimension):
        return value
    return min(max(float(f"{value:.3g}"), dimension.low), dimension.high)
