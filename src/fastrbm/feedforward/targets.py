"""From the user's y to what a network is to output, and back."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from fastrbm._core.rows import Rows, as_rows


def check_targets(model: object, y: Any, n_rows: int) -> np.ndarray:
    """`y` as an array with a row for each row of X."""
    if y is None:
        name = type(model).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray:
        if np.ma.is_masked(y):
            raise ValueError("y has masked values: leave those rows out.")
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.ndim not in (1, 2) or len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has shape {y.shape}.")
    return y


def target_rows(y: np.ndarray) -> Rows:
    """Real targets, one column for each output."""
    if y.dtype.kind not in "biuf":
        y = check_array(y, dtype=float, ensure_2d=False, ensure_all_finite=False, input_name="y")
    return as_rows(y.reshape(len(y), -1), "y")


def encode_labels(y: np.ndarray, classes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, which are those of `y` if none are given, and each row's int32 number."""
    y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        as_rows(y[:, None], "y")
    if y.dtype.kind not in "biuU":
        check_classification_targets(y)
    if classes is None and y.dtype.kind in "iu" and y.min() >= 0 and y.max() < 2**16:
        classes = np.bincount(y.astype(np.intp, copy=False)).nonzero()[0]  # quicker than a sort
        numbers = np.empty(classes[-1] + 1, np.int32)
        numbers[classes] = np.arange(len(classes))
        classes, labels = classes.astype(y.dtype), numbers.take(y)
    else:
        classes = np.unique(y if classes is None else classes)
        known = np.isin(y, classes, kind="sort")
        if not known.all():
            raise ValueError(f"y has the label {y[~known][0]!r}, which is not among {classes}.")
        labels = np.searchsorted(classes, y).astype(np.int32)
    if len(classes) < 2:
        raise ValueError(f"A classifier needs two classes or more, but y has one class: {classes}.")
    return classes, labels


def check_partial_classes(model: Any, classes: Any) -> None:
    """The first call of `partial_fit` must name the classes, and later ones may repeat them."""
    if not model.__sklearn_is_fitted__():
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
    elif classes is not None and not np.array_equal(np.unique(classes), model.classes_):
        raise ValueError(f"classes={classes!r} is not the same as before: {model.classes_!r}.")


def classes_of(winners: np.ndarray, classes: np.ndarray, n_units: int) -> np.ndarray:
    """The classes that these units stand for."""
    if len(classes) != (n_units if n_units > 1 else 2):
        raise ValueError("classes_ does not match the outputs of the model.")
    if len(winners) > 1000 and classes.dtype == np.int64 and (classes == range(len(classes))).all():
        return winners
    return classes[winners]
