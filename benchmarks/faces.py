"""The three losses on unseen people, and a gallery of half of those people with one photo each.

python benchmarks/faces.py DATA [--losses triplet pairs arcface] [--set KEY=VALUE]...
"""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import convpipe
from convpipe.components.data.examples import Index
from convpipe.components.tasks.face.thresholds import threshold_for
from convpipe.pipeline.config import parse_overrides

SEEDS, GALLERIES = 3, 200


def gallery_rates(result, data):
    """Over random galleries: how the other photos of the enrolled, and those of the strangers, are answered."""
    model, examples = convpipe.load(result.export), Index.load(Path(result.stages[1]["path"])).split("test")
    vectors = np.array([answer["embedding"] for answer in model.predict([Path(data, one.name) for one in examples])])
    people = np.unique([one.labels.identity for one in examples], return_inverse=True)[1]
    generator, rates = np.random.default_rng(0), defaultdict(list)
    for _ in range(GALLERIES):
        enrolled = generator.permutation(people.max() + 1)[: (people.max() + 1) // 2]
        photos = [generator.choice(np.flatnonzero(people == person)) for person in enrolled]
        similarity = vectors @ vectors[photos].T
        named = similarity.max(axis=1) >= threshold_for(model.manifest.calibration, len(photos))
        right, known = enrolled[similarity.argmax(axis=1)] == people, np.isin(people, enrolled)
        probes = known & ~np.isin(np.arange(len(people)), photos)
        rates["enrolled: right"].append((named & right)[probes].mean())
        rates["enrolled: wrong"].append((named & ~right)[probes].mean())
        rates["strangers: named"].append(named[~known].mean())
    return {"test people": people.max() + 1} | {name: np.mean(values) for name, values in rates.items()}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--losses", nargs="+", default=["triplet", "pairs", "arcface"])
parser.add_argument("--set", action="append", default=[])
options = parser.parse_args()

for loss in options.losses:
    rows = []
    for seed in range(SEEDS):
        settings = {"task": "face", "model.name": loss, "data.split_seed": seed} | parse_overrides(options.set)
        with TemporaryDirectory() as workspace:
            result = convpipe.run(options.data, settings, workspace)
            rows.append(
                {"validation auc": result.validation_metrics["auc"], "train seconds": result.stages[4]["seconds"]}
                | result.metrics
                | gallery_rates(result, options.data)
            )
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"{loss} {name}: {np.mean(values):.4f} {np.round(values, 4)}", flush=True)
