"""Between the user's 0/1 or -1/+1 and the int8 spins of the kernels. An unknown spin is 0."""

from typing import Any

import numpy as np

from fastrbm._core.parameters import check_choice
from fastrbm._core.rows import check_rows, has_known_columns
from fastrbm._native import spins as native

BLOCK = 2**17  # values converted at a time, which stay in cache


def to_spins(values: np.ndarray, off: int, name: str, allow_nan: bool = False) -> np.ndarray:
    """Rows of 1 and `off` as spins."""
    spins = np.empty(values.shape, np.int8)
    step = max(1, BLOCK // max(values.shape[1], 1))
    for start in range(0, len(values), step):
        block, out = values[start : start + step], spins[start : start + step]
        if block.dtype == np.uint8 and not off:  # and so 255 is not taken for -1
            block = block.view(np.int8)
        if block.dtype not in native.CODED_TYPES:
            block = block.astype(float, order="C")
        elif not (block.flags.c_contiguous and block.flags.aligned):
            block = block.copy()
        if native.to_spins(block, off, out):
            continue
        wrong = (out == 0) & (block == block) if allow_nan else out == 0
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            advice = "; NaN marks an unknown value" if allow_nan else ""
            raise ValueError(
                f"{name} must hold {off} and 1 only, but has {values[start + row, column]} at row "
                f"{start + row}, column {column}. Scale or threshold the values{advice}."
            )
    return spins


def from_spins(spins: np.ndarray, off: int, dtype: Any = np.int8) -> np.ndarray:
    return (spins > 0 if off == 0 else spins).astype(dtype, order="C")


def check_spins(model: Any, X: Any, *, reset: bool, allow_nan: bool = False) -> np.ndarray:
    """X as spins of the model's width; `reset` also records its coding in `off_value_`."""
    if type(X) is np.ndarray and X.dtype.kind in "bi" and X.ndim == 2:  # so there is no NaN
        if reset or not (len(X) and has_known_columns(model, X)):
            check_rows(model, X[:1].astype(float), reset=reset)
    else:
        X = check_rows(model, X, reset=reset, allow_nan=allow_nan, accept_sparse=False).data
    if reset:
        model.off_value_ = -1 if X.min() < 0 else 0
    return to_spins(X, check_choice("off_value_", model.off_value_, (0, -1)), "X", allow_nan)
