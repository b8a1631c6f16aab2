"""Converting an export for the engines, and checking each against the SavedModel. It runs as a process of its own."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from convpipe.components.errors import ConvpipeError
from convpipe.components.export.parity import check_parity
from convpipe.components.export.signatures import read_signatures
from convpipe.components.files import write_json
from convpipe.components.inference.conversions import ONNX_FILE, RECORD, Conversion
from convpipe.components.inference.converted import ConvertedGraph
from convpipe.components.inference.engines import TENSORFLOW, installed_for
from convpipe.components.inference.model import Model
from convpipe.components.inference.predictor import Predictor, Prepared
from convpipe.components.ops import images
from convpipe.components.runtime.timing import latency

RESAMPLED_TOLERANCE = 0.05  # where bytes stand for TensorFlow's floats, or a JPEG is decoded smaller


def convert(export: Path, folder: Path) -> Conversion:
    model, engines = Model(export, TENSORFLOW), installed_for(".onnx")
    from convpipe.components.export.portable import check_portable, write_files

    record = Conversion(signatures=read_signatures(export))
    try:
        write_files("onnx", model, folder, batch=1)
    except Exception as error:  # each converter has errors of its own
        return replace(record, refusals=dict.fromkeys(engines, f"it cannot be converted ({error})"[:300]))
    photos = load_sample_images().images if model.modality.name == "image" else []
    for name in engines:
        try:
            graph = ConvertedGraph(name, folder / ONNX_FILE, model.spec, model.calibration)
            engine = Predictor(graph, model.spec, model.calibration)
            check_portable(name, engine, model, photos[:1])
            _check_passes(name, engine, model, photos)
        except Exception as error:  # as has each runtime
            record.refusals[name] = str(error)[:300]
            continue
        one = [engine.fit(np.zeros(model.modality.shape, model.modality.dtype))]
        record.seconds[name] = latency(partial(engine.run_batch, one))
        if photos and len(record.seconds) == 1:  # all engines agree, so the first one tells
            record = replace(record, reduces_jpegs=_may_reduce_jpegs(engine, photos))
    return record


def _check_passes(name: str, engine: Predictor, model: Model, photos: list[np.ndarray]) -> None:
    """On the smallest strip of photos that takes several passes."""
    if model.multi_pass:
        strip = np.hstack(photos)
        width = next(width for width in range(320, 10**5, 64) if model.multi_pass.applies(1, width))
        image = np.tile(strip, (1, width // strip.shape[1] + 1, 1))[: min(model.modality.size), :width]
        ours, theirs = (one.run_batch([one.prepare(np.ascontiguousarray(image))]) for one in (engine, model))
        check_parity(model.task, ours, theirs, f"{name} model", "SavedModel", RESAMPLED_TOLERANCE)


def _may_reduce_jpegs(engine: Predictor, photos: list[np.ndarray]) -> bool:
    side = 4 * max(engine.modality.size)
    files = [images.encode(Image.fromarray(photo).resize((side, side)), "JPEG") for photo in photos]
    whole = [engine.run_batch([engine.fit(engine.modality.decode(data))])[0] for data in files]
    reduced = [engine.run_batch([Prepared(*engine.modality.canvas_of_file(data, reduce=True))])[0] for data in files]
    try:
        check_parity(engine.task, reduced, whole, "reduced JPEG", "whole one", RESAMPLED_TOLERANCE)
    except ConvpipeError:
        return False
    return True


if __name__ == "__main__":
    write_json(Path(sys.argv[2], RECORD), convert(Path(sys.argv[1]), Path(sys.argv[2])))
