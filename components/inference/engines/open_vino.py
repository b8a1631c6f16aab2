"""OpenVINO, on the CPU and in float32."""

import sys
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from convpipe.components.inference.engines import Runner
from convpipe.components.runtime.devices import cores


def import_openvino() -> Any:
    """Importing it reports to Intel, unless it cannot import its telemetry package."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)
    return import_module("openvino")


def runner(path: Path) -> Runner:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False, "INFERENCE_NUM_THREADS": cores()}
    settings |= {"PERFORMANCE_HINT": "LATENCY", "ENABLE_HYPER_THREADING": True}
    model, local = import_openvino().Core().compile_model(path, "CPU", settings), threading.local()
    wanted = [min(port.names, key=len) for port in model.inputs]
    names = [min(port.names, key=len) for port in model.outputs]

    def run(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if not hasattr(local, "request"):  # one is not for two threads
            local.request = model.create_infer_request()
        return dict(zip(names, local.request.infer([inputs[name] for name in wanted]).to_tuple(), strict=True))

    return run
