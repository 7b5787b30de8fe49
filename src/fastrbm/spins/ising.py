"""A quadratic function of two-state variables, in the user's own terms."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np

from fastrbm._core.parameters import check_choice, check_real
from fastrbm._core.saveable import Saveable
from fastrbm._native.runtime import has_layout
from fastrbm._native.spins import Graph
from fastrbm.spins.coding import to_spins
from fastrbm.spins.graph import coupling_energies, coupling_graph, surveyed
from fastrbm.spins.products import once_a_state
from fastrbm.spins.terms import (
    Labels,
    each_pair_once,
    read_fields,
    read_terms,
    spin_terms,
    without_diagonal,
)


class Ising(Saveable):
    """The energy ``offset + h.s + sum over i<j of J[i, j] s_i s_j`` of -1/+1 spins.

    Parameters
    ----------
    J : array-like, sparse matrix or dict
        Couplings: a symmetric matrix or either triangle, with a zero diagonal; or
        ``{(label, label): coupling}``. Each pair counts once.
    h : array-like or dict, optional
        Fields.
    offset : float, default=0.0
    maximize : bool, default=False
        Whether a higher energy is the better one.

    Attributes
    ----------
    J : ndarray or csr_array
        Symmetric. For a QUBO, `J`, `h` and `offset` are those of the spins ``s = 2 x - 1``.
    h : ndarray
    offset : float
    maximize : bool
    labels : list or None
        The variable behind each column of a state; None if they are just numbered.
    off_value : int
        What a state holds where it is not 1: -1, or 0 for a QUBO.

    Examples
    --------
    >>> model = Ising({("a", "b"): -1.0}, h={"a": 0.5})
    >>> model.energy({"a": -1, "b": -1})
    -1.5
    >>> Ising.from_qubo([[1, -3], [0, 1]]).energy([[1, 1], [0, 1]])
    array([-1.,  1.])
    """

    def __init__(
        self, J: Any, h: Any = None, offset: float = 0.0, *, maximize: bool = False
    ) -> None:
        matrix, labels = read_terms("J", J, h)
        J = each_pair_once("J", matrix, isinstance(J, Mapping), labels)
        self._set(J, read_fields(h, labels, J.shape[0]), labels, offset, maximize, -1)

    def _set(self, J: Any, h: Any, labels: Labels, offset: float, maximize: bool, off: int) -> Self:
        """From couplings that are symmetric already."""
        self.J, self.h, self.labels = J, h, labels
        self.offset = check_real("offset", offset, -math.inf)
        self.maximize = bool(check_choice("maximize", maximize, (False, True)))
        self.off_value = off
        return self

    @classmethod
    def from_qubo(cls, Q: Any, maximize: bool = False, *, offset: float = 0.0) -> Self:
        """The energy ``offset + x'Qx`` of 0/1 variables, for any square matrix or dict of pairs."""
        is_plain = type(Q) is np.ndarray and has_layout(Q, Q.shape[:1] * 2, np.float64)
        matrix, labels = (Q, None) if is_plain and Q.ndim else read_terms("Q", Q)
        J, h, constant = spin_terms(matrix)
        if not math.isfinite(constant):
            read_terms("Q", Q)  # which names a term that is not finite
            raise ValueError("The terms of Q add up to more than a float64 holds.")
        model = cls.__new__(cls)._set(J, h, labels, offset, maximize, 0)
        model.offset += constant
        return model

    @classmethod
    def from_maxcut(cls, adjacency: Any) -> Self:
        """The weight of a cut, to be maximised. `adjacency` is read like `J`; loops are ignored."""
        matrix, labels = read_terms("adjacency", adjacency)
        keyed = isinstance(adjacency, Mapping)
        weights = each_pair_once("adjacency", without_diagonal(matrix), keyed, labels)
        return cls._from_cut(weights * -0.5, labels)

    @classmethod
    def _from_cut(cls, J: Any, labels: Labels = None) -> Self:
        """From symmetric couplings that are minus half the weights."""
        total = (J if isinstance(J, np.ndarray) else J.data).sum()
        return cls.__new__(cls)._set(J, np.zeros(J.shape[0]), labels, 0 - total / 2, True, -1)

    @property
    def n_spins(self) -> int:
        return len(self.h)

    def energy(self, states: Any) -> Any:
        """The energy of one state, or of each row. A state may be a dict from label to value."""
        energies = spin_energies(self, read_states(self, states, "states"))
        is_one = isinstance(states, Mapping) or (
            np.ndim(states) == 1 and not any(isinstance(item, Mapping) for item in states)
        )
        return float(energies[0]) if is_one else energies

    def to_dict(self, state: Any) -> dict[Hashable, int]:
        """One state as a dict from label to value."""
        return dict(zip(self.labels or range(self.n_spins), map(int, state), strict=True))

    def __repr__(self) -> str:
        goal = "maximised" if self.maximize else "minimised"
        return f"<Ising model of {self.n_spins} {self.off_value}/1 variables, to be {goal}>"


def read_states(model: Ising, states: Any, name: str, partial: bool = False) -> np.ndarray:
    """One or many of the user's states as rows of spins; if `partial`, 0 for NaN or no entry."""
    labels = model.labels or range(model.n_spins)
    if isinstance(states, Mapping):
        states = [states]
    if isinstance(states, list | tuple) and states and isinstance(states[0], Mapping):
        for label in set().union(*states).difference(labels):
            raise ValueError(f"{name} has a value for {label!r}, which the model does not have.")
        states = [[state.get(label, np.nan) for label in labels] for state in states]
    elif model.labels and hasattr(states, "keys") and set(states.keys()) == set(labels):
        states = states[labels]  # a DataFrame or a Series
    values = np.atleast_2d(states)
    if values.ndim != 2 or values.shape[1] != model.n_spins:
        raise ValueError(
            f"{name} must have {model.n_spins} values a row, not shape {values.shape}."
        )
    return to_spins(values, model.off_value, name, allow_nan=partial)


def read_clamp(model: Ising, clamp: Any) -> np.ndarray | None:
    """The user's `clamp` as one row of spins, with 0 for the free ones."""
    if clamp is None:
        return None
    held = read_states(model, clamp, "clamp", partial=True)
    if len(held) != 1:
        raise ValueError(f"clamp must be one state, not {len(held)}.")
    return held


def spin_energies(model: Ising, spins: np.ndarray) -> np.ndarray:
    return once_a_state(
        lambda rows: model.offset + coupling_energies(model.J, model.h, rows), spins
    )


def minimised_energies(model: Ising, spins: np.ndarray) -> np.ndarray:
    return spin_energies(model, spins) * (-1 if model.maximize else 1)


def model_graph(model: Ising, n_chains: int) -> Graph:
    """The graph on which lower is better."""
    h = np.ascontiguousarray(model.h, float)
    return coupling_graph(surveyed(model.J), h, n_chains, -1 if model.maximize else 1)


def check_model(model: Any) -> Ising:
    if not isinstance(model, Ising):
        raise TypeError(f"model must be an Ising, not {type(model).__name__}.")
    return model
