"""A model as the command keeps it: an estimator, perhaps after a step that rescales its data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Binarizer, StandardScaler
from sklearn.utils import get_tags

from fastrbm._core.model_file import load, save
from fastrbm._core.rows import as_rows
from fastrbm._core.saveable import Saveable
from fastrbm.cli.data import Data, missing, read_targets
from fastrbm.cli.messages import listed
from fastrbm.cli.series import date_column, is_forecaster, read_series


class Fitted:
    """The parts get bare arrays, which need no pandas. The names of the `columns` are kept here."""

    def __init__(self, whole: Any, columns: list[str] | None = None) -> None:
        self.whole = whole
        parts: list[Any] = list(whole.named_steps.values()) if type(whole) is Pipeline else [whole]
        self.steps, self.model = parts[:-1], parts[-1]
        self.name, self.columns = type(self.model).__name__, columns

    @classmethod
    def load(cls, path: Path, seed: int | None = None) -> Fitted:
        """Without a `seed`, the model's random stream goes on from where it was saved."""
        fitted = cls(load(path))
        if not isinstance(fitted.model, BaseEstimator):
            raise ValueError(f"{path} holds a {fitted.name}, which is not an estimator.")
        if seed is not None:
            _reseed(fitted.model, np.random.default_rng(seed))
        fitted.columns = list(getattr(fitted.parts[0], "feature_names_in_", [])) or None
        fitted.name_columns(False)
        return fitted

    def save(self, path: Path) -> None:
        self.name_columns(True)
        save(self.whole, path)

    def name_columns(self, named: bool) -> None:
        """Let the parts know their columns by name, as if they were fitted to a frame, or not."""
        if self.columns is None or is_forecaster(self.model):
            return
        frames = True
        for part in self.parts:
            vars(part).pop("feature_names_in_", None)
            if named and frames:
                part.feature_names_in_ = np.array(self.columns, object)
            frames &= not isinstance(part, Saveable)  # a model's outputs are other columns
            if part is not self.model:
                part.set_output(transform="pandas" if named and frames else "default")

    @property
    def width(self) -> int:
        return getattr(self.parts[0], "n_features_in_", None) or self.model.n_features_in_

    @property
    def parts(self) -> list[Any]:
        return [*self.steps, self.model]

    @property
    def targets(self) -> list[str]:
        return list(getattr(self.model, "target_names_in_", []))

    @property
    def takes_text(self) -> bool:
        """Whether the model's symbols are strings."""
        return self.is_categorical and isinstance(self.model.categories_[0], str)

    @property
    def is_categorical(self) -> bool:
        return getattr(self.model, "visible_", None) == "categorical"

    def facts(self) -> dict[str, Any]:
        """What the model takes and gives."""
        facts = {
            "columns": self.columns or self.width,
            "target": self.targets,
            "classes": list(getattr(self.model, "classes_", [])),
            "rescaled": [type(step).__name__ for step in self.steps],
        }
        return {name: fact for name, fact in facts.items() if fact}

    def method(self, name: str) -> Any:
        if not hasattr(self.model, name):
            raise ValueError(f"A {self.name} cannot {name}. 'fastrbm show' lists what it can do.")
        return getattr(self.model, name)

    def rows(self, data: Data, without: Sequence[str] = ()) -> tuple[Any, list[str]]:
        """The rows, ready for `prepare`, and the file's columns that they came from."""
        names, table, width = self.columns, data.table, self.width
        X, used = data.array, []
        if table is not None:
            others = [name for name in table.names if name not in without]
            by_name = table.has_header or (names and all(map(table.has, names)))
            if not by_name and len(others) == width:
                used = others
            elif names:
                used = [table.find(name) for name in names]
            else:
                used = data.usual_columns(without, self.takes_text)
        if (found := len(used) or X.shape[1]) != width:
            which = f" ({listed(used)})" if used else ""
            raise ValueError(
                f"The model takes {width} columns, but {data.path} has {found}{which}."
            )
        return data.matrix(used, self.takes_text) if used else X, used

    def examples(
        self, path: Path, target: Sequence[str], labels: Path | None, reading: dict[str, Any]
    ) -> tuple[Data, Any, Any]:
        """A file, its rows, and their true answers: None if the model needs none and has none."""
        target = [] if labels else target or self.targets
        if is_forecaster(self.model):
            data = Data.read(path, **reading)
            return data, *self.series(data, target)
        classes = getattr(self.model, "classes_", np.zeros(0))
        are_words = classes.dtype.kind in "OU" or not get_tags(self.model).target_tags.required
        data = Data.read(path, target if are_words else (), **reading)
        if not target and not labels:
            if get_tags(self.model).target_tags.required:
                raise ValueError("Name the answers with --target or --labels.")
            return data, self.prepare(data, self.rows(data)[0]), None
        columns = data.find(target) if target else []
        y = read_targets(data, columns, labels, are_words, reading["encoding"])
        if (blank := missing(y)).any():
            raise ValueError(f"The answer is missing in data row {blank.argmax() + 1}.")
        return (
            data,
            self.prepare(data, self.rows(data, columns)[0]),
            y.astype(str) if are_words else y,
        )

    def series(self, data: Data, target: Sequence[str]) -> tuple[Any, Any]:
        """A forecaster's drivers and target."""
        dates = getattr(self.model, "date_name_in_", None) or date_column(data, None)
        return read_series(data, self.columns or [], target, dates)

    def prepare(self, data: Data, X: Any) -> Any:
        """The rows as the estimator takes them."""
        for step in self.steps:
            with data.locating(self.columns):
                values = as_rows(X, allow_nan=get_tags(step).input_tags.allow_nan).data
            if type(step) is Binarizer:  # whose own result has X's wide type
                X = (values > step.threshold).view(np.uint8)
            elif type(step) is StandardScaler and step.with_mean and step.with_std:
                # Its own checks take longer to load and to run than this does.
                X = np.subtract(values, step.mean_, dtype="f4" if values.dtype == "f4" else float)
                X /= step.scale_
            else:
                X = step.transform(X)
        return X

    def restore(self, X: Any) -> Any:
        """The estimator's rows in the units of the data."""
        for step in reversed(self.steps):
            X = step.inverse_transform(X) if hasattr(step, "inverse_transform") else X
        return X


def _reseed(model: Any, generator: np.random.Generator) -> None:
    """Put `generator` in place of each that the model, or a model within it, has kept."""
    for name, value in vars(model).items():
        if isinstance(value, np.random.Generator):
            vars(model)[name] = generator
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, BaseEstimator):
                _reseed(part, generator)
