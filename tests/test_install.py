"""The package as others get it."""

import json
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).resolve().parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
# For each extra: what it lets convpipe import, and a command that needs it.
NEEDS = {
    "serve": ("convpipe.components.server.app", ["serve", "MODEL"]),
    "video": ("av", ["filter", "median", "clip.mp4", "-o", "filtered"]),
    "openvino": ("convpipe.components.export.to_openvino", ["export", "MODEL", "--format", "openvino"]),
    "litert": ("convpipe.components.export.to_litert", ["export", "MODEL", "--format", "litert"]),
    "tensorboard": ("tensorboard.summary.v2", ["run", "sample:digits", "--set", "train.tensorboard=true"]),
    "kubeflow": (
        "convpipe.pipeline.targets.kubeflow, kfp.kubernetes",
        ["compile", "sample:digits", "--to", "kubeflow"],
    ),
    "dask": (
        "apache_beam.runners.dask.dask_runner, distributed",
        ["run", "sample:shapes", "--set", "cluster.runner=dask"],
    ),
    "mlflow": ("mlflow", ["run", "sample:digits", "--set", "mlflow.uri=http://127.0.0.1:1"]),
    "s3": ("s3fs", ["run", "s3://bucket/photos"]),
}
pytestmark = pytest.mark.slow


def pip(python, *arguments):
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "--quiet", *arguments], check=True)


SCRIPT = """
import json, convpipe, components.mine, pipeline
result = convpipe.run("sample:digits", {"train.steps": 40})
owners = pipeline.OWNER, components.mine.OWNER
print(json.dumps([result.metrics["accuracy"], result.report, *owners, convpipe.__version__]))
"""


def assert_it_runs(python):
    """In a folder whose own modules have the names of our top-level folders."""
    Path("components").mkdir()
    for path in ("pipeline.py", "components/mine.py"):
        Path(path).write_text('OWNER = "the user"')
    accuracy, report, *owners, version = json.loads(subprocess.check_output([python, "-c", SCRIPT]))
    assert accuracy > 0.5 and "Confusion" in Path(report).read_text() and owners == ["the user"] * 2
    assert subprocess.check_output([python.with_name("convpipe"), "--version"], text=True) == f"convpipe {version}\n"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def bare(wheel, python_with):
    """An interpreter that has the wheel, and no extra."""
    return python_with(str(wheel))


@pytest.mark.smoke
def test_the_wheel_holds_one_package(wheel):
    assert {name.partition("/")[0] for name in ZipFile(wheel).namelist() if ".dist-info/" not in name} == {"convpipe"}


def test_an_editable_install_hides_nothing_of_the_users():
    assert_it_runs(Path(sys.executable))


@pytest.mark.smoke
def test_the_wheel_runs_outside_the_checkout(bare):
    assert_it_runs(bare)
    assert next(bare.parents[1].rglob("convpipe/components/server/page.html"))


def test_it_installs_from_git_and_runs_outside_the_checkout(python_with):
    """pip builds the wheel from what is committed."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    assert_it_runs(python_with(f"git+{ROOT.as_uri()}"))


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev", "dev-full", "gpu"}))
def test_an_extra_is_named_when_missing_and_installs_alone(extra, wheel, bare, classifier):
    modules, words = NEEDS[extra]
    Path("clip.mp4").touch()
    command = [bare.with_name("convpipe"), *(classifier.export if word == "MODEL" else word for word in words)]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2 and f"pip install '.[{extra}]'" in refused.stdout + refused.stderr

    # On top of the bare environment, so that TensorFlow is not installed once for each.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "on_top"], check=True)
    packages = [sysconfig.get_path("purelib", "venv", {"base": base}) for base in ("on_top", bare.parents[1])]
    Path(packages[0], "bare.pth").write_text(packages[1])
    pip("on_top", "install", "--no-compile", f"{wheel}[{extra}]")
    subprocess.run(["on_top/bin/python", "-c", f"import {modules}"], check=True)


def test_the_gpu_extra_resolves(wheel, bare):
    """Its gigabytes of CUDA are of no use without a GPU."""
    pip(bare, "install", "--dry-run", "--report", "report.json", f"{wheel}[gpu]")
    names = [one["metadata"]["name"] for one in json.loads(Path("report.json").read_text())["install"]]
    assert any("cudnn" in name for name in names)
