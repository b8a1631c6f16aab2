"""An objective whose head starts as a linear probe, and may stay one."""

from abc import abstractmethod
from collections.abc import Sequence

import keras
import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example, Index, Split
from convpipe.components.models.assembly import HEAD
from convpipe.components.ops.probe import Probe
from convpipe.components.tasks.base.cross_validation import CrossValidation
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.tasks.base.objective import HeadInputs, N, Objective
from convpipe.components.tasks.classify.choice import GOOD_ENOUGH
from convpipe.components.tasks.classify.probing import PROBE_EXAMPLES, probe_classes, scorer, some_of_each_class
from convpipe.components.terminal import progress

FEWEST_HELD_OUT, FEWEST_OF_A_CLASS = 30, 5  # images of a held-out split; training images of the median class
FLATTERING = 0.1  # held-out images that score this much above new scenes show the scenes of the training images
VIEWS = 2


class ProbedObjective(Objective[N]):
    @abstractmethod
    def to_logits(self, probe: Probe, examples: Sequence[Example]) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The scale and the shift that make logits of the probe's outputs."""

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Fit the head to the pretrained features; a random head's first gradients would damage them."""
        if not self.spec.pretrained and self.spec.inherited is None:
            return False
        if self.spec.inherited == self.spec.classes and len(examples) > PROBE_EXAMPLES:
            return True  # the parent's head has learnt from more images than a new one would
        chosen = some_of_each_class(examples, PROBE_EXAMPLES)
        self._set_head(model, probe_classes(features(chosen)[0], chosen, self.spec.classes), chosen)
        return True

    def refit(self, model: keras.Model, index: Index, vectors: VectorFeatures) -> CrossValidation | None:
        examples, classes = index.split("train"), self.spec.classes
        probe = probe_classes(vectors.of(examples), examples, classes)
        pooled = self._pooled_splits(index, probe, vectors) if len(index.examples) <= PROBE_EXAMPLES else []
        if pooled:
            examples = [example for example in index.examples if example.split in ("train", *pooled)]
            probe = probe_classes(vectors.of(examples), examples, classes)
        if probe.score < GOOD_ENOUGH and (1 + VIEWS) * len(examples) <= PROBE_EXAMPLES:
            views = [vectors.of(examples, view) for view in range(1, 1 + VIEWS)]
            augmented = probe_classes(vectors.of(examples), examples, classes, views)
            progress.note(f"by cross-validation it scores {probe.score:.3f}, and with crops {augmented.score:.3f}")
            probe = max(probe, augmented, key=lambda one: one.score)
        self._set_head(model, probe, examples)
        return self._out_of_fold(probe, examples, pooled)

    def cross_validate(self, examples: Sequence[Example], vectors: VectorFeatures) -> CrossValidation | None:
        chosen = some_of_each_class(examples, PROBE_EXAMPLES)
        return self._out_of_fold(probe_classes(vectors.of(chosen), chosen, self.spec.classes), chosen, [])

    def _out_of_fold(self, probe: Probe, examples: Sequence[Example], pooled: list[Split]) -> CrossValidation:
        (scale, shift), ids = self.to_logits(probe, examples), [example.record.id for example in examples]
        columns = (scale * probe.out_of_fold + shift).round(4), probe.folds
        logits, folds = (dict(zip(ids, values.tolist(), strict=True)) for values in columns)
        return CrossValidation(pooled, logits, folds, float(probe.score))

    def _pooled_splits(self, index: Index, probe: Probe, vectors: VectorFeatures) -> list[Split]:
        """The splits that we drew, if they are too small or too like the training images to give honest figures."""
        if not index.drawn or any(example.labels.by_model for example in index.examples):  # they count in no figure
            return []
        held_out, by_class = index.split(index.drawn[0]), images_by_class(index.split("train"))
        if len(held_out) < FEWEST_HELD_OUT or np.median(list(by_class.values())) < FEWEST_OF_A_CLASS:
            cause = "there are too few images to hold any out"
        elif "validation" not in index.drawn:
            return []
        else:
            score = scorer(held_out, self.spec.classes)(vectors.of(held_out) @ probe.kernel + probe.bias)
            noise = 3 * (probe.score * (1 - probe.score) / len(held_out)) ** 0.5
            if score - probe.score < max(FLATTERING, noise):
                return []
            cause = f"held-out images show the training scenes: they score {score:.3f}, and new ones {probe.score:.3f}"
        progress.note(f"{cause}. So it trains on {' and '.join(index.drawn)} too, and is measured by cross-validation")
        return index.drawn

    def _set_head(self, model: keras.Model, probe: Probe, examples: Sequence[Example]) -> None:
        scale, shift = self.to_logits(probe, examples)
        model.get_layer(HEAD).set_weights([scale * probe.kernel, scale * probe.bias + shift])
