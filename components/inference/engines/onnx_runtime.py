"""ONNX Runtime."""

from pathlib import Path

import onnxruntime

from convpipe.components.inference.engines import Runner
from convpipe.components.runtime.devices import cores


def runner(path: Path) -> Runner:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 3
    # Between two calls, a thread that spins would take a core from the decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    wanted, names = ([one.name for one in side] for side in (session.get_inputs(), session.get_outputs()))
    return lambda inputs: dict(zip(names, session.run(None, {name: inputs[name] for name in wanted}), strict=True))
