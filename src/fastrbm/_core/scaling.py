"""Column scalings that kernels apply as they read, so that no scaled copy of the data is made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastrbm._core.parameters import check_shaped
from fastrbm._core.rows import ColumnStatistics, Rows, column_statistics, first_cell
from fastrbm._core.saveable import Saveable
from fastrbm._native.layer import Source

MOSTLY_ZEROS = 0.25  # below this density, centring would cost more speed than it gains
NEARLY_ALL_ZEROS = 0.01  # below this, as in text, a column has too few values to judge it alone
SUSPECT_RANGE = 1e12  # of a column that may hold a marker for missing values
SAMPLE = 1000  # rows that show whether data in [0, 1] fills that range


@dataclass(eq=False)
class Scaling(Saveable):
    """The map ``(x - shift) * scale``, column by column."""

    shift: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, n_columns: int) -> Scaling:
        return cls(np.zeros(n_columns), np.ones(n_columns))

    def source(self, rows: Rows) -> Source:
        """The rows as a kernel is to read them."""
        shape = (rows.n_columns,)
        shift = check_shaped("The scaling's shift", self.shift, shape)
        return Source.of_rows(rows, shift, check_shaped("The scaling's scale", self.scale, shape))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.shift) * self.scale

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values / self.scale + self.shift


def unit_scaling(parts: Sequence[Rows], weights: np.ndarray | None = None) -> Scaling:
    """Map the rows of all `parts` into [0, 1]. `weights` belong to the first part.

    Data in [0, 1] is left alone. Otherwise each column's least value becomes 0, so zeros stay
    zeros, and its greatest becomes 1, except that columns of one kind share a scale.
    """
    n_columns = parts[0].n_columns
    if all(rows.low >= 0 and rows.high <= 1 for rows in parts):
        return Scaling.identity(n_columns)
    each = [checked_statistics(rows, None if i else weights) for i, rows in enumerate(parts)]
    low = np.min([statistics.low for statistics in each], axis=0)
    high = np.max([statistics.high for statistics in each], axis=0)
    if low.min() >= 0 and high.max() <= 1:
        return Scaling.identity(n_columns)
    columns = each[0]._replace(low=low, high=high)
    shared = of_one_kind(columns)
    span = _or_size(high - low, low)
    if shared.any():
        low = np.where(shared, low.min(), low)
        span[shared] = high.max() - low.min()
    return Scaling(low, 1 / span)


def network_scaling(rows: Rows, weights: np.ndarray | None = None) -> Scaling:
    """The scaling that suits a network's inputs.

    Data that fills [0, 1] is left alone, and columns of one kind are mapped into it together.
    Other columns are standardised or, where the data is mostly zeros, only divided.
    """
    if rows.low >= 0 and rows.high <= 1 and _fills_unit_range(rows, weights):
        return Scaling.identity(rows.n_columns)
    columns = checked_statistics(rows, weights)
    scaling = standard_scaling(columns, rows.density)
    if rows.density < MOSTLY_ZEROS:  # a rare value is many deviations from 0
        size = np.maximum(columns.high, -columns.low)
        np.divide(1, size, out=scaling.scale, where=(scaling.shift == 0) & (size > 0))
    shared = of_one_kind(columns)
    if shared.any():
        scaling.shift[shared] = columns.low.min()
        scaling.scale[shared] = 1 / (columns.high.max() - columns.low.min())
    return scaling


def standard_scaling(columns: ColumnStatistics, density: float = 1.0) -> Scaling:
    """Mean 0 and variance 1. In data that is mostly zeros, a column that spans 0 is not shifted."""
    varies = columns.high > columns.low
    shift = np.where(varies, columns.mean, columns.low)
    if density < MOSTLY_ZEROS:
        shift[(columns.low <= 0) & (columns.high >= 0)] = 0
    return Scaling(shift, 1 / _or_size(np.sqrt(columns.variance) * varies, columns.low))


def checked_statistics(
    rows: Rows, weights: np.ndarray | None = None, name: str = "X"
) -> ColumnStatistics:
    """`column_statistics`, unless a column has a value beside which its others would vanish."""
    columns = column_statistics(rows, weights)
    if 0 <= rows.high - rows.low <= SUSPECT_RANGE and abs(rows.low) < 1e150:
        return columns
    if max(columns.high.max(), -columns.low.min()) > 1e150:
        place = first_cell(rows, lambda values: np.abs(values) > 1e150)
        raise ValueError(f"{name} has a value too large to square at {place}.")
    for column in np.flatnonzero(columns.high - columns.low > SUSPECT_RANGE):
        values = rows.data[:, [column]].toarray() if rows.is_sparse else rows.data[:, column]
        values = values.ravel().astype(float)
        counted = np.ones(len(values), bool) if weights is None else weights > 0
        gaps = np.diff(np.unique(values[counted]))
        if np.quantile(gaps, 0.5, method="lower") * len(gaps) < 1e-9 * gaps.sum():
            row = np.argmax(np.abs(values) * counted)
            raise ValueError(
                f"{name} has {values[row]:g} at row {row}, column {column}, which dwarfs the rest "
                "of that column. Remove it if it marks a missing value, or take logarithms."
            )
    return columns


def _or_size(spread: np.ndarray, value: np.ndarray) -> np.ndarray:
    """A constant column has no spread to divide by, and takes its own size, if that is over 1."""
    return np.where(spread > 1e-150, spread, np.maximum(np.abs(value), 1))


def of_one_kind(columns: ColumnStatistics) -> np.ndarray:
    """Which columns are pixels, or counts of one kind: many, with one floor and a like ceiling.

    A dim column that is seldom lit is one of them. One that is often lit is something else.
    """
    varies = columns.high > columns.low
    if (n_varying := np.count_nonzero(varies)) < 16:
        return np.zeros(len(varies), bool)
    floor = columns.low.min()
    reach = columns.high - floor
    if (
        2 * np.count_nonzero(columns.low[varies] > floor) >= n_varying
        or np.median(reach[varies]) < reach.max() / 4
    ):
        return np.zeros(len(reach), bool)
    return (reach >= reach.max() / 8) | (columns.mean - floor <= 0.02 * reach) | ~varies


def _fills_unit_range(rows: Rows, weights: np.ndarray | None) -> bool:
    if rows.density < NEARLY_ALL_ZEROS and rows.high >= 0.25:
        return True
    counted = np.arange(rows.n_rows) if weights is None else np.flatnonzero(weights)
    sample = column_statistics(Rows(rows.data[counted[:: -(-len(counted) // SAMPLE)]]))
    span = sample.high - sample.low
    enough = (span >= 0.25) | (span == 0) | (of_one_kind(sample) & (span.max() >= 0.25))
    return bool(enough.all())
