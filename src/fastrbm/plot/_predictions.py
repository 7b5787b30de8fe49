"""Predictions beside the truth, on scikit-learn's displays where it has one."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.dates import ConciseDateFormatter
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics import ConfusionMatrixDisplay, PredictionErrorDisplay
from sklearn.utils.multiclass import unique_labels

from fastrbm.plot._axes import axes, dense, feature_names, literal


def decision_regions(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Where a classifier of two features predicts each class, under the rows of X."""
    points, classes = dense(X), model.classes_
    if points.shape[1:] != (2,):
        raise ValueError(f"Decision regions need two features, but X has shape {points.shape}.")
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, 0.1 * (high - low), 1)  # the display's own ignores the scales
    corners = np.array([low - margin, high + margin])
    colors, ax = colormaps["tab10"](np.arange(len(classes)) % 10), axes(ax, (5.2, 4.6))
    regions = DecisionBoundaryDisplay.from_estimator(
        model,
        type(X)(corners, columns=X.columns) if hasattr(X, "columns") else corners,
        grid_resolution=300,
        eps=0,
        response_method="predict",
        plot_method="pcolormesh",
        rasterized=True,
        ax=ax,
    ).surface_
    regions.set(cmap=ListedColormap(0.75 + 0.25 * colors), norm=Normalize(0, len(classes) - 1))
    labels = model.predict(X) if y is None else np.ravel(y)
    keys = [
        ax.scatter(*points[labels == label].T, s=24, color=color, edgecolors="w", linewidths=0.4)
        for label, color in zip(classes, colors, strict=True)
    ]
    ax.legend(keys, map(literal, classes))
    ax.set(xlabel=feature_names(model)[0], ylabel=feature_names(model)[1])
    return ax


def confusion_matrix(observed: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """How many rows of each true class got each prediction."""
    names = [literal(label) for label in unique_labels(observed, predicted)]
    return ConfusionMatrixDisplay.from_predictions(
        observed,
        predicted,
        display_labels=names,
        cmap="Blues",
        colorbar=False,
        values_format="d",
        ax=axes(ax, (4.8, 4.6)),
    ).ax_


def prediction_error(observed: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """True against predicted values, for up to 1,000 rows."""
    return PredictionErrorDisplay.from_predictions(
        np.ravel(observed),
        np.ravel(predicted),
        kind="actual_vs_predicted",
        random_state=0,
        scatter_kwargs={"s": 10},
        ax=axes(ax, (4.8, 4.6)),
    ).ax_


def forecast(
    predicted: Any,
    observed: Any = None,
    interval: tuple[Any, Any] | None = None,
    *,
    times: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A forecast of one series, in its (low, high) interval, beside what was observed.

    The series and `times` all end at the same step. `observed` may begin earlier than the forecast,
    and has NaN where it is not known.
    """
    predicted = np.ravel(predicted)
    if times is None:
        times = np.arange(max(len(predicted), 0 if observed is None else np.size(observed)))
    times = np.asarray(times)
    ax, ahead = axes(ax, (8, 3.6)), times[-len(predicted) :]
    if observed is not None:
        observed = np.ravel(observed)
        ax.plot(times[-len(observed) :], observed, color="k", linewidth=1, label="observed")
    marker = "." if len(predicted) < 30 else ""
    ax.plot(ahead, predicted, color="C1", linewidth=1.2, marker=marker, label="forecast")
    if interval is not None:
        low, high = map(np.ravel, interval)
        ax.fill_between(ahead, low, high, color="C1", alpha=0.3, linewidth=0, label="interval")
    if times.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.legend()
    return ax
