"""The similarity from which two photos count as one identity."""

import math

import numpy as np

from convpipe.components.tasks.base.prediction import Calibration

RATES = 10.0 ** -np.arange(1, 9.5, 0.5)  # of false accepts


def calibrate(impostors: np.ndarray, identities: int, false_accepts: float) -> Calibration:
    """Thresholds for each rate of false accepts, from the similarities of impostor pairs in validation.

    They cannot show a rate below one in their number, so the stricter of their quantile and a fitted tail counts. The
    tail is Student's: a few identities say little about how alike two others can be.
    """
    from scipy.stats import t

    stretched, couples = np.arctanh(impostors.clip(-0.999999, 0.999999).astype(float)), max(math.comb(identities, 2), 4)
    tail = np.tanh(stretched.mean() + stretched.std() * (1 + 1 / couples) ** 0.5 * t.isf(RATES, couples - 1))
    thresholds = np.maximum(tail, np.quantile(impostors, 1 - RATES, method="higher") + 1e-5).tolist()
    known: Calibration = {"thresholds": thresholds, "false_accepts": false_accepts}
    return known | {"threshold": threshold_for(known, 1)}


def threshold_for(calibration: Calibration, comparisons: int, false_accepts: float | None = None) -> float:
    """At which a stranger passes any of so many comparisons at that rate."""
    rate = np.divide(false_accepts or calibration["false_accepts"], max(comparisons, 1))
    return float(np.interp(-np.log(rate), -np.log(RATES), calibration["thresholds"]))
