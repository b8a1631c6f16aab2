"""Kernels, in NumPy. They are for cross-correlation: an edge kernel is positive where the left is brighter."""

import math

import numpy as np

from convpipe.components.errors import InputError

EDGE_SMOOTHING = {"prewitt": (1, 1, 1), "sobel": (1, 2, 1), "scharr": (3, 10, 3)}  # along the edge
BORDERS = ("zero", "constant", "replicate", "mirror", "wrap")


def gaussian(sigma: float, size: int | None = None, order: int = 0) -> np.ndarray:
    """In one dimension, 2 ceil(3 sigma) + 1 wide by default; or the kernel of a first or second derivative."""
    if not sigma > 0:
        raise InputError(f"A Gaussian's sigma must be above 0, and it is {sigma}.")
    x = np.arange(size := size or 2 * math.ceil(3 * sigma) + 1) - (size - 1) / 2
    bell = np.exp(((x**2).min() - x**2) / (2 * sigma**2))
    return np.asarray(bell / bell.sum() * (1, x / sigma**2, (x**2 - sigma**2) / sigma**4)[order])


def _square_kernels() -> dict[str, np.ndarray]:
    identity, box = np.pad([[1.0]], 1), np.full((3, 3), 1 / 9)
    vertical = {name: np.outer(smoothing, [1.0, 0, -1]) for name, smoothing in EDGE_SMOOTHING.items()}
    return {
        "identity": identity,
        "box": box,
        "gaussian": np.outer(gaussian(1), gaussian(1)),
        "sharpen": 2 * identity - box,
        "vertical": vertical["prewitt"],
        "horizontal": vertical["prewitt"].T,
        **vertical,
        **{f"{name}_horizontal": kernel.T for name, kernel in vertical.items()},
        "derivative_of_gaussian": np.outer(gaussian(1), -gaussian(1, order=1)),
    }


KERNELS = _square_kernels()
ORIENTATIONS, BANK_SIDE = 6, 13


def texture_bank() -> np.ndarray:
    """[14, 13, 13]: six edges, six bars, a spot and a Gaussian (after Leung and Malik, 2001). Their sizes add to 1."""
    y, x = np.indices((BANK_SIDE, BANK_SIDE)) - BANK_SIDE // 2
    angles = np.arange(ORIENTATIONS)[:, None, None] * np.pi / ORIENTATIONS
    across, along = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    ridge, bell = np.exp(-((across / 0.8) ** 2 + (along / 2) ** 2) / 2), np.exp(-(x**2 + y**2) / 2)[None]
    varying = np.concatenate([across * ridge, (1 - (across / 0.8) ** 2) * ridge, (2 - x**2 - y**2) * bell])
    bank = np.concatenate([varying - varying.mean(axis=(1, 2), keepdims=True), bell])
    return np.asarray(bank / np.abs(bank).sum(axis=(1, 2), keepdims=True))
