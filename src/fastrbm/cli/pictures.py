"""Which pictures a model has, and one figure that holds them."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier, is_regressor
lazy from matplotlib.figure import Figure

from fastrbm import plot
from fastrbm._core.files import replacing
from fastrbm.cli import series
from fastrbm.cli.fitted import Fitted
from fastrbm.cli.messages import listed
from fastrbm.plot._axes import literal
from fastrbm.plot._maps import MAX_PLANES

type Panel = Callable[..., Any]  # draws on the keyword `ax`

ON_REQUEST = ("mesh",)  # not part of an overview
N_STEPS = 365  # of a hindcast


@dataclass
class Scene:
    fitted: Fitted
    shape: tuple[int, int] | None = None
    X: Any = None
    y: Any = None

    def draw(self, kinds: Sequence[str], path: Path) -> list[str]:
        """Save these kinds of picture, or an overview, and return the kinds."""
        self.fitted.name_columns(True)  # for the titles and the axes
        if hasattr(self.fitted.model, "feature_names_in_") and self.X is not None:
            self.X = pd.DataFrame(self.X, columns=self.fitted.columns, copy=False)
        is_map = hasattr(self.fitted.model, "grid_")
        known = self._of_map() if is_map else self._of_predictions() | self._of_network()
        kinds = list(kinds) or [kind for kind in known if kind not in ON_REQUEST]
        if not kinds or not set(kinds) <= set(known):
            given = "Without DATA" if self.X is None else "With this DATA"
            offer = f"these pictures: {', '.join(known)}" if known else "no picture"
            raise ValueError(f"{given}, this {self.fitted.name} has {offer}.")
        panels = [panel for kind in kinds for panel in known[kind]]
        n_columns = 3 if len(panels) == 3 else math.ceil(math.sqrt(len(panels)))
        n_lines = math.ceil(len(panels) / n_columns)
        width, height = 6.0, 4.6
        if is_map and len(panels) > 1:
            n_rows, n_across = self.fitted.model.grid_.shape
            width, height = 4.0, 0.5 + 2.8 * min(n_rows / n_across, 2)
        figure = Figure((width * n_columns, height * n_lines), layout="constrained")
        for place, panel in enumerate(panels, 1):
            panel(ax=figure.add_subplot(n_lines, n_columns, place))
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
        return kinds

    def _of_map(self) -> dict[str, list[Panel]]:
        som, X = self.fitted.model, self.X
        unscaled = copy.copy(som)
        unscaled.cluster_centers_ = self.fitted.restore(som.cluster_centers_)
        known: dict[str, list[Panel]] = {"u-matrix": [partial(plot.u_matrix, som)]}
        if X is not None:
            known["hits"] = [partial(plot.hits, som, X)]
        if self.y is not None:
            som.label_units(X, self.y)
        if hasattr(som, "unit_labels_"):
            labels = som.unit_labels_.astype(str)
            known["labels"] = [lambda ax: plot.unit_values(som, labels, ax=ax).set_title("Labels")]
        if som.n_features_in_ > MAX_PLANES and self._are_images:
            codebook = unscaled.cluster_centers_
            known["patterns"] = [
                partial(plot.images, codebook, self.shape, n_columns=som.grid_.shape[1])
            ]
        else:
            features = range(min(som.n_features_in_, MAX_PLANES))
            known["planes"] = [partial(plot.component_plane, unscaled, i) for i in features]
        if som.n_features_in_ > 1:
            rows = None if X is None else self.fitted.restore(X)
            known["mesh"] = [partial(plot.mesh, unscaled, rows)]
        return known

    def _of_predictions(self) -> dict[str, list[Panel]]:
        model, X, y = self.fitted.model, self.X, self.y
        known: dict[str, list[Panel]] = {}
        if y is not None and series.is_forecaster(model):
            return {"forecast": [self._forecast], "hindcast": [self._hindcast]}
        if y is not None and is_regressor(model):
            known["errors"] = [lambda ax: plot.prediction_error(y, model.predict(X), ax=ax)]
        if y is not None and is_classifier(model):
            truth = y if y.dtype.kind == "U" else y.astype(model.classes_.dtype)
            known["confusion"] = [lambda ax: plot.confusion_matrix(truth, model.predict(X), ax=ax)]
            if model.n_features_in_ == 2:
                known["regions"] = [partial(plot.decision_regions, model, X, y)]
        return known

    def _forecast(self, ax: Any) -> None:
        times, values, low, high = self.fitted.model.forecast(self.X, self.y)
        past = self.y.sort_index().dropna().iloc[-10 * max(len(values), 3) :]
        times = times + past.index[-1] if past.index.dtype.kind == "i" else times
        plot.forecast(values, None, None if low is None else (low, high), times=times, ax=ax)
        ax.plot(past.index, past, color="k", linewidth=1)
        ax.set(title="Forecast", ylabel=literal(listed(self.fitted.targets)))

    def _hindcast(self, ax: Any) -> None:
        model, X, y = self.fitted.model, self.X, self.y
        last, ends = y.index.argsort()[-N_STEPS:], series.interval(model, X, y)
        ends = ends and (ends[0][last], ends[1][last])
        plot.forecast(model.predict(X, y)[last], y.iloc[last], ends, times=y.index[last], ax=ax)
        ax.set_title(f"Each step as forecast at a lead of {model.horizon_}")

    def _of_network(self) -> dict[str, list[Panel]]:
        model, X, shape = self.fitted.model, self.X, self.shape
        known: dict[str, list[Panel]] = {}

        if hasattr(model, "patterns_"):
            known["patterns"] = [partial(plot.images, model.patterns_[:100], shape)]
            if X is not None:
                known["recall"] = [partial(plot.recall, model, X, shape)]
            if X is not None and hasattr(model, "trace"):
                known["energy"] = [partial(plot.recall_energy, model, X[:10])]
        elif self.fitted.is_categorical:  # a filter has a line for each site
            n_sites = model.n_features_in_
            known["filters"] = [partial(plot.filters, model, (n_sites, len(model.categories_)), 10)]
        else:
            if any(hasattr(model, name) for name in ("components_", "coefs_", "rbms_", "weights_")):
                known["filters"] = [partial(plot.filters, model, shape)]
            if hasattr(model, "sample"):
                known["samples"] = [partial(plot.samples, model, shape, 100)]
            if X is not None and hasattr(model, "inverse_transform"):
                known["reconstructions"] = [partial(plot.reconstructions, model, X, shape)]
        if any(getattr(model, name, None) for name in ("loss_curve_", "history_", "rbms_")):
            known["curve"] = [partial(plot.learning_curve, model)]
        return known

    @property
    def _are_images(self) -> bool:
        width = self.fitted.model.n_features_in_
        return self.shape is not None or math.isqrt(width) ** 2 == width
