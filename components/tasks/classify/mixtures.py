"""Whether a new class is only a mixture of the old ones."""

import numpy as np

from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.classify.prediction import Classification

LEAST_AUC = 0.75  # a mixture has 0.5


def mixtures(before: EvalSet[Classification], after: EvalSet[Classification]) -> list[str]:
    """Both are of the same examples.

    Each image of a new class is ranked, by the later model's probability for that class, against the images of the old
    class that the earlier model takes it for.
    """
    truth = np.array([example.labels.name for example in after.examples])
    probabilities = np.array([prediction.probabilities for prediction in after.predictions])
    found = []
    for column, name in enumerate(after.classes):
        if name not in before.classes:
            scores, wins = probabilities[:, column], []
            for row in np.flatnonzero(truth == name).tolist():
                rivals = scores[truth == before.predictions[row].label]
                rivals = rivals if len(rivals) else scores[truth != name]
                wins.append(np.mean((np.sign(scores[row] - rivals) + 1) / 2) if len(rivals) else 1)
            if not wins or np.mean(wins) < LEAST_AUC:
                found.append(name)
    return found
