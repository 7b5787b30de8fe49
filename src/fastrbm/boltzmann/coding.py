"""Between the user's values and the states of the kernels' units, for layers of numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastrbm._core.rows import Rows, dense, first_cell
from fastrbm._core.scaling import Scaling, checked_statistics, of_one_kind, standard_scaling
from fastrbm._native.layer import Source
from fastrbm._native.runtime import largest_magnitude
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import blocks, ones_of
from fastrbm.boltzmann.units import BINARY, GAUSSIAN, RECTIFIED, Units

WIDEST = 8  # a column's spread is at least its range over this, which keeps rare values in bounds


class Coding:
    """A layer whose states are the user's values as they are. NaN stands for a missing value."""

    def __init__(self, units: Units) -> None:
        self.name, self.units = units.kind, units

    @property
    def log_volume(self) -> float:
        """By how much a log-density of states exceeds that of the values."""
        return 0.0

    @property
    def scaling(self) -> Scaling | None:
        """From values to what the user's own weights multiply."""
        return None

    def attributes(self) -> dict[str, Any]:
        """What an RBM with this visible layer records of it."""
        return {"visible_": self.name}

    def check(self, rows: Rows, as_means: bool = False) -> None:
        """Refuse values that the units cannot take."""

    def source(self, rows: Rows) -> Source:
        """Complete rows, as the kernels read them."""
        return Source.of_rows(rows)

    def states(self, rows: np.ndarray) -> np.ndarray:
        return rows.astype(np.float32)

    def values(self, states: np.ndarray) -> np.ndarray:
        return states

    def means(self, mean_states: np.ndarray) -> np.ndarray:
        return self.values(mean_states)

    def filled(self, rows: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The values of the rows, and in their gaps those of the states."""
        return np.where(np.isnan(rows), self.values(states), rows)

    def inward(self, machine: Machine) -> Machine:
        """From the user's parameters of a machine with this visible layer, to the kernels'."""
        return machine

    def outward(self, machine: Machine) -> Machine:
        return machine


class BinaryCoding(Coding):
    """Data between 0 and 1 is a probability."""

    def __init__(self) -> None:
        super().__init__(BINARY)

    def check(self, rows: Rows, as_means: bool = False) -> None:
        check_binary(rows)


class SpinCoding(Coding):
    """A spin is 2 x - 1 for a binary unit x."""

    def __init__(self) -> None:
        self.name, self.units = "spin", BINARY

    def check(self, rows: Rows, as_means: bool = False) -> None:
        if not (-1 <= rows.low <= rows.high <= 1 if as_means else rows.are_spins):
            place = first_cell(rows, lambda x: np.abs(x) > 1 if as_means else _is_no_spin(x))
            raise ValueError(f"Spin units take -1 and +1, but X has another value at {place}.")

    def source(self, rows: Rows) -> Source:
        if not rows.are_spins:
            return Source.of_rows(rows, np.full(rows.n_columns, -1.0), np.full(rows.n_columns, 0.5))
        return ones_of(Source.of_rows(rows), density=0.5)

    def states(self, rows: np.ndarray) -> np.ndarray:
        return (rows.astype(np.float32) + 1) / 2

    def values(self, states: np.ndarray) -> np.ndarray:
        return 2 * (states.view(np.int8) if states.dtype == bool else states) - 1

    def inward(self, machine: Machine) -> Machine:
        weights, visible_bias, hidden_bias = machine.arrays
        arrays = 2 * weights, 2 * visible_bias, hidden_bias - weights.sum(axis=0, dtype=float)
        constant = machine.constant - visible_bias.sum(dtype=float)
        return machine.with_arrays(*arrays)._replace(constant=constant)

    def outward(self, machine: Machine) -> Machine:
        """The new bias is float64, so that the way back ends on the very same float32."""
        weights, visible_bias = machine.weights / 2, machine.visible_bias / 2
        hidden_bias = machine.hidden_bias + weights.sum(axis=0, dtype=float)
        return machine.with_arrays(weights, visible_bias, hidden_bias)


@dataclass(eq=False)
class GaussianCoding(Coding):
    """The state is (value - center) / std, with the std of the value given the hidden units."""

    center: np.ndarray
    std: np.ndarray
    spread: np.ndarray  # of the training data, and the first `std`
    name, units = "gaussian", GAUSSIAN

    @classmethod
    def of_data(cls, rows: Rows, weights: np.ndarray | None) -> Self:
        columns = checked_statistics(rows, weights)
        ranges, shared = columns.high - columns.low, of_one_kind(columns)
        spread = np.maximum(1 / standard_scaling(columns).scale, ranges / WIDEST)
        spread[shared] = np.maximum(np.sqrt(columns.variance), ranges.max() / WIDEST)[shared]
        return cls(columns.mean, spread, spread)

    @property
    def log_volume(self) -> float:
        return float(np.log(self.std).sum())

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.center, 1 / self.std)

    def attributes(self) -> dict[str, Any]:
        own = {"visible_center_": self.center, "visible_std_": self.std, "_spread": self.spread}
        return super().attributes() | own

    def check(self, rows: Rows, as_means: bool = False) -> None:
        farthest = max(-rows.low, rows.high) + largest_magnitude(self.center)
        if farthest * largest_magnitude(1 / self.std) > 1e15:  # float32 could not square it
            for block in blocks(rows.n_rows, rows.n_columns):
                distances = np.abs(dense(rows, block) - self.center) / self.std
                for row, column in np.argwhere(distances > 1e15)[:1]:
                    raise ValueError(
                        f"X has a value at row {block.start + row}, column {column} that is too "
                        "far from the training data to compute with."
                    )

    def source(self, rows: Rows) -> Source:
        return Source.of_rows(rows, self.center, 1 / self.std)

    def states(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.center) / self.std).astype(np.float32)

    def values(self, states: np.ndarray) -> np.ndarray:
        return self.center + self.std * states


PLAIN_BINARY, SPIN = BinaryCoding(), SpinCoding()
HIDDEN_CODINGS = {
    coding.name: coding for coding in (PLAIN_BINARY, SPIN, Coding(GAUSSIAN), Coding(RECTIFIED))
}


def numeric_coding(visible: str, rows: Rows, weights: np.ndarray | None) -> Coding:
    """The coding of this name for new training data, which it checks."""
    if visible == "gaussian":
        return GaussianCoding.of_data(rows, weights)
    if visible == "spin" or (visible == "auto" and rows.low == -1 and rows.are_spins):
        SPIN.check(rows)
        return SPIN
    check_binary(rows, ' Or name a type: visible="gaussian" or "categorical".')
    return PLAIN_BINARY


def check_binary(rows: Rows, remedy: str = "") -> None:
    if rows.low < 0 or rows.high > 1:
        place = first_cell(rows, lambda values: (values < 0) | (values > 1))
        raise ValueError(
            f"Binary units take values in [0, 1], but these run from {rows.low:g} to "
            f"{rows.high:g} (first outside at {place}). Scale them: for 8-bit pixels, use "
            f"X / 255 or X > 127.{remedy}"
        )


def _is_no_spin(values: np.ndarray) -> np.ndarray:
    sizes = np.abs(values)
    return (sizes < 1) | (sizes > 1)  # which lets NaN pass
