"""LiteRT."""

import threading
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from convpipe.components.inference.engines import Runner
from convpipe.components.runtime.devices import cores
from convpipe.components.runtime.startup import silenced_stderr


def runner(path: Path) -> Runner:
    with silenced_stderr():
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=cores())
        interpreter.allocate_tensors()
    signature, lock = interpreter.get_signature_runner(), threading.Lock()

    def run(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        with lock:
            return dict(signature(**inputs))

    return run
