"""A codebook as the float32 kernels see it: centred and scaled before any digit is dropped."""

import math

import numpy as np
from numpy.typing import DTypeLike


def centre_of(codebook: np.ndarray) -> np.ndarray:
    """A point amid the units, whatever a few stray ones do. In float32, if that is near enough."""
    some = np.sort(codebook[scattered(9, len(codebook))], axis=0)
    centre = some[2:-2].mean(axis=0)
    rounded = centre.clip(-1e38, 1e38).astype(np.float32).astype(float)
    return rounded if abs(rounded - centre).max() <= (some[-1] - some[0]).max() else centre


def scale_for(spread: float) -> float:
    """The power of two that brings `spread` to about 1."""
    return math.ldexp(1.0, -max(math.frexp(spread)[1], -1000))


def in_frame(codebook: np.ndarray, centre: np.ndarray, scale: float) -> np.ndarray:
    """(codebook - centre) * scale in float32, without the tiny values that slow a processor."""
    points = np.empty(codebook.shape, np.float32)
    size = max(1, 2**14 // codebook.shape[1])
    for start in range(0, len(codebook), size):
        block = (codebook[start : start + size] - centre) * scale
        points[start : start + size] = block + 2.0**-6 - 2.0**-6  # to a multiple of 2^-58
    return points


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(n_bytes + 64, np.uint8)
    return space[-space.ctypes.data % 64 :][:n_bytes].view(dtype).reshape(shape)


def scattered(n: int, n_units: int) -> np.ndarray:
    """Units spread by the golden ratio, so that they line up on no grid."""
    return (np.arange(1, n + 1) * 0.618034 % 1 * n_units).astype(int)
