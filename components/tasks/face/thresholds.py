"""The similarity from which two photos count as one identity."""

import math

import numpy as np

from convpipe.components.tasks.base.prediction import Calibration

RATES = 10.0 ** -np.arange(1, 9.5, 0.5)  # of false accepts
# Of `pretrained:faces`, at those rates; docs/faces.md has the method. Past 1 in 10,000 they are extrapolated.
PRETRAINED = [
    *(0.8925, 0.9063, 0.92, 0.9319, 0.9402, 0.9402, 0.9431),
    *(0.9491, 0.9545, 0.9593, 0.9636, 0.9675, 0.971, 0.974, 0.9768, 0.9793, 0.9815),
]


def pretrained_calibration() -> Calibration:
    return _calibration(PRETRAINED, 0.01) | {"is_known": 1.0}


def calibrate(
    impostors: np.ndarray, identities: int, false_accepts: float, known: Calibration | None = None
) -> Calibration:
    """Thresholds for each rate of false accepts, from the similarities of impostor pairs in validation.

    They cannot show a rate below one in their number, so the stricter of their quantile and a fitted tail counts. The
    tail is Student's: a few identities say little about how alike two others can be. Thresholds that are `known` from
    more people take the tail's place.
    """
    from scipy.stats import t

    observed = np.quantile(impostors, 1 - RATES, method="higher") + 1e-5
    if known and known.get("is_known"):
        return _calibration(np.maximum(known["thresholds"], observed).tolist(), false_accepts) | {"is_known": 1.0}
    stretched, couples = np.arctanh(impostors.clip(-0.999999, 0.999999).astype(float)), max(math.comb(identities, 2), 4)
    tail = np.tanh(stretched.mean() + stretched.std() * (1 + 1 / couples) ** 0.5 * t.isf(RATES, couples - 1))
    return _calibration(np.maximum(tail, observed).tolist(), false_accepts)


def _calibration(thresholds: list[float], false_accepts: float) -> Calibration:
    known: Calibration = {"thresholds": thresholds, "false_accepts": false_accepts}
    return known | {"threshold": threshold_for(known, 1)}


def threshold_for(calibration: Calibration, comparisons: int, false_accepts: float | None = None) -> float:
    """At which a stranger passes any of so many comparisons at that rate."""
    rate = np.divide(false_accepts or calibration["false_accepts"], max(comparisons, 1))
    return float(np.interp(-np.log(rate), -np.log(RATES), calibration["thresholds"]))
