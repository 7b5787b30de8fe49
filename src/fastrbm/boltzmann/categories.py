"""Between the user's symbols, their codes, and the one-hot states of categorical units."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
lazy from pandas import factorize
lazy from pandas.api.types import infer_dtype

from fastrbm._core.rows import Rows, as_rows
from fastrbm._native.layer import Source
from fastrbm._native.rbm import MAX_CATEGORIES
from fastrbm.boltzmann.coding import Coding
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import blocks
from fastrbm.boltzmann.units import Categorical


class CategoricalCoding(Coding):
    """All sites share one alphabet. Its rows are codes: places in the alphabet, or NaN.

    The user's parameters run site by site, and the kernels' category by category.
    """

    units: Categorical

    def __init__(self, categories: Any) -> None:
        is_text = isinstance(categories, str)
        self.categories = np.array(list(categories) if is_text else categories)
        if self.categories.ndim != 1 or not 0 < len(self.categories) <= MAX_CATEGORIES:
            raise ValueError(f"categories must be a list of 1 to {MAX_CATEGORIES:,} symbols.")
        if len(set(self.categories.tolist())) < len(self.categories):
            raise ValueError("categories names a symbol twice.")
        super().__init__(Categorical(len(self.categories)))

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"categories_": self.categories}

    def encode(self, symbols: Any, frequencies: Callable[[], np.ndarray] | None = None) -> Rows:
        """With the `frequencies` of the units, an unknown symbol counts as its site's rarest."""
        known = {symbol: code for code, symbol in enumerate(self.categories.tolist())}
        if (translated := _translated(symbols, known)) is not None:
            return as_rows(translated)
        codes = np.empty(symbols.shape, np.uint8 if len(known) <= 256 else np.float32)
        for block, numbers, distinct in _numbered(symbols):
            table = np.array([*(known.get(symbol, -1) for symbol in distinct), np.nan], np.float32)
            found = table[numbers]
            if (table < 0).any():
                row, site = np.argwhere(found < 0)[0]
                message = (
                    f"{distinct[numbers[row, site]]!r} at row {block.start + row}, column {site} "
                    "is not among the categories of the model. Name them all in `categories`."
                )
                if frequencies is None:
                    raise ValueError(message)
                warnings.warn(f"{message} It counts as the rarest at its site.", stacklevel=4)
                rarest = self.units.by_category(frequencies()).argmin(axis=0)
                found = np.where(found < 0, rarest, found)
            if numbers.min() < 0:
                codes = codes.astype(np.float32, copy=False)
            codes[block] = found
        return as_rows(codes, allow_nan=True)

    def source(self, rows: Rows) -> Source:
        return Source.of_codes(rows, self.units.n_categories)

    def states(self, rows: np.ndarray) -> np.ndarray:
        codes = rows[:, None, :]
        one_hot = codes == np.arange(self.units.n_categories)[:, None]
        return np.where(np.isnan(codes), np.float32(np.nan), one_hot).reshape(len(rows), -1)

    def values(self, states: np.ndarray) -> np.ndarray:
        """The likeliest symbol of each site."""
        sites = self.units.by_category(states)
        if states.dtype != bool:
            return self.categories.take(sites.argmax(axis=-2))
        codes = np.arange(len(self.categories), dtype=np.min_scalar_type(len(self.categories)))
        return self.categories.take((sites * codes[:, None]).max(axis=-2))  # quicker than argmax

    def means(self, mean_states: np.ndarray) -> np.ndarray:
        return _regrouped(mean_states, self.units.n_categories)

    def filled(self, rows: np.ndarray, states: np.ndarray) -> np.ndarray:
        likeliest = self.units.by_category(states).argmax(axis=-2)
        return self.categories[np.where(np.isnan(rows), likeliest, rows).astype(int)]

    def inward(self, machine: Machine) -> Machine:
        n_sites, spare = divmod(len(machine.visible_bias), self.units.n_categories)
        if spare:
            raise ValueError("components_ must have a column for each site and category.")
        return _with_regrouped(machine, n_sites)

    def outward(self, machine: Machine) -> Machine:
        return _with_regrouped(machine, self.units.n_categories)


def has_text(X: Any) -> bool:
    """Whether X is made of strings, apart from missing values."""
    types = list(X.dtypes) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    if all(getattr(dtype, "kind", "O") in "biuf" for dtype in types):
        return False
    values = np.asarray(X)
    return values.dtype.kind in "US" or infer_dtype(values.ravel(), skipna=True) == "string"


