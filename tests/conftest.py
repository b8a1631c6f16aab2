import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path

import pytest
from made_up import QUICK, write_classes
from made_up_boxes import SCENES, SMALL, write_layout
from platformdirs import user_cache_path

import convpipe
from convpipe.components.runtime.startup import start_tensorflow

os.environ["XDG_CONFIG_HOME"] = tempfile.mkdtemp()  # face models keep a secret there
os.environ.setdefault("HF_HOME", str(user_cache_path("huggingface")))  # its downloads outlive the tests
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp()
os.environ["CONVPIPE_ENGINE"] = "tensorflow"  # a conversion takes seconds, so only the tests of engines ask for one
start_tensorflow()  # before any test module imports it, so that it is set up as the command sets it up

SHARED = (Path(__file__).resolve().parents[2] / "shared" / "data").resolve()


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        unavailable("the real data sets are not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def imagenet():
    """Call it with a model's name to have that model's weights at hand."""
    from convpipe.components.models.pretrained import download

    def fetch(name):
        try:
            return download(name)
        except convpipe.InputError as error:
            unavailable(str(error))

    return fetch


@pytest.fixture(scope="session")
def face_weights(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    shutil.copy(shared / "yunet/weights.safetensors", folder)
    shutil.copy(next(file.locate() for file in files("face_recognition_models") if "resnet" in file.name), folder)
    return folder


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CONVPIPE_WORKSPACE", raising=False)


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("data") / "colours")


@pytest.fixture(scope="session")
def classifier_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("classifier")


@pytest.fixture(scope="session")
def classifier(colours, classifier_workspace):
    """A whole run on the colours."""
    return convpipe.run(colours, QUICK, classifier_workspace)


@pytest.fixture(scope="session")
def boxes(tmp_path_factory):
    return write_layout(tmp_path_factory.mktemp("boxes"), "coco roboflow", SCENES)


@pytest.fixture(scope="session")
def detector(boxes, tmp_path_factory):
    return convpipe.run(boxes, SMALL, tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="session")
def python_with(tmp_path_factory):
    """Call it with requirements to get the interpreter of a new environment that has only those."""

    def make(*requirements):
        folder = tmp_path_factory.mktemp("environment")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        install = [sys.executable, "-m", "pip", "--python", folder, "install", "--quiet", "--no-compile"]
        if subprocess.run([*install, *requirements]).returncode:
            unavailable(f"{' '.join(requirements)} could not be installed")
        return folder / "bin" / "python"

    return make


@pytest.fixture
def cli(capfd):
    """Runs the command in this process, and gives its exit status, standard output and standard error."""
    from convpipe.pipeline.cli.main import main

    def call(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capfd.readouterr()

    return call
