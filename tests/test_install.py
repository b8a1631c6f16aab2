"""The package as others get it."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.slow
def test_it_installs_from_git_and_runs_outside_the_checkout(python_with):
    """pip builds the wheel from what is committed."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    command = python_with(f"git+{ROOT.as_uri()}").with_name("convpipe")
    run = [command, "run", "sample:digits", "--set", "train.steps=40", "--json"]
    result = json.loads(subprocess.check_output(run))
    assert result["metrics"]["accuracy"] > 0.5 and "Confusion" in Path(result["report"]).read_text()
    served = subprocess.run([command, "serve", result["pushed"]], capture_output=True, text=True)
    assert served.returncode == 2 and "pip install '.[serve]'" in served.stderr
