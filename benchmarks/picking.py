"""Picked labels against random ones: the test accuracy of a probe, as the labels grow.

python benchmarks/picking.py DATA CURVE.png    (DATA has its own test split)
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import convpipe
from convpipe.components.data.examples import Index
from convpipe.components.inference.manifest import load_keras_model
from convpipe.components.metrics.calibration import softmax
from convpipe.components.ops.picking import pick
from convpipe.components.tasks.classify.probing import probe_classes
from convpipe.pipeline.workspace import Workspace

COUNTS, SEEDS = (100, 150, 200, 250, 300, 350), 3

result, workspace = convpipe.run(sys.argv[1], push=False), Workspace.open(None)
model, index = convpipe.load(result.export, "tensorflow"), Index.load(Path(result.stages[1]["path"]))
from convpipe.components.tasks.base.features import VectorFeatures  # noqa: E402 (TensorFlow is set up by now)

vectors = VectorFeatures(
    load_keras_model(model.path), model.task.network(model.spec), workspace.packs, workspace.features
)
pool, test = [*index.split("train"), *index.split("validation")], index.split("test")
features, held_out = vectors.of(pool), vectors.of(test)
truth = np.array([model.classes.index(one.labels.name) for one in test])

curves = {}
for method in ("picked", "random"):
    accuracies = np.zeros((SEEDS, len(COUNTS)))
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(len(pool))
        chosen, uncertainty = order[:30].tolist(), np.ones(len(pool))  # both start from the same few
        for place, count in enumerate(COUNTS):
            rest = order[~np.isin(order, chosen)]
            more = count - len(chosen)
            chosen += list(
                rest[pick(features[rest], uncertainty[rest], features[chosen], more)]
                if method == "picked"
                else rest[:more]
            )
            probe = probe_classes(features[chosen], [pool[n] for n in chosen], model.classes)
            accuracies[seed, place] = np.mean((held_out @ probe.kernel + probe.bias).argmax(axis=1) == truth)
            second, first = np.sort(softmax(12 * (features @ probe.kernel + probe.bias)))[:, -2:].T
            uncertainty = 1 - first + second
    curves[method] = accuracies.mean(axis=0)
    print(method, dict(zip(COUNTS, curves[method].round(3).tolist(), strict=True)))

axes = Figure(figsize=(5, 3.2), layout="constrained").subplots(
    subplot_kw={"xlabel": "labels", "ylabel": "test accuracy"}
)
for method, curve in curves.items():
    axes.plot(COUNTS, curve, "o-", label=method)
axes.legend()
axes.figure.savefig(sys.argv[2], dpi=100)
