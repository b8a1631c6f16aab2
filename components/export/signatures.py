"""The public signatures of a SavedModel, as its file states them."""

from pathlib import Path
from typing import Any

from convpipe.components.figures.blocks import Table, table


def read_signatures(export: Path) -> dict[str, Any]:
    """The public signatures by name, in protobuf's JSON form, as TensorFlow Serving gives them."""
    from google.protobuf.json_format import MessageToDict
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    stored = SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs[0].signature_def
    return {
        name: MessageToDict(stored[name], always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
        for name in sorted(stored)
        if name.startswith("serving_")
    }


def describe_signatures(export: Path) -> Table:
    def listed(tensors: dict[str, Any]) -> str:
        return "; ".join(f"{name}: {_kind(tensor)}" for name, tensor in sorted(tensors.items()))

    rows = [[name, listed(one["inputs"]), listed(one["outputs"])] for name, one in read_signatures(export).items()]
    return table("Inputs and outputs of the SavedModel", ["signature", "input", "outputs"], rows)


def _kind(tensor: dict[str, Any]) -> str:
    sides = ("any" if side["size"] == "-1" else side["size"] for side in tensor["tensor_shape"]["dim"])
    return f"{tensor['dtype'].removeprefix('DT_').lower()} ({', '.join(sides)})"
