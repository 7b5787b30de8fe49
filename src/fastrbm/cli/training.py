"""One run of `fastrbm train`: choose the data, fit, and save, also after Ctrl-C."""

import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fastrbm._core.model_file import save
from fastrbm._core.rows import as_rows, check_row_weights
from fastrbm._core.scaling import checked_statistics
from fastrbm._core.slices import progress
from fastrbm.cli.data import Data, missing, read_targets
from fastrbm.cli.fitted import Fitted
from fastrbm.cli.messages import note, report, shows_progress
from fastrbm.cli.options import TABLE_SUFFIXES, keep_inputs
from fastrbm.cli.series import date_column, is_forecaster, read_series


@dataclass
class Job:
    """The estimator's class and parameters, and the options of the command."""

    kind: type
    parameters: dict[str, Any]
    reading: dict[str, Any]
    data: Path
    output: Path
    columns: Sequence[str]
    ignore: Sequence[str]
    weights: str | None
    drop_incomplete: bool
    rescale: str | None
    binarize: float | None
    resume: bool
    seed: int | None
    as_json: bool
    target: Sequence[str] | None = None  # None for a model that takes no answers
    labels: Path | None = None
    dates: str | None = None

    @classmethod
    def of(cls, kind: type, parameters: dict[str, Any], values: dict[str, Any]) -> "Job":
        own = {each.name: values.pop(each.name) for each in fields(cls) if each.name in values}
        return cls(kind, parameters, values, **own)

    def run(self) -> None:
        keep_inputs(self.output, self.data, self.labels)
        if self.output.suffix.lower() in TABLE_SUFFIXES:
            raise click.UsageError(f"A model file is not a table: name it {self.output.stem}.npz.")
        fitted = self._saved() if self.resume else Fitted(self.kind())
        model = fitted.model.set_params(**self.parameters)
        if self.seed is not None:
            _set_known(model, random_state=self.seed)
        targets = self.target or fitted.targets
        if self.target is not None and bool(targets) == bool(self.labels):
            raise click.UsageError("Name the answers with either --target or --labels.")
        data = Data.read(self.data, targets if is_classifier(model) else (), **self.reading)
        targets = data.find(targets) if targets else []
        read = self._series if is_forecaster(model) else self._examples
        X, others = read(data, fitted, targets)
        if not self.resume and (step := self._rescaling(data)):
            with data.locating(X):
                fitted = Fitted(
                    make_pipeline(_fit_step(step, X, others.get("sample_weight")), model)
                )
        X = fitted.prepare(data, X)
        if targets and not fitted.targets:
            model.target_names_in_ = np.array(targets, object)

        start = time.perf_counter()
        with data.locating(X):
            self._fit(fitted, X, others)
        seconds = round(time.perf_counter() - start, 3)
        save(fitted.whole, self.output)
        n_rows = data.n_rows if X is None else len(X)
        facts = {"model": fitted.name, "rows": n_rows} | fitted.facts()
        report(facts | {"seconds": seconds, "saved": str(self.output)}, self.as_json)

    def _saved(self) -> Fitted:
        if self.columns or self.ignore or self.rescale or self.binarize is not None:
            note("A resumed model keeps the columns and the rescaling that it has.")
        fitted = Fitted.load(self.output)
        if type(fitted.model) is not self.kind:
            raise ValueError(f"{self.output} holds a {fitted.name}, not a {self.kind.__name__}.")
        return fitted

    def _examples(
        self, data: Data, fitted: Fitted, targets: list[str]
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
        X = fitted.rows(data, without)[0] if self.resume else self._features(data, model, without)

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
        kept = {name: np.array(values[~blank].tolist()) for name, values in others.items()}
        return X[~blank], kept

    def _features(self, data: Data, model: Any, without: list[str]) -> pd.DataFrame | np.ndarray:
        if data.table is None and not self.columns and not self.ignore:
            return data.array
        table, visible = data.named, getattr(model, "visible", "")
        text = None if visible == "auto" else visible == "categorical"
        columns = self._columns(data, without, text)
        if not columns:
            raise ValueError(f"{data.path} has no columns of numbers to learn from.")
        are_words = [table.kind(name) == "text" for name in columns]
        X = data.frame(columns, hasattr(model, "visible") and any(are_words))
        return X if table.has_header or columns != table.names else X.to_numpy()

    def _columns(self, data: Data, without: list[str], text: bool | None) -> list[str]:
        without = [*without, *data.find(self.ignore)]
        if self.columns:
            return [name for name in data.find(self.columns) if name not in without]
        return data.usual_columns(without, text)

    def _series(self, data: Data, fitted: Fitted, targets: list[str]) -> tuple[Any, dict[str, Any]]:
        if self.weights or self.drop_incomplete or self._rescaling(data):
            raise click.UsageError(f"{fitted.name} weighs, rescales and skips rows by itself.")
        dates = date_column(data, self.dates or getattr(fitted.model, "date_name_in_", None))
        drivers = (
            fitted.columns if self.resume else self._columns(data, [*targets, dates or ""], False)
        )
        X, y = read_series(data, drivers or [], targets, dates)
        fitted.model.date_name_in_ = dates
        return X, {"y": y}

    def _rescaling(self, data: Data) -> Any:
        if self.binarize is not None:
            if self.rescale not in (None, "none"):
                raise click.UsageError("Choose either --binarize or --rescale.")
            return Binarizer(threshold=self.binarize)
        # Only a map counts each column by its spread; the networks scale their own input.
        usual = "standard" if self.kind.__name__ == "SOM" and data.table else "none"
        steps = {"standard": StandardScaler(), "range": MinMaxScaler(clip=True)}
        return steps.get(self.rescale or usual)

    def _fit(self, fitted: Fitted, X: Any, others: dict[str, Any]) -> None:
        model = fitted.model
        before = _set_known(model, verbose=shows_progress(), warm_start=self.resume)
        on_term = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as from a scheduler
        try:
            try:
                if self.resume and "warm_start" not in before:
                    self._go_on(fitted, X, others)
                else:
                    model.fit(X, **others)
            finally:
                signal.signal(signal.SIGTERM, on_term)
                model.set_params(**before)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(self._rescue(fitted)) from None
        except ValueError as error:
            if "scale " in str(error).lower() and not fitted.steps:
                error.args = (f"{error} The options for that are --rescale and --binarize.",)
            raise

    def _go_on(self, fitted: Fitted, X: Any, others: dict[str, Any]) -> None:
        """By `partial_fit`: the epochs that are left of `n_iter`, or as many again."""
        model, planned = fitted.model, getattr(fitted.model, "n_iter", 1)
        if not hasattr(model, "partial_fit"):
            raise click.UsageError(f"A {fitted.name} cannot resume: train it again.")
        n_left = planned - getattr(model, "n_iter_", 0)
        n_epochs = n_left if n_left > 0 else planned
        _set_known(model, verbose=0)
        with progress(n_epochs, fitted.name, "epoch", shows_progress()) as advance:
            for _ in range(n_epochs):
                model.partial_fit(X, **others)
                advance(1)

    def _rescue(self, fitted: Fitted) -> str:
        """Save a half-trained model, but never over another. Says what happened."""
        try:
            check_is_fitted(fitted.model)
        except NotFittedError:
            return "Nothing was learnt yet."
        path = self.output
        while path.exists() and not self.resume:
            path = path.with_stem(f"{path.stem}-interrupted")
        save(fitted.whole, path)
        return f"Saved what was learnt. To go on, run the command with --resume -o {path}"


def _fit_step(step: Any, X: Any, weights: np.ndarray | None) -> Any:
    """Fit a rescaling, unless a fill value such as 1e20 would flatten the rest of its column."""
    rows = as_rows(X, allow_nan=get_tags(step).input_tags.allow_nan)
    weights = check_row_weights(weights, rows.n_rows)
    if max(rows.high, -rows.low) > 1e12:
        checked_statistics(rows, weights)
    step.set_output(transform="pandas" if hasattr(X, "columns") else None)
    if weights is not None and has_fit_parameter(step, "sample_weight"):
        return step.fit(X, sample_weight=weights)
    return step.fit(X if weights is None else X[weights > 0])


def _set_known(model: Any, **parameters: Any) -> dict[str, Any]:
    """Set those of the parameters that the model has, and return their old values."""
    old = {name: value for name, value in model.get_params(False).items() if name in parameters}
    model.set_params(**{name: parameters[name] for name in old})
    return old
