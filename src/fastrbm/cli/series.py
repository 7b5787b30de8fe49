"""Forecasts: a file as a series in time, and what a forecaster says about it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import fastrbm
from fastrbm.cli.data import Data
from fastrbm.cli.messages import listed, note


def is_forecaster(model: Any) -> bool:
    return hasattr(model, "forecast")


def date_column(data: Data, name: str | None) -> str | None:
    """The column that is named, or else the only one that holds dates."""
    table = data.named
    found = [table.find(name)] if name else [x for x in table.names if table.kind(x) == "date"]
    if len(found) > 1:
        raise ValueError(f"{data.path} has dates in {listed(found)}. Choose one with --dates.")
    if not found:
        note("There is no column of dates, so the rows count as even steps, the oldest first.")
    return found[0] if found else None


def read_series(
    data: Data, drivers: Sequence[str], target: Sequence[str], dates: str | None
) -> tuple[pd.DataFrame | None, pd.Series]:
    """X and y, indexed by date."""
    table = data.named
    if len(target) != 1:
        raise ValueError("Name the one column to forecast with --target.")
    index = table.dates(table.find(dates)) if dates else None
    y = pd.Series(table.numbers(data.find(target))[:, 0], index, float)
    if not drivers:
        return None, y
    return pd.DataFrame(table.numbers([table.find(x) for x in drivers]), index, drivers), y


def forecast(model: Any, X: Any, y: pd.Series, level: float, hindcast: bool) -> dict[str, Any]:
    """The steps after the series or, as a `hindcast`, the forecast that each row would have had."""
    name = model.target_names_in_[0] if hasattr(model, "target_names_in_") else "y"
    if hindcast:
        times, values = y.index, model.predict(X, y)
        low, high = interval(model, X, y, level) or (None, None)
    else:
        times, values, low, high = model.forecast(X, y, level)
    columns = {"step": np.arange(1, len(values) + 1)}
    if times.dtype.kind in "MO":
        columns = {y.index.name or "date": pd.DatetimeIndex(times).astype(str).to_numpy()}
    columns |= {name: y.to_numpy()} if hindcast else {}
    columns[f"forecast {name}"] = values
    return columns if low is None else columns | {"low": low, "high": high}


def interval(model: Any, X: Any, y: pd.Series, level: float = 0.9) -> Any:
    return model.predict_interval(X, y, level) if model.validation_fraction else None


def scores(model: Any, X: Any, y: pd.Series) -> dict[str, Any]:
    """Each efficiency for each lead, from one step ahead to the horizon."""
    each = [model.predict(X, y, lead=lead) for lead in range(1, model.horizon_ + 1)]
    measures = fastrbm.nash_sutcliffe, fastrbm.kling_gupta
    return {skill.__name__: [skill(y, predicted) for predicted in each] for skill in measures}
