"""Between the user's 0/1 or -1/+1 and the int8 spins of the kernels. An unknown spin is 0."""

from typing import Any

import numpy as np

from fastrbm._core.parameters import check_choice
from fastrbm._core.rows import check_rows, has_known_columns, unread_matrix
from fastrbm._native import coding as native


def to_spins(values: np.ndarray, off: int, name: str, allow_nan: bool = False) -> np.ndarray:
    """Rows of 1 and `off` as spins."""
    spins = native.to_spins(values, off, allow_nan)
    if not isinstance(spins, slice):
        return spins
    block = values[spins].astype(float)
    row, column = np.argwhere((block != 1) & (block != off) & ~(allow_nan & np.isnan(block)))[0]
    advice = "; NaN marks an unknown value" if allow_nan else ""
    raise ValueError(
        f"{name} must hold {off} and 1 only, but has {values[spins][row, column]} at row "
        f"{spins.start + row}, column {column}. Scale or threshold the values{advice}."
    )


def from_spins(spins: np.ndarray, off: int, dtype: Any = np.int8) -> np.ndarray:
    """The result may be `spins` itself."""
    return (spins > 0 if off == 0 else spins).astype(dtype, order="C", copy=False)


def check_spins(model: Any, X: Any, *, reset: bool, allow_nan: bool = False) -> np.ndarray:
    """X as spins of the model's width; `reset` also records its coding in `off_value_`."""
    is_plain = type(X) is np.ndarray and X.dtype.kind in "biuf" and X.ndim == 2 and X.size > 0
    if reset and is_plain and not hasattr(model, "feature_names_in_"):
        model.n_features_in_ = X.shape[1]
    if has_known_columns(model, X) and (is_plain or not reset):
        values: Any = X if is_plain else unread_matrix(X, accept_sparse=False)
        for off in (0, -1) if reset else [check_choice("off_value_", model.off_value_, (0, -1))]:
            if not isinstance(spins := native.to_spins(values, off, allow_nan), slice):
                model.off_value_ = off
                return spins
    # The full checks, which name any fault.
    X = check_rows(model, X, reset=reset, allow_nan=allow_nan, accept_sparse=False).data
    if reset:
        model.off_value_ = -1 if X.min() < 0 else 0
    return to_spins(X, check_choice("off_value_", model.off_value_, (0, -1)), "X", allow_nan)
