"""The table of engines: the runtimes that a converted model can run on."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

TENSORFLOW = "tensorflow"  # it runs the SavedModel itself
Runner = Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Engine:
    module: str  # has `runner(path)`
    package: str
    suffixes: tuple[str, ...]  # of the files that it reads

    @property
    def is_installed(self) -> bool:
        return find_spec(self.package) is not None

    def runner(self, path: Path) -> Runner:
        run: Runner = import_module(self.module).runner(path)
        return run


ENGINES = {
    "onnxruntime": Engine("convpipe.components.inference.engines.onnx_runtime", "onnxruntime", (".onnx",)),
    "openvino": Engine("convpipe.components.inference.engines.open_vino", "openvino", (".onnx", ".xml")),
    "litert": Engine("convpipe.components.inference.engines.lite_rt", "ai_edge_litert", (".tflite",)),
}


def installed_for(suffix: str) -> list[str]:
    return [name for name, engine in ENGINES.items() if suffix in engine.suffixes and engine.is_installed]
