"""dlib's ResNet for faces (King, 2017): 29 convolutions from an aligned crop of 150 px to 128 numbers."""

import re
from pathlib import Path

import numpy as np
from keras import KerasTensor, layers, ops

from convpipe.components.models.blocks import Features, activate, backbone, conv, global_pool, pool

STACKS = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # width and blocks; all but the first halve the size


def _block(x: KerasTensor, width: int, halves: bool, name: str) -> KerasTensor:
    """Its normalisations are folded into the convolutions."""
    y = conv(x, width, 3, 2 if halves else 1, "valid" if halves else "same", name=f"{name}.conv1")
    y = conv(y, width, 3, name=f"{name}.conv2", activation=None)
    x = pool(x, kind="average", name=f"{name}.shortcut") if halves else x
    # Where the two differ in size or width, dlib fills the smaller with zeros.
    shape = np.maximum(x.shape[1:], y.shape[1:])
    gaps = ([(0, 0), *((0, int(gap)) for gap in shape - one.shape[1:])] for one in (x, y))
    both = [ops.pad(one, gap) if np.any(gap) else one for one, gap in zip((x, y), gaps, strict=True)]
    return activate(layers.Add(name=f"{name}.add")(both), "relu", name)


# The last stack works on a single cell, and goes with the one before.
@backbone({"stem": 2, **{f"layer{level}.0.conv1": 4 << level for level in range(4)}, "embedding": None})
def dlib_resnet(x: KerasTensor) -> Features:
    x = pool(conv(x, 32, 7, 2, "valid", name="stem"), 3, 2, name="stem.pool")
    for level, (width, depth) in enumerate(STACKS):
        for index in range(depth):
            x = _block(x, width, level > 0 and index == 0, f"layer{level}.{index}")
    return Features({}, layers.Dense(128, use_bias=False, name="embedding")(global_pool(x)))


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """From dlib's own file, whose checksum is known. Each layer is its type's name, then its values as one tensor."""
    data = path.read_bytes()
    *pairs, last = (_tensor(data, found.end()) for found in re.finditer(rb"\x05con_4|\x07affine_|\x04fc_2", data))
    blocks = [f"layer{level}.{index}" for level, (_, depth) in enumerate(STACKS) for index in range(depth)]
    names = ["stem", *(f"{block}.conv{number}" for block in blocks for number in (1, 2))]
    tensors = {"embedding.weight": last.reshape(-1, 128).T}
    for name, values, affine in zip(names, pairs[::2], pairs[1::2], strict=True):
        (scale, shift), side = affine.reshape(2, -1), 7 if name == "stem" else 3
        kernel, bias = np.split(values, [-len(scale)])
        tensors[f"{name}.weight"] = kernel.reshape(len(scale), -1, side, side) * scale[:, None, None, None]
        tensors[f"{name}.bias"] = bias * scale + shift
    return tensors


def _tensor(data: bytes, place: int) -> np.ndarray:
    """A version, four sides, and the floats. An integer is its length, then its bytes. A dense layer has two before."""
    numbers = []
    for _ in range(7 if data.endswith(b"fc_2", 0, place) else 5):
        numbers.append(int.from_bytes(data[place + 1 : place + 1 + data[place]], "little"))
        place += 1 + data[place]
    return np.frombuffer(data, "<f4", int(np.prod(numbers[-4:])), place)
