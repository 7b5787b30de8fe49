"""Checks of scalar parameters and of fitted arrays, with errors that name them."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
lazy from sklearn.exceptions import NotFittedError

from fastrbm._native.runtime import has_layout, is_sound


def check_int(name: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    """`value` as an int from `low` to `high`. The default limit fits a C int."""
    if type(value) is int and low <= value <= high:
        return value
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and low <= int(value) <= high):
        raise ValueError(f"{name} must be an integer from {low} to {high:,}, not {value!r}.")
    return int(value)


def check_real(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, ends: str = "[]"
) -> float:
    """`value` as a finite float in an interval; `ends` is one of [], [), (] and ()."""
    number = float(value) if isinstance(value, (float, int, Real)) else math.nan
    above = number > low if ends[0] == "(" else number >= low
    below = number < high if ends[1] == ")" else number <= high
    if not (above and below and math.isfinite(number)):
        interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
        raise ValueError(f"{name} must be a finite number in {interval}, not {value!r}.")
    return number


def check_choice[Choice](name: str, value: Choice, choices: Collection[Any]) -> Choice:
    if isinstance(value, np.ndarray) or value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_shaped(
    name: str, value: Any, shape: tuple[int | None, ...], dtype: DTypeLike = np.float64
) -> np.ndarray:
    """`value` as a finite, contiguous array that C may read. None in `shape` is any length > 0."""
    if is_sound(value, shape, dtype):
        return value
    with np.errstate(over="ignore"):
        array = np.require(value, dtype, ["C", "A", "E"])
    if is_sound(array, shape, dtype):
        return array
    if has_layout(array, shape, dtype):
        raise ValueError(f"{name} contains NaN, infinity or a value too large for {array.dtype}.")
    raise ValueError(
        f"{name} must have shape {str(shape).replace('None', 'n')}, not {array.shape}."
    )


def check_fitted(model: object, name: str) -> None:
    """scikit-learn's `check_is_fitted`, in a tenth of its time."""
    if not hasattr(model, name):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet: call fit first.")


def fitted_array(
    model: object, name: str, shape: tuple[int | None, ...], dtype: DTypeLike = np.float64
) -> np.ndarray:
    """A fitted attribute, checked at each use, since users may edit it or assign another."""
    value: Any = getattr(model, name, None)
    if is_sound(value, shape, dtype):
        return value
    check_fitted(model, name)
    return check_shaped(name, value, shape, dtype)


class DivergenceError(ValueError):
    """Training left the range in which its numbers mean something."""

    @classmethod
    def at_rate(cls, name: str, rate: float) -> DivergenceError:
        return cls(f"Training diverged: lower {name}, which is {rate:g}.")
