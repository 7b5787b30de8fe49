"""What the pictures share."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from scipy import sparse


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def literal(text: object) -> str:
    """A user's label, which matplotlib would read as a formula between two dollar signs."""
    return str(text).replace("$", r"\$")


def feature_names(model: Any) -> list[str]:
    numbered = (f"feature {i}" for i in range(model.n_features_in_))
    return [literal(name) for name in getattr(model, "feature_names_in_", numbered)]


def dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)
