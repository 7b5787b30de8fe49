"""From whatever the user calls X to `Rows` that a kernel reads in place."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
lazy from sklearn.utils.validation import check_array, validate_data

from fastrbm._core.parameters import check_int, check_shaped
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.columns import describe_columns
from fastrbm._native.runtime import ROW_TYPES, Rows, is_ready_for

__all__ = [
    "Rows",
    "as_rows",
    "check_columns",
    "check_row_weights",
    "check_rows",
    "column_statistics",
    "dense",
    "first_cell",
]

SMALL_FRAME = 2**16  # cells: so few are quicker to convert than to ask for their types


def check_rows(
    model: Any, X: Any, *, reset: bool, allow_nan: bool = False, accept_sparse: bool = True
) -> Rows:
    """`as_rows` for an estimator: records (`reset`) or compares the width and the column names."""
    if not reset and is_ready_for(model, X):
        return _summarized(Rows(X, n_threads), "X", allow_nan)
    is_settled = not reset and has_known_columns(model, X)
    if not is_settled and hasattr(X, "columns"):  # a wrong name explains more than what follows
        _check_names(model, X, reset)
        is_settled = True
    rows = as_rows(X, allow_nan=allow_nan, accept_sparse=accept_sparse)
    if is_settled:
        return rows
    if reset and not hasattr(model, "feature_names_in_"):
        model.n_features_in_ = rows.n_columns
    else:
        check_columns(model, rows.data, reset)
    return rows


def _check_names(model: Any, frame: Any, reset: bool) -> None:
    """`check_columns`, which plain and distinct names need not wait for."""
    names = np.array(frame.columns, object)
    if reset and set(map(type, names)) == {str} and len(set(names)) == len(names):
        model.feature_names_in_, model.n_features_in_ = names, len(names)
    else:
        check_columns(model, frame, reset)


def check_columns(model: Any, X: Any, reset: bool) -> None:
    """Record or compare the width and the column names."""
    validate_data(model, X, reset=reset, skip_check_array=True)


def has_known_columns(model: Any, X: Any) -> bool:
    """Whether X surely fits the model, which spares scikit-learn's slow comparison."""
    names = getattr(model, "feature_names_in_", None)
    if getattr(X, "shape", ())[1:] != (getattr(model, "n_features_in_", None),):
        return False
    if type(X) is np.ndarray or not hasattr(X, "columns"):
        return names is None
    given = np.asarray(X.columns)
    return (
        given.dtype.kind == "i" if names is None else given.tolist() == np.asarray(names).tolist()
    )


def as_rows(
    X: Any, name: str = "X", *, allow_nan: bool = False, accept_sparse: bool = True
) -> Rows:
    """Check a matrix and summarise its values. bool, uint8, float32 and float64 are not copied."""
    return _summarized(unread_rows(X, name, accept_sparse), name, allow_nan)


def _summarized(rows: Rows, name: str, allow_nan: bool) -> Rows:
    if rows.summarize(n_threads):
        return rows
    if rows.n_nan and not allow_nan:
        raise ValueError(f"{name} contains NaN at {first_cell(rows, np.isnan)}.")
    if rows.low == -np.inf or rows.high == np.inf:
        raise ValueError(f"{name} contains infinity at {first_cell(rows, np.isinf)}.")
    return rows


def unread_rows(X: Any, name: str = "X", accept_sparse: bool = True) -> Rows:
    """`as_rows` before any value is looked at: there is no summary, and there may be NaN."""
    X = unread_matrix(X, name, accept_sparse)
    return X if isinstance(X, Rows) else Rows(X, n_threads)


def unread_matrix(X: Any, name: str = "X", accept_sparse: bool = True) -> Rows | np.ndarray:
    """The same, but dense data stays an array, in whatever order it lies."""
    if not _is_plain(X):
        if accept_sparse and _is_plain_csr(X):
            with suppress(ValueError):  # `Rows` checks the indices; others need sorting or a reason
                return Rows(X if type(X) is sparse.csr_array else sparse.csr_array(X))
        X = _as_matrix(X, name, accept_sparse)
    if X.shape[1] >= 2**31:
        check_int(f"The number of columns of {name}", X.shape[1])
    if isinstance(X, np.ndarray):
        return _kernel_type(X)
    return Rows(_canonical(X))


def _is_plain_csr(X: Any) -> bool:
    if not (sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype in ROW_TYPES):
        return False
    return min(X.shape) > 0 and X.shape[1] < 2**31 and X.indices.dtype == np.int32


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def _as_matrix(X: Any, name: str, accept_sparse: bool) -> Any:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
    elif sparse.issparse(X) and hasattr(X, "check_format"):
        X.__class__((X.data, X.indices, X.indptr), shape=X.shape).check_format()
    elif hasattr(X, "iat") and X.ndim == 2 and _converts_quickly(X):
        values = X.to_numpy()  # of a pandas frame
        X = values if _is_plain(values) else X
    if _is_plain(X):
        return X
    formats = "csr" if accept_sparse else False
    return check_array(X, accept_sparse=formats, ensure_all_finite=False, input_name=name)


def _converts_quickly(frame: Any) -> bool:
    """Whether it is small, or pandas hands over plain numbers and makes no object of each."""
    return math.prod(frame.shape) < SMALL_FRAME or frame[:0].to_numpy().dtype.kind in "biuf"


def _kernel_type(values: np.ndarray) -> np.ndarray:
    if values.dtype in ROW_TYPES:
        return values
    if values.dtype == bool:
        return values.view(np.uint8)
    if values.dtype.kind not in "iufO":
        raise ValueError(f"The data must be numbers, not {values.dtype}.")
    if values.dtype.kind in "iu" and values.size and 0 <= values.min() <= values.max() <= 255:
        return values.astype(np.uint8, order="C")
    return values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else float, order="C")


def _canonical(X: Any) -> sparse.csr_array:
    X = sparse.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return sparse.csr_array((_kernel_type(X.data), X.indices, X.indptr), shape=X.shape)


def dense(rows: Rows, numbers: np.ndarray | slice) -> np.ndarray:
    """Some of the rows as an array, which may be a view of the user's own."""
    return rows.data[numbers].toarray() if rows.is_sparse else rows.data[numbers]


def first_cell(rows: Rows, is_wrong: Callable[[np.ndarray], np.ndarray]) -> str:
    """Name the first stored value for which `is_wrong` holds, for an error message."""
    for start, stop in slices(rows.n_rows, 10 * rows.n_stored / rows.n_rows):
        block = rows.data[start:stop]
        if rows.is_sparse:
            block = block.tocoo()
            cells = np.column_stack(block.coords)[is_wrong(block.data)]
        else:
            cells = np.argwhere(is_wrong(block))
        if len(cells):
            return f"row {start + cells[0, 0]}, column {cells[0, 1]}"
    return "a cell that the sparse matrix leaves out"


def check_row_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """One float64 weight per row, none negative and not all zero; None stays None."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    weights = check_shaped("sample_weight", weights, (n_rows,))
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ValueError("sample_weight must contain a weight that is not zero.")
    return weights


class ColumnStatistics(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray


def column_statistics(rows: Rows, weights: np.ndarray | None = None) -> ColumnStatistics:
    """Weighted statistics of each column, past NaN and rows of weight 0. All NaN gives mean 0."""
    return ColumnStatistics(*describe_columns(rows, weights, n_threads(rows.n_stored)))
