"""Choosing a classifier's network by linear probes on a part of the training images."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example
from convpipe.components.errors import InputError
from convpipe.components.models.settings import ModelSettings
from convpipe.components.tasks.base.models import Trials
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.classify.probing import probe_classes, some_of_each_class

QUICK, BOTH, FINE_TUNED = "dinov2_small", "dinov2_mobilenet", "mobilenetv3"
TRIAL_EXAMPLES = 400
GOOD_ENOUGH = 0.92  # a probe that scores this on so few examples leaves a slower network little to gain
LEAST_GAIN = 0.01  # for which a network may take twice as long
ENOUGH_TO_FINE_TUNE = 150  # images of the median class
SHRINKING = (1, 0.75, 0.5, 0.35)  # of the input's sides, to meet a latency limit


def choose_network(settings: ModelSettings, examples: Sequence[Example], trials: Trials) -> ModelSettings:
    def named(name: str) -> ModelSettings:
        return settings.model_copy(update={"name": name})

    served = trials.served
    if served and served.name in (QUICK, BOTH, FINE_TUNED):
        same = named(served.name).model_copy(update={"input_size": settings.input_size or served.input_size})
        if _is_quick_enough(same, trials):
            trials.note(served.name, "chosen, as the model in service has it")
            return same
    if not _is_quick_enough(named(QUICK), trials):
        return _within_the_limit(named(FINE_TUNED), trials)

    some = some_of_each_class(examples, TRIAL_EXAMPLES)
    quick = _score(named(QUICK), some, trials)
    if quick >= GOOD_ENOUGH and not trials.has_time:
        trials.note(QUICK, "chosen, since a slower network could gain little")
        return named(QUICK)
    if quick < GOOD_ENOUGH and np.median(list(images_by_class(examples).values())) >= ENOUGH_TO_FINE_TUNE:
        trials.note(FINE_TUNED, "chosen: frozen features fit these images poorly, and there are enough to fine-tune on")
        return _within_the_limit(named(FINE_TUNED), trials)
    if _is_quick_enough(named(BOTH), trials) and _score(named(BOTH), some, trials) >= quick + LEAST_GAIN * (
        not trials.has_time
    ):
        trials.note(BOTH, "chosen, since it scores best")
        return named(BOTH)
    trials.note(QUICK, "chosen, since nothing within reach is clearly better")
    return named(QUICK)


def _score(settings: ModelSettings, examples: Sequence[Example], trials: Trials) -> float:
    spec = trials.spec(settings)
    score = probe_classes(trials.features(settings, examples), examples, spec.classes).score
    trials.note(_title(spec), f"frozen, it scores {score:.3f} by cross-validation on {len(examples):,} training images")
    return score


def _is_quick_enough(settings: ModelSettings, trials: Trials) -> bool:
    if settings.max_latency_ms is None:
        return True
    milliseconds = 1000 * trials.seconds(settings)
    trials.note(
        _title(trials.spec(settings)), f"it takes {milliseconds:.1f} ms, of {settings.max_latency_ms:g} allowed"
    )
    return milliseconds <= settings.max_latency_ms


def _within_the_limit(settings: ModelSettings, trials: Trials) -> ModelSettings:
    sides = np.array(trials.spec(settings).input_size)
    for share in SHRINKING[: 1 if settings.input_size else None]:
        size = tuple((32 * (share * sides / 32).round().clip(1)).astype(int).tolist())
        if _is_quick_enough(
            smaller := settings if share == 1 else settings.model_copy(update={"input_size": size}), trials
        ):
            return smaller
    raise InputError("model.max_latency_ms: no pretrained network is so quick here. Raise it, or name a smaller model.")


def _title(spec: ModelSpec) -> str:
    return f"{spec.name} at {' x '.join(map(str, spec.input_size))}"
