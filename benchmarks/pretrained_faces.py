"""`pretrained:faces` on folders of people. Half of them set the thresholds, and the other half test them.

python benchmarks/pretrained_faces.py PEOPLE [--calibrate]
"""

import argparse
from pathlib import Path

import numpy as np

import convpipe
from convpipe.components.metrics.verification import Pairs
from convpipe.components.tasks.face.thresholds import RATES, threshold_for

GALLERIES = 200


def gallery_rates(vectors, people, calibration):
    """Half of the people are enrolled from one photo each: how their other photos, and the strangers', are answered."""
    generator, rates, everyone = np.random.default_rng(0), [], np.unique(people)
    for _ in range(GALLERIES):
        enrolled = generator.permutation(everyone)[: len(everyone) // 2]
        photos = [generator.choice(np.flatnonzero((people == person) & vectors.any(axis=1))) for person in enrolled]
        similarity = vectors @ vectors[photos].T
        named = similarity.max(axis=1) >= threshold_for(calibration, len(photos))
        right, known = enrolled[similarity.argmax(axis=1)] == people, np.isin(people, enrolled)
        probes = known & ~np.isin(np.arange(len(people)), photos)
        rates.append([(named & right)[probes].mean(), (named & ~right)[probes].mean(), named[~known].mean()])
    return dict(zip(("right", "wrong", "strangers named"), np.mean(rates, axis=0).round(4).tolist(), strict=True))


def fitted_thresholds(vectors, people):
    """The impostors' quantiles down to 1 in 10,000. From there on, the tail is taken to be exponential in arctanh."""
    impostors = (vectors @ vectors.T)[people[:, None] < people]
    observed = np.arctanh(np.quantile(impostors, 1 - RATES[RATES > 0.9e-4]))
    slope = (observed[-1] - observed[-5]) / 4
    return (
        np.tanh([*observed, *(observed[-1] + slope * np.arange(1, 1 + len(RATES) - len(observed)))]).round(4).tolist()
    )


def embeddings(model, paths):
    return np.array([answer["embedding"] or [0] * 128 for answer in model.predict(paths)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("--calibrate", action="store_true", help="Print thresholds from every second person.")
    options = parser.parse_args()
    model, paths = convpipe.load("pretrained:faces"), sorted(options.people.glob("*/*"))
    vectors, people = embeddings(model, paths), np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    print("no face in", np.sum(~vectors.any(axis=1)), "of", len(paths), Pairs.of(vectors, people).figures())
    if options.calibrate:
        print(fitted_thresholds(vectors[people % 2 == 0], people[people % 2 == 0]))
    print("the other half:", gallery_rates(vectors[people % 2 == 1], people[people % 2 == 1], model.calibration))
    print("all:", gallery_rates(vectors, people, model.calibration))
