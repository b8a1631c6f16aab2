"""The bodies of TensorFlow Serving's REST protocol."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import from_json

from convpipe.components.errors import InputError, suggest
from convpipe.components.tasks.base.prediction import Outputs

MOST_INSTANCES = 256
URL_SAFE = str.maketrans("-_", "+/", "\r\n ")


@dataclass(frozen=True)
class Query:
    instances: list[bytes | np.ndarray]
    by_row: bool


def parse(body: bytes, signatures: dict[str, Any]) -> Query:
    try:
        content = from_json(body)
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from error
    if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
        raise InputError('The body must be a JSON object with either "instances" or "inputs".')
    signature = content.get("signature_name") or "serving_default"
    if not isinstance(signature, str) or signature not in signatures:
        raise InputError(f"There is no such signature. {suggest(str(signature)[:100], signatures)}")
    ((name, tensor),) = signatures[signature]["inputs"].items()
    by_row = "instances" in content
    values = content["instances"] if by_row else _unwrapped(content["inputs"], name)
    if not isinstance(values, list) or not 0 < len(values) <= MOST_INSTANCES:
        raise InputError(f"Give a list of 1 to {MOST_INSTANCES} values of '{name}'.")
    instances = []
    for number, value in enumerate(values):
        try:
            instances.append(_instance(_unwrapped(value, name), tensor))
        except ValueError as error:
            raise InputError(f"Instance {number} of '{name}': {error}.") from error
    return Query(instances, by_row)


def reply(outputs: Sequence[Outputs], by_row: bool) -> dict[str, Any]:
    """A model's only output goes without its name."""
    rows = [{name: _plain(name, value) for name, value in row.items()} for row in outputs]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    only = next(iter(columns.values())) if len(columns) == 1 else None
    return {"predictions": only or rows} if by_row else {"outputs": only or columns}


def _unwrapped(value: Any, name: str) -> Any:
    return value[name] if isinstance(value, dict) and list(value) == [name] else value


def _instance(value: Any, tensor: dict[str, Any]) -> bytes | np.ndarray:
    if tensor["dtype"] == "DT_STRING":
        if not isinstance(value, dict) or not isinstance(value.get("b64"), str):
            raise ValueError('expected {"b64": "..."}, with the bytes of an image file in base64')
        try:
            text = value["b64"].translate(URL_SAFE)
            return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        except ValueError as error:
            raise ValueError(f"it is not valid base64 ({error})") from error
    sides = [int(side["size"]) for side in tensor["tensor_shape"]["dim"][1:]]
    array = np.array(value, object)  # as anything else, one long text among many would be padded into all of them
    is_whole = tensor["dtype"] == "DT_UINT8"
    fits = array.ndim == len(sides) and all(side in (-1, size) for side, size in zip(sides, array.shape, strict=True))
    numbers = "whole numbers" if is_whole else "numbers"
    if not fits or not array.size or not set(map(type, array.flat)) <= ({int} if is_whole else {int, float}):
        raise ValueError(f"expected nested lists of {numbers} of shape {sides} (-1: any length)")
    if not (0 <= array.min() <= array.max() <= 255 if is_whole else np.abs(array).max() < 1e38):
        raise ValueError("its numbers must be from 0 to 255" if is_whole else "its numbers must be finite")
    return array.astype(np.uint8 if is_whole else np.float32)


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, bytes):
        return {"b64": base64.b64encode(value).decode()} if name.endswith("_bytes") else value.decode()
    return [_plain(name, one) for one in value] if value.dtype == object else value.tolist()
