import json
import subprocess
import sys
from pathlib import Path

import pytest
from lone_image import convolution_kernels

from convpipe.pipeline.config import load_config

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_config_runs_shortened(path, imagenet):
    model = load_config(path).model
    if model.weights == "imagenet":
        imagenet(model.backbone or model.name)
    command = [
        sys.executable,
        ROOT / "run_pipeline.py",
        path,
        "--json",
        "--set",
        "train.steps=3",
        "--set",
        "push.min={}",
    ]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (Path(result["pushed"]) / "saved_model.pb").is_file()
    assert "ref" not in convolution_kernels(result["pushed"])
