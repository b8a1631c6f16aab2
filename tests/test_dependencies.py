"""A stage runs again if code or libraries that it uses changed, and only then."""

import shutil
import sys
import threading
from importlib import import_module
from pathlib import Path

import pytest
from made_up import QUICK
from made_up_boxes import SMALL

import convpipe
from convpipe.pipeline import calls, code, dependencies, runner
from convpipe.pipeline.config import load_config
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.keys import lineages
from convpipe.pipeline.stages import STAGES
from convpipe.pipeline.workspace import Workspace

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def first_changed(colours, tmp_path, monkeypatch):
    """Call it with a change to get the first stage whose key that changes. The files are a copy of the package."""
    copy = shutil.copytree(
        code.PACKAGE, tmp_path / "convpipe", ignore=shutil.ignore_patterns("__pycache__", "pipeline")
    )
    monkeypatch.setattr(code, "PACKAGE", copy)
    with Workspace.open(None) as workspace:
        run = freeze(load_config(colours, QUICK), workspace)

    def find(change):
        before = lineages(run, workspace)
        change(copy / "components")
        code.scan_package.cache_clear()
        after = lineages(run, workspace)
        return next((stage.name for stage in STAGES[:-1] if before[stage.name] != after[stage.name]), None)

    yield find
    code.scan_package.cache_clear()


def appending(name, text="CHANGED = True\n"):
    return lambda components: (components / name).write_text((components / name).read_text() + text)


def test_which_stage_a_change_of_code_reaches_first(first_changed):
    reached = {
        "server/app.py": None,
        "registry/gate/comparisons.py": None,
        "tasks/detect/yolo.py": None,
        "data/readers/coco.py": None,
        "export/to_onnx.py": None,
        "data/storage/packs.py": "ingest",
        "data/splits.py": "validate",
        "models/resnet.py": "build",
        "tasks/classify/objective.py": "train",
        "training/optimizers.py": "train",
        "tasks/classify/reporter.py": "evaluate",
        "export/card.py": "export",
    }
    assert {name: first_changed(appending(name)) for name in reached} == reached
    assert first_changed(appending("data/storage/packs.py", '# A comment.\n\n"""A docstring."""\n')) is None


def test_which_stage_a_library_reaches_first(first_changed, monkeypatch):
    def upgrading(library):
        version = dependencies.library_version
        return lambda _: monkeypatch.setattr(
            dependencies, "library_version", lambda name: "99" if name == library else version(name)
        )

    reached = {"PIL": "ingest", "keras": "build", "tensorflow_datasets": None, "onnxruntime": None}
    assert {name: first_changed(upgrading(name)) for name in reached} == reached


SHORT = {"train.steps": 2}
RUNS = {
    "classify": ("sample:digits", QUICK | {"preprocess": ["sharpen"], "export.formats": ["onnx"]}),
    "yolo": ("sample:shapes", SMALL),
    "faster_rcnn": ("sample:shapes", SMALL | {"model.name": "faster_rcnn"}),
    "localize": ("sample:shapes", SMALL | {"task": "localize", "data.classes": ["triangle"]}),
    "landmarks": ("sample:arrows", SMALL),
    "face": (ROOT / "configs/face.yaml", {}),
    "style": (ROOT / "configs/style.yaml", {"model.input_size": 32, "data.splits": {"validation": 0.01, "test": 0.01}}),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "classify" else pytest.mark.slow) for name in RUNS]
)
def test_no_stage_runs_code_that_is_not_in_its_key(name, monkeypatch, imagenet):
    if name == "style":
        imagenet("vgg16")
    covered, missed = set(), {}

    def traced(stage, run, workspace, *rest, **named):
        called = set()

        def note(frame, *_):
            if frame.f_code.co_name != "<module>":
                called.add(frame.f_globals.get("__name__") or "")

        covered.update(dependencies.used_modules(stage, run, workspace))  # its key holds those of the earlier stages
        module = import_module(f"convpipe.components.stages.{stage.name}")
        plain = module.run

        def run_traced(*arguments, **settings):
            threading.settrace(note), sys.settrace(note)
            try:
                return plain(*arguments, **settings)
            finally:
                threading.settrace(None), sys.settrace(None)

        with monkeypatch.context() as patch:
            patch.setattr(module, "run", run_traced)
            summary = calls.call_stage(stage, run, workspace, *rest, **named)
        ours = {one for one in called if one.startswith("convpipe.")}
        assert module.__name__ in ours
        missed[stage.name] = ours - covered
        return summary

    monkeypatch.setattr(runner, "call_stage", traced)
    data, settings = RUNS[name]
    convpipe.run(data, settings | SHORT, until="export")
    assert missed == {stage.name: set() for stage in STAGES[:-1]}