def as_symbols(X: Any) -> Any:
    """A matrix with one symbol in each cell. A list of strings is cut into letters."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    values = np.asarray(X)
    if values.dtype.kind == "U" and not isinstance(X, np.ndarray) and values.ndim == 2:
        values = np.asarray(X, object)  # or NaN among strings would become "nan"
    if values.dtype.kind == "S" or (values.ndim == 1 and len(values) and has_text(values)):
        values = values.astype(str)
    if values.ndim == 1 and values.dtype.kind == "U" and len(values):
        lengths = np.strings.str_len(values)
        for row in np.flatnonzero(lengths != lengths[0])[:1]:
            raise ValueError(f"Row {row} has {lengths[row]} letters, but row 0 has {lengths[0]}.")
        values = values.astype(f"U{lengths[0]}").view("U1").reshape(len(values), -1)
    if values.ndim != 2 or not values.size:
        raise ValueError(
            f"X must be a matrix of symbols or a list of strings, not of shape {values.shape}. "
            "It cannot have 0 samples or 0 features."
        )
    return values


def find_categories(symbols: Any) -> list[Any]:
    """The distinct symbols, in order."""
    if small := _as_bytes(symbols):
        text = small[0].tobytes()
        return [meaning for byte, meaning in enumerate(small[1]) if byte in text]
    found: set[Any] = set()
    for _, _, distinct in _numbered(symbols):
        found.update(distinct)
        if len(found) > MAX_CATEGORIES:
            raise ValueError(f"X has over {MAX_CATEGORIES:,} distinct values: too many categories.")
    if len({isinstance(symbol, str) for symbol in found}) > 1:
        raise ValueError("X mixes strings with numbers. Convert all its symbols to one of them.")
    for symbol in found:
        if isinstance(symbol, float) and not symbol.is_integer():
            raise ValueError(f"Categories are strings or whole numbers, but X holds {symbol}.")
    return sorted(found)


def _as_bytes(symbols: Any) -> tuple[np.ndarray, list[Any]] | None:
    """If each symbol is a letter or a number that fits a byte: those, and what each byte means."""
    if type(symbols) is not np.ndarray:
        return None
    are_letters = symbols.dtype == "U1"
    numbers = symbols.view(np.uint32) if are_letters else symbols
    lowest = 1 if are_letters else 0  # the letter 0 is the empty string
    if numbers.dtype.kind not in "iu" or numbers.min() < lowest or (highest := numbers.max()) > 255:
        return None
    meanings = list(map(chr if are_letters else int, range(int(highest) + 1)))
    return numbers.astype(np.uint8, copy=False), meanings


def _translated(symbols: Any, known: dict[Any, int]) -> np.ndarray | None:
    """The codes of symbols that fit a byte, if all are known."""
    if len(known) > 255 or not (small := _as_bytes(symbols)):
        return None
    table = bytes(known.get(meaning, 255) for meaning in small[1])
    codes = small[0].tobytes().translate(table.ljust(256))
    return None if 255 in codes else np.frombuffer(codes, np.uint8).reshape(symbols.shape)


def _numbered(symbols: Any) -> Iterator[tuple[slice, np.ndarray, list[Any]]]:
    """Blocks of rows, as places in the list of their distinct symbols; -1 where one is missing."""
    for block in blocks(symbols.shape[0], 8 * symbols.shape[1]):
        values = symbols[block].toarray() if sparse.issparse(symbols) else symbols[block]
        cells = values.astype(values.dtype.newbyteorder("="), copy=False).ravel()
        are_letters = cells.dtype == "U1"  # which are quicker to tell apart as numbers
        numbers, distinct = factorize(cells.view(np.uint32) if are_letters else cells)
        distinct = distinct.view("U1") if are_letters else distinct
        yield block, numbers.reshape(values.shape), distinct.tolist()


def _regrouped(units: np.ndarray, n_groups: int) -> np.ndarray:
    """Along the last axis, member m of group g becomes member g of group m."""
    return units.reshape(*units.shape[:-1], n_groups, -1).swapaxes(-1, -2).reshape(units.shape)


def _with_regrouped(machine: Machine, n_groups: int) -> Machine:
    order = _regrouped(np.arange(len(machine.visible_bias)), n_groups)
    arrays = machine.weights[order], machine.visible_bias[order], machine.hidden_bias
    return machine.with_arrays(*arrays)
