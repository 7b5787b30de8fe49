"""What a saved model says about rows, as named columns or as scores."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
lazy from sklearn import metrics

from fastrbm.cli import series
from fastrbm.cli.fitted import Fitted
from fastrbm.cli.messages import listed, note
from fastrbm.cli.output import Columns, named


def predictions(fitted: Fitted, X: Any, probabilities: bool) -> Columns:
    model = fitted.model
    if probabilities:
        names = [f"probability {label}" for label in getattr(model, "classes_", [])]
        return predictions(fitted, X, False) | named(fitted.method("predict_proba")(X), names)
    values = fitted.method("predict")(X)
    if hasattr(model, "grid_"):
        row, column = np.where(values < 0, -1, np.divmod(values, model.grid_.shape[1]))
        return {"unit": values, "unit row": row, "unit column": column}
    if hasattr(model, "patterns_"):
        return {"pattern": values}
    return named(values, [f"predicted {name}" for name in fitted.targets], "predicted")


def transformed(fitted: Fitted, given: Any, X: Any, method: str | None) -> Columns:
    usual = [name for name in ("transform", "recall", "impute") if hasattr(fitted.model, name)]
    method = method or [*usual, "transform"][0]
    values = fitted.method(method.replace("-", "_"))(X)
    if method == "recall":
        return like_data(fitted, values)
    if method == "impute":  # known values stay to the last digit, which rescaling might change
        filled = np.where(given != given, fitted.restore(values), given)
        return named(filled, fitted.columns or [], "column")
    return named(values, [], "unit" if method == "transform" else method.replace("-", " "))


def like_data(fitted: Fitted, rows: Any) -> Columns:
    return named(fitted.restore(rows), fitted.columns or [], "column")


def scores(fitted: Fitted, X: Any, y: Any, likelihood: bool) -> dict[str, Any]:
    model = fitted.model
    if likelihood:
        estimate = fitted.method("log_likelihood")(X)
        return {"log_likelihood": estimate.value, "standard_error": estimate.stderr}
    if series.is_forecaster(model):
        return series.scores(model, X, y)
    if is_classifier(model):
        if len(unknown := np.setdiff1d(y, model.classes_)):
            note(f"The model never saw these classes: {listed(unknown.tolist())}.")
        wrong = model.predict(X) != y
        return {"accuracy": 1 - wrong.mean(), "errors": wrong.sum()}
    if is_regressor(model):
        predicted = model.predict(X)
        measures = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
        return {each.__name__.removesuffix("_score"): each(y, predicted) for each in measures}
    if hasattr(model, "grid_"):
        return {
            name: getattr(model, name)(X) for name in ("quantization_error", "topographic_error")
        }
    if hasattr(model, "patterns_"):
        return {"recalled": np.mean(model.predict(X) >= 0)}
    found = {"score": model.score(X)} if hasattr(model, "score") else {}
    if hasattr(model, "inverse_transform") and not fitted.is_categorical:
        errors = model.inverse_transform(model.transform(X)) - np.asarray(X)
        found["reconstruction_error"] = np.nansum(errors**2, axis=1, dtype=float).mean()
    return found
