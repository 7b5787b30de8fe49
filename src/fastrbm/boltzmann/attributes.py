"""From an RBM's attributes, which users may edit or assign, to a machine and the rows it reads."""

from typing import Any

import numpy as np

from fastrbm._core.model import Model
from fastrbm._core.parameters import check_choice, check_fitted, check_shaped, fitted_array
from fastrbm._core.rows import (
    Rows,
    as_rows,
    check_columns,
    check_rows,
    first_cell,
    has_known_columns,
)
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._native.layer import Source
from fastrbm._native.runtime import has_layout
from fastrbm.boltzmann.categories import CategoricalCoding, as_symbols
from fastrbm.boltzmann.coding import HIDDEN_CODINGS, PLAIN_BINARY, SPIN, Coding, GaussianCoding
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import source_of
from fastrbm.boltzmann.units import count_sites

VISIBLE_TYPES = ("auto", "binary", "spin", "categorical", "gaussian")
ANY_MATRIX = None, None
N_PILOTS, PILOT_STEPS = 64, 100  # chains that find the means of a machine that was not trained


class RBMAttributes(Model):
    """Each method reads the attributes anew, and checks those that it uses."""

    visible: str
    hidden: str
    verbose: int
    random_state: Seed
    components_: np.ndarray

    def _observe(
        self, X: Any, allow_nan: bool = False, scan: bool = True
    ) -> tuple[Machine, Coding, Rows]:
        coding = self._visible_coding()
        machine = self._machine(coding, scan)
        return machine, coding, self._read(X, coding, machine, allow_nan)

    def _read(
        self, X: Any, coding: Coding, machine: Machine | None, allow_nan: bool, named: bool = True
    ) -> Rows:
        """X as checked numbers or codes. Unless it is `named`, only its width must match.

        The `machine` stands in for unknown symbols. Without one, they are refused.
        """
        n_units = len(machine.visible_bias if machine else self._components().T)
        if isinstance(coding, CategoricalCoding):
            symbols = self._symbols(X, reset=False) if named else as_symbols(X)
            _check_width(symbols.shape[1], count_sites(coding.units, n_units))
            rows = coding.encode(
                symbols, (lambda: self._mean_states(machine)[0]) if machine else None
            )
        else:
            rows = X if isinstance(X, Rows) else self._numbers(X, False) if named else as_rows(X)
            _check_width(rows.n_columns, n_units)
            coding.check(rows)
        if rows.n_nan and not allow_nan:
            raise ValueError(f"X contains NaN at {first_cell(rows, np.isnan)}. Use impute first.")
        return rows

    def _numbers(self, X: Any, reset: bool) -> Rows:
        return check_rows(self, X, reset=reset, allow_nan=True)

    def _symbols(self, X: Any, reset: bool) -> Any:
        symbols = as_symbols(X)
        named = X if hasattr(X, "columns") else symbols
        if reset or not has_known_columns(self, named):
            check_columns(self, named, reset)
        return symbols

    def _visible_coding(self) -> Coding:
        match getattr(self, "visible_", self.visible):
            case "binary" | "auto":
                return PLAIN_BINARY
            case "categorical":
                check_fitted(self, "components_")
                return CategoricalCoding(getattr(self, "categories_", ()))
            case "gaussian":
                shape = np.shape(getattr(self, "intercept_visible_", ()))
                center = fitted_array(self, "visible_center_", shape)
                std = fitted_array(self, "visible_std_", shape)
                if std.min() <= 0:
                    raise ValueError("visible_std_ must be positive.")
                return GaussianCoding(center, std, getattr(self, "_spread", std))
            case name:
                check_choice("visible", name, VISIBLE_TYPES)
                return SPIN

    def _hidden_coding(self) -> Coding:
        name = getattr(self, "hidden_", self.hidden)
        is_known = type(name) is str and name in HIDDEN_CODINGS
        return HIDDEN_CODINGS[name if is_known else check_choice("hidden", name, HIDDEN_CODINGS)]

    def _components(self) -> np.ndarray:
        weights = getattr(self, "components_", None)
        if type(weights) is np.ndarray:
            return weights
        check_fitted(self, "components_")
        return np.asarray(weights)

    def _machine(self, visible: Coding | None = None, scan: bool = True) -> Machine:
        """The parameters as the kernels take them.

        To `scan` the weights for NaN and infinity takes longer than to answer a few rows. A caller
        who does without must see that its result is finite, and call again if it is not.
        """
        weights, hidden = self._components().T, self._hidden_coding()
        visible = visible or self._visible_coding()
        has_spins = visible is SPIN or hidden is SPIN
        if scan or has_spins or not has_layout(weights, ANY_MATRIX, np.float32):
            weights = _checked_weights(weights)
        dtype = np.float64 if has_spins else np.float32  # see `SpinCoding.outward`
        n_visible, n_hidden = weights.shape
        visible_bias = fitted_array(self, "intercept_visible_", (n_visible,), dtype)
        hidden_bias = fitted_array(self, "intercept_hidden_", (n_hidden,), dtype)
        machine = Machine(weights, visible_bias, hidden_bias, visible.units, hidden.units)
        machine = visible.inward(machine)
        return hidden.inward(machine.mirrored).mirrored if hidden is SPIN else machine

    def _was_trained(self, machine: Machine) -> bool:
        """Or else the parameters were assigned."""
        means = getattr(self, "visible_mean_", 0), getattr(self, "hidden_mean_", 0)
        return np.shape(means[0]) + np.shape(means[1]) == machine.weights.shape

    def _mean_states(self, machine: Machine) -> tuple[np.ndarray, np.ndarray]:
        """Of the visible and the hidden units: over the training data, or else over some chains."""
        if self._was_trained(machine):
            return (
                fitted_array(self, "visible_mean_", machine.visible_bias.shape, np.float32),
                fitted_array(self, "hidden_mean_", machine.hidden_bias.shape, np.float32),
            )
        hidden = machine.hidden_means(self._typical_states(machine))
        visible = machine.mirrored.hidden_means(source_of(hidden))
        return visible.mean(axis=0), hidden.mean(axis=0)

    def _typical_states(self, machine: Machine) -> Source:
        """Visible states of the training chains, or else of new ones. Always the same."""
        if self._was_trained(machine):
            hidden = self._chain_states(machine)
        else:  # from all off to all on
            chances = np.random.default_rng(0).random((N_PILOTS, len(machine.hidden_bias)))
            hidden = chances < np.linspace(0, 1, N_PILOTS)[:, None]
        return machine.gibbs(machine.mirrored.sample_hidden(source_of(hidden), 0), PILOT_STEPS, 1)

    def _chain_states(self, machine: Machine) -> np.ndarray:
        values = fitted_array(self, "h_samples_", (None, len(machine.hidden_bias)), np.float32)
        return self._hidden_coding().states(values)

    def _generator(self) -> np.random.Generator:
        if not hasattr(self, "random_state_"):
            self.random_state_ = as_generator(self.random_state)
        return as_generator(self.random_state_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")


def _checked_weights(weights: np.ndarray) -> np.ndarray:
    """Visible by hidden. Training leaves them row-major, and kernels take either order."""
    if weights.flags.c_contiguous:
        return check_shaped("components_", weights, ANY_MATRIX, np.float32)
    return check_shaped("components_", weights.T, ANY_MATRIX, np.float32).T


def _check_width(n_columns: int, n_sites: int) -> None:
    if n_columns != n_sites:
        raise ValueError(f"X has {n_columns} features, but components_ has {n_sites} features.")
