"""The three losses on unseen people, and a gallery of half of those people with one photo each.

python benchmarks/faces.py DATA [--losses triplet pairs arcface] [--set KEY=VALUE]...
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pretrained_faces import embeddings, gallery_rates

import convpipe
from convpipe.components.data.examples import Index
from convpipe.pipeline.config import parse_overrides

SEEDS = 3


def on_test_people(result, data):
    model, examples = convpipe.load(result.export), Index.load(Path(result.stages[1]["path"])).split("test")
    people = np.unique([one.labels.identity for one in examples], return_inverse=True)[1]
    vectors = embeddings(model, [Path(data, one.name) for one in examples])
    return {"test people": people.max() + 1} | gallery_rates(vectors, people, model.calibration)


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
                | on_test_people(result, options.data)
            )
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"{loss} {name}: {np.mean(values):.4f} {np.round(values, 4)}", flush=True)
