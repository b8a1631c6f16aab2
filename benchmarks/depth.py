"""A deep plain net trains worse than a shallow one, and its residual twin does not (He et al., 2015).

python benchmarks/depth.py DATA PLOT.png [STEPS]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

import convpipe

data, plot, steps = sys.argv[1], sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 300
figure = Figure(figsize=(7.5, 3), layout="constrained")
with TemporaryDirectory() as workspace:
    for axes, family in zip(figure.subplots(1, 2, sharey=True), ("plain", "resnet"), strict=True):
        for depth in (8, 56):
            settings = {"model.name": f"{family}{depth}", "model.input_size": 8, "train.steps": steps}
            result = convpipe.run(data, settings, workspace, until="train")
            checks = json.loads(Path(result.stages[-1]["path"], "history.json").read_text())["checks"]
            losses = [check["losses"]["cross-entropy"] for check in checks]
            axes.plot([check["step"] for check in checks], losses, marker=".", label=f"{depth} layers")
            print(f"{family}{depth}: final training loss {losses[-1]:.3f}")
        axes.set(title="plain" if family == "plain" else "residual", xlabel="step", ylabel="training loss")
        axes.legend(frameon=False)
figure.savefig(plot, dpi=110)
