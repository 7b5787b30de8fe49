"""What `fastrbm train` learns from: the columns, the rows, the answers and the rescaling."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastrbm._core.rows import as_rows, check_row_weights
from fastrbm._core.scaling import checked_statistics
from fastrbm.cli.data import Data, missing, read_targets
from fastrbm.cli.fitted import Fitted
from fastrbm.cli.messages import listed, note
from fastrbm.cli.series import date_column, is_forecaster, read_series


@dataclass
class Selection:
    """The options that choose the data."""

    reading: dict[str, Any]
    data: Path
    columns: Sequence[str]
    ignore: Sequence[str]
    weights: str | None
    drop_incomplete: bool
    rescale: str | None
    binarize: float | None
    target: Sequence[str] | None = None  # None for a model that takes no answers
    labels: Path | None = None
    dates: str | None = None

    @classmethod
    def of(cls, values: dict[str, Any]) -> Selection:
        """The options that are not its own are those of reading."""
        own = {each.name: values.pop(each.name) for each in fields(cls) if each.name in values}
        return cls(values, **own)

    def read(self, fitted: Fitted, resume: bool) -> tuple[Fitted, Data, Any, dict[str, Any]]:
        """The model with its rescaling, the file, X, and the other arguments of `fit`."""
        model, targets = fitted.model, [] if self.labels else self.target or fitted.targets
        if self.target is not None and (self.target if self.labels else not targets):
            raise click.UsageError("Name the answers with either --target or --labels.")
        if resume and (self.columns or self.ignore or self.rescale or self.binarize is not None):
            note("A resumed model keeps the columns and the rescaling that it has.")
        data = Data.read(self.data, targets if is_classifier(model) else (), **self.reading)
        targets = data.find(targets)
        choose = self._series if is_forecaster(model) else self._rows
        X, others = choose(data, fitted, targets, resume)
        if targets and not fitted.targets:
            model.target_names_in_ = np.array(targets, object)
        if not resume and (step := self._rescaling(data, fitted)):
            with data.locating(fitted.columns):
                _fit_step(step, X, others.get("sample_weight"))
            fitted = Fitted(make_pipeline(step, model), fitted.columns)
        return fitted, data, fitted.prepare(data, X), others

    def _rows(
        self, data: Data, fitted: Fitted, targets: list[str], resume: bool
    ) -> tuple[Any, dict[str, Any]]:
        """X, and the other arguments of `fit`."""
        model, others = fitted.model, {}
        if self.target is not None:
            encoding = self.reading["encoding"]
            others["y"] = read_targets(data, targets, self.labels, is_classifier(model), encoding)
        weights = [data.named.find(self.weights)] if self.weights else []
        if weights:
            if not has_fit_parameter(model, "sample_weight"):
                raise click.UsageError(f"A {fitted.name} takes no --weights.")
            others["sample_weight"] = data.named.numbers(weights)[:, 0]
        without = [*targets, *weights]
        X = fitted.rows(data, without)[0] if resume else self._features(data, fitted, without)

        blank = np.zeros(len(X), bool)
        for values in [*others.values(), *[X] * self.drop_incomplete]:
            blank |= missing(values)
        if not blank.any():
            return X, others
        if not self.drop_incomplete:
            raise ValueError(
                f"{data.path} lacks {' or '.join(without) or 'its answer'} in data row "
                f"{blank.argmax() + 1}. --drop-incomplete leaves such rows out."
            )
        note(f"Left out {blank.sum():,} of {len(X):,} rows, which lack a value.")
        data.kept = np.flatnonzero(~blank)
        kept = {name: np.array(values[~blank].tolist()) for name, values in others.items()}
        return X[~blank], kept

    def _features(self, data: Data, fitted: Fitted, without: list[str]) -> np.ndarray:
        """The rows for a new model, which is told their columns."""
        model = fitted.model
        if data.table is None and not self.columns and not self.ignore:
            if data.array.dtype.kind == "U" and not hasattr(model, "categories"):
                raise ValueError(f"{data.path} holds text, which only an RBM learns from.")
            return data.array
        table, visible = data.named, model.visible if hasattr(model, "categories") else ""
        text = None if visible == "auto" else visible == "categorical"
        columns = self._columns(data, without, text)
        if not columns:
            raise ValueError(f"{data.path} has no columns of numbers to learn from.")
        numbers = [name for name in columns if table.kind(name) != "text"]
        as_text = hasattr(model, "categories") and len(numbers) < len(columns)
        if as_text and numbers:
            note(f"Beside text, each value of {listed(numbers)} counts as a category of its own.")
        if table.has_header or columns != table.names:
            fitted.columns = columns
        return data.matrix(columns, as_text)

    def _columns(self, data: Data, without: list[str], text: bool | None) -> list[str]:
        without = [*without, *data.find(self.ignore)]
        if self.columns:
            return [name for name in data.find(self.columns) if name not in without]
        return data.usual_columns(without, text)

    def _series(
        self, data: Data, fitted: Fitted, targets: list[str], resume: bool
    ) -> tuple[Any, dict[str, Any]]:
        if self.weights or self.drop_incomplete or self._rescaling(data, fitted):
            raise click.UsageError(f"{fitted.name} weighs, rescales and skips rows by itself.")
        dates = date_column(data, self.dates or getattr(fitted.model, "date_name_in_", None))
        drivers = fitted.columns if resume else self._columns(data, [*targets, dates or ""], False)
        X, y = read_series(data, drivers or [], targets, dates)
        fitted.model.date_name_in_, fitted.columns = dates, drivers or None
        return X, {"y": y}

    def _rescaling(self, data: Data, fitted: Fitted) -> Any:
        if self.binarize is not None:
            if self.rescale not in (None, "none"):
                raise click.UsageError("Choose either --binarize or --rescale.")
            return Binarizer(threshold=self.binarize)
        # Only a map counts each column by its spread; the networks scale their own input.
        usual = "standard" if fitted.name == "SOM" and data.table else "none"
        steps = {"standard": StandardScaler(), "range": MinMaxScaler(clip=True)}
        return steps.get(self.rescale or usual)


def _fit_step(step: Any, X: Any, weights: np.ndarray | None) -> None:
    """Fit a rescaling, unless a fill value such as 1e20 would flatten the rest of its column."""
    rows = as_rows(X, allow_nan=get_tags(step).input_tags.allow_nan)
    weights = check_row_weights(weights, rows.n_rows)
    step.n_features_in_ = rows.n_columns  # which is all that a Binarizer learns
    if type(step) is StandardScaler:  # in a tenth of the time of its `fit`
        step.mean_, step.var_, low, high = checked_statistics(rows, weights)
        varies = (low < high) & (step.var_ > (1e-15 * step.mean_) ** 2)  # by more than rounding
        step.scale_ = np.sqrt(np.where(varies, step.var_, 1))
        step.n_samples_seen_ = np.float64(rows.n_rows if weights is None else weights.sum())
    elif max(rows.high, -rows.low) > 1e12:
        checked_statistics(rows, weights)
    if type(step) is MinMaxScaler:
        step.fit(X if weights is None else X[weights > 0])
