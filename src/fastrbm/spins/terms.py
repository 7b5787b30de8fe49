"""The user's matrices and dicts, as float64 matrices over numbered variables."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, count
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.parameters import check_shaped
from fastrbm._core.rows import as_rows
from fastrbm._core.threads import n_threads
from fastrbm._native.coding import from_qubo
from fastrbm._native.runtime import all_finite, has_layout
from fastrbm._native.spins import Couplings
from fastrbm.spins.graph import surveyed

type Labels = list[Hashable] | None


def read_terms(name: str, terms: Any, others: Any = None) -> tuple[Any, Labels]:
    """A square matrix, dense or CSR, and the labels of its rows: those of a dict or a DataFrame.

    A dict `others` may name more variables. Whole numbers are sorted; other labels keep the order
    in which they first appear.
    """
    if type(terms) is np.ndarray:
        return _square(name, terms), None
    if not isinstance(terms, Mapping):
        labels = list(terms.columns) if hasattr(terms, "columns") else None
        if labels is not None and set(terms.index) == set(labels):
            terms = terms.loc[labels]
        return _square(name, terms), labels
    if not (_all_are(tuple, terms) and set(map(len, terms)) <= {2}):
        key = next(key for key in terms if not (isinstance(key, tuple) and len(key) == 2))
        raise ValueError(f"The keys of {name} must be pairs of labels, not {key!r}.")
    if others is None or hasattr(others, "keys"):
        others = {} if others is None else dict(others)
    else:
        others = range(len(others))
    labels, places = _numbered([*others, *chain.from_iterable(terms)])
    places = places[len(others) :].reshape(-1, 2)
    values = np.fromiter(terms.values(), float, len(terms))
    if not np.isfinite(values).all():
        key = list(terms)[np.argmin(np.isfinite(values))]
        raise ValueError(f"{name} contains NaN or infinity at {key!r}.")
    return sparse.csr_array((values, tuple(places.T)), shape=(len(labels),) * 2), labels


def _all_are(kind: type, items: Iterable[Any]) -> bool:
    return all(issubclass(own, kind) for own in set(map(type, items)))


def _numbered(names: list[Any]) -> tuple[list[Any], np.ndarray]:
    """Each distinct name once, and the place of every name among those."""
    numbers: dict[Any, int] = defaultdict(count().__next__)
    places = np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))
    labels = list(numbers)
    if not _all_are(Integral, labels):
        return labels, places
    order = sorted(range(len(labels)), key=list(map(int, labels)).__getitem__)
    return list(map(labels.__getitem__, order)), np.argsort(order)[places]


def _square(name: str, matrix: Any) -> Any:
    if not (has_layout(matrix, (None, None), np.float64) and all_finite(matrix)):
        if np.shape(matrix) in ((0,), (0, 0)):
            return np.zeros((0, 0))
        matrix = as_rows(matrix, name).data
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, not of shape {matrix.shape}.")
    return (
        matrix.astype(float, order="C") if isinstance(matrix, np.ndarray) else matrix.astype(float)
    )


def read_fields(h: Any, labels: Sequence[Hashable] | None, n_spins: int) -> np.ndarray:
    if h is None:
        return np.zeros(n_spins)
    if hasattr(h, "keys") and (labels is not None or isinstance(h, Mapping)):  # or a Series
        h = dict(h)
        known = range(n_spins) if labels is None else dict.fromkeys(labels)
        for label in h:
            if label not in known:
                raise ValueError(f"h has a field for {label!r}, which is not a row of J.")
        h = [h.get(label, 0.0) for label in known]
    return check_shaped("h", h, (n_spins,)).copy()


def without_diagonal(matrix: Any) -> Any:
    """Clears the diagonal of a matrix that `read_terms` made."""
    if isinstance(matrix, np.ndarray):
        matrix.flat[:: len(matrix) + 1] = 0
        return matrix
    diagonal = matrix.diagonal()
    return matrix - sparse.diags_array(diagonal, format="csr") if diagonal.any() else matrix


def spin_terms(Q: Any) -> tuple[Any, np.ndarray, float]:
    """The J, h and offset of ``x'Qx`` with x = (s + 1) / 2, for a float64 matrix."""
    if isinstance(Q, np.ndarray):
        return from_qubo(Q, n_threads(Q.size))
    J = (Q + Q.T) * 0.25
    h = J.sum(axis=1)
    return without_diagonal(J), h, float((h + J.diagonal()).sum() / 2)


def each_pair_once(name: str, matrix: Any, keyed: bool, labels: Labels) -> Any:
    """The symmetric matrix meant by a symmetric one, by either triangle, or by a dict (`keyed`)."""

    def first(wrong: Any) -> str:
        i, j = (int(places[0]) for places in wrong.nonzero())
        return str((i, j) if labels is None else (labels[i], labels[j]))

    if matrix.diagonal().any():
        where = first(sparse.diags_array(matrix.diagonal()))
        raise ValueError(
            f"{name} couples a spin to itself at {where}. Put fields in h, or use from_qubo."
        )
    mirror = matrix.T.tocsr() if sparse.issparse(matrix) else matrix.T.copy()
    if keyed:
        twice = (matrix != 0) * (mirror != 0)
        if twice.nnz:
            raise ValueError(f"{name} has the pair {first(twice)} in both orders: give it once.")
        return matrix + mirror
    if isinstance(matrix, np.ndarray) and not np.count_nonzero(matrix != mirror):
        return matrix
    if _is_triangle(matrix) or _is_triangle(mirror):
        return matrix + mirror
    if not (matrix != mirror).sum():
        return matrix
    unequal = abs(matrix - mirror) > 1e-10 * abs(matrix).max()
    if unequal.sum():
        raise ValueError(
            f"{name} must be symmetric or fill one triangle only, but differs from its transpose "
            f"at {first(unequal)}."
        )
    return matrix / 2 + mirror / 2


def _is_triangle(matrix: Any) -> bool:
    """Whether all below the diagonal is 0."""
    if not sparse.issparse(matrix):
        return not (matrix[1:2, :1].any() or np.tril(matrix).any())
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return not matrix.data[matrix.indices < rows].any()


def fitted_weights(weights: Any, n_units: int) -> Couplings:
    """`weights_`, which the user may have edited."""
    if not has_layout(weights, (n_units, n_units), np.float64):
        weights = np.require(weights, float, ["C", "A", "E"])
    couplings = surveyed(weights) if weights.shape == (n_units, n_units) else None
    if couplings is None or not math.isfinite(couplings.total):
        check_shaped("weights_", weights, (n_units, n_units))
    if couplings is None or not couplings.is_symmetric:
        raise ValueError("weights_ must be symmetric, with a zero diagonal.")
    return couplings
