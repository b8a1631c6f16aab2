"""A linear probe of examples with one class each, or with several labels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example
from convpipe.components.metrics import classification
from convpipe.components.metrics.calibration import balancing_weights
from convpipe.components.metrics.multilabel import average_precision
from convpipe.components.ops.probe import Probe, Score, fit_probe

PROBE_EXAMPLES = 4000


def some_of_each_class(examples: Sequence[Example], total: int) -> list[Example]:
    """About so many. The rarer a class, the more of it is taken; and the same ones stay as others arrive."""
    counts, by_class = images_by_class(examples), defaultdict(list)
    for example in sorted(examples, key=lambda example: min([example.record.id, *example.copies])):
        by_class[min(example.labels.class_names(), key=counts.__getitem__, default=None)].append(example)
    each = next(
        n for n in range(5, total + 6) if n > total or sum(min(n + 1, len(own)) for own in by_class.values()) > total
    )
    return [example for members in by_class.values() for example in members[:each]]


def truth_of(examples: Sequence[Example], classes: Sequence[str]) -> np.ndarray:
    """[examples, classes] of booleans."""
    truth, places = np.zeros((len(examples), len(classes)), bool), {name: place for place, name in enumerate(classes)}
    for row, example in zip(truth, examples, strict=True):
        row[[places[name] for name in example.labels.class_names() if name in places]] = True
    return truth


def probe_classes(
    features: np.ndarray, examples: Sequence[Example], classes: Sequence[str], augmented: Sequence[np.ndarray] = ()
) -> Probe:
    truth = truth_of(examples, classes)
    weights = None if examples[0].labels.tags is not None else balancing_weights(truth.argmax(axis=1))
    return fit_probe(features, truth, scorer(examples, classes), weights, augmented, [one.group for one in examples])


def scorer(examples: Sequence[Example], classes: Sequence[str]) -> Score:
    """The balanced accuracy of a probe's outputs, or for several labels their mean AP."""
    truth = truth_of(examples, classes)
    if examples[0].labels.tags is not None:
        return lambda outputs: float(np.nanmean(average_precision(truth, outputs)))
    return lambda outputs: classification.balanced_accuracy(truth.argmax(axis=1), outputs.argmax(axis=1))
