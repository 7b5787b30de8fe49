"""The size and the first codebook of a map. Both need no more than a sample of the rows."""

import itertools
import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import linalg

from fastrbm._core.rows import Rows, as_rows, dense, unread_rows
from fastrbm._core.seeds import Keys, Seed, as_generator
from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.sketch import framed, scale_for
from fastrbm.som._data import Data, Weights, largest_size
from fastrbm.som._grid import Grid
from fastrbm.som._search import column_sums

STARTS = ("pca", "sample", "random")
FEW_ROWS = 256  # whose products with each other cost less than the iteration's passes over them
PCA_SPREAD = 0.3  # of the rows' own: a grid that grows outward twists less than one that shrinks


def sample_size(n_features: int) -> int:
    """100 to 4,000 rows, with half a million values."""
    return min(max(2**19 // n_features, 100), 4000)


class Sample:
    """Some weighted rows, dense, with the mean of its column in place of each missing value."""

    def __init__(self, data: Data, counts: list[int], size: int, seed: Seed) -> None:
        """`counts` has the rows that count in each block. The blocks do not sway the choice."""
        if sum(counts) <= size:
            own: list[Any] = [slice(None)] * len(counts)
        else:
            numbers = np.sort(as_generator(seed).choice(sum(counts), size, False, shuffle=False))
            bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
            own = [numbers[slice(*numbers.searchsorted(ends))] - ends[0] for ends in bounds]
        parts = data.each(_take, own=own)
        columns = zip(*parts, strict=True)
        values, weights = parts[0] if len(parts) == 1 else map(np.concatenate, columns)
        self.values: np.ndarray = values
        self.weights = weights / weights.sum()
        rows = as_rows(self.values, allow_nan=True)
        sums = column_sums(rows, self.weights)
        if rows.n_nan and (unseen := sums.counts == 0).any():
            whole = data.total(column_sums)
            if not whole.counts.all():
                raise ValueError(f"Column {whole.counts.argmin()} of X is all NaN: drop it.")
            sums.totals[unseen], sums.counts[unseen] = whole.totals[unseen], whole.counts[unseen]
        self.mean, self.largest = (sums.totals / sums.counts)[0], largest_size(rows)
        if rows.n_nan:
            self.values = np.where(np.isnan(self.values), self.mean, self.values)

    @cached_property
    def axes(self) -> np.ndarray:
        """The two principal axes as rows, each as long as the standard deviation along it."""
        axes = np.zeros((2, len(self.mean)))
        with single_thread_blas():
            widest = self._narrow_axes() if len(self.mean) <= 64 else self._wide_axes()
        axes[: len(widest)] = widest
        sizes = abs(axes)  # the sign is free: fix it in a way that rounding does not sway
        leading = (sizes >= 0.999 * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
        return axes * np.sign(axes[(0, 1), leading])[:, None]

    def _narrow_axes(self) -> np.ndarray:
        centred = np.subtract(self.values, self.mean, order="C")
        centred *= np.sqrt(self.weights)[:, None]
        variances, directions = np.linalg.eigh(centred.T @ centred)
        return (directions * np.sqrt(np.maximum(variances, 0))).T[:-3:-1]

    def _wide_axes(self) -> np.ndarray:
        """By subspace iteration among the rows, in float32."""
        scale = 2**30 * scale_for(self.largest)  # so that spreads far under that can be squared
        rows = framed(unread_rows(self.values), self.mean, scale, n_threads(self.values.size))
        roots = np.sqrt(self.weights, dtype=np.float32)[:, None]
        gram = rows @ rows.T if len(rows) <= FEW_ROWS else None

        def times_gram(frame: np.ndarray) -> np.ndarray:
            frame = roots * frame
            return roots * (rows @ (frame.T @ rows).T if gram is None else gram @ frame)

        frame = np.random.default_rng(0).standard_normal((len(rows), 16), np.float32)
        for _ in range(3):
            frame = linalg.qr(times_gram(frame), mode="economic", check_finite=False)[0]
        mixes = np.linalg.eigh((frame.T @ times_gram(frame)).astype(float))[1][:, :-3:-1]
        return ((roots * frame @ mixes).T.astype(np.float32) @ rows).astype(float) / scale


def _take(rows: Rows, weights: Weights, numbers: Any) -> tuple[np.ndarray, np.ndarray]:
    """The values and weights of some rows, numbered among those that count."""
    if weights is not None:
        numbers = np.flatnonzero(weights)[numbers]
    values = dense(rows, numbers)
    return values, np.ones(len(values)) if weights is None else weights[numbers]


def shape_for(sample: Sample, n_rows: int) -> tuple[int, int]:
    """About 5 sqrt(n_rows) units, with sides as the two widest spreads, but 4 to 1 at most."""
    wide, narrow = np.linalg.norm(sample.axes, axis=1)
    ratio = wide / narrow if wide < 4 * narrow else 4.0
    n_units = 5 * math.sqrt(n_rows)
    height = 2 * max(1, round(math.sqrt(n_units / ratio) / 2))  # even, as a hexagonal torus needs
    return height, max(2, round(n_units / height))


def first_codebook(init: str, sample: Sample, grid: Grid, keys: Keys) -> np.ndarray:
    n_rows, n_features = sample.values.shape
    if init == "sample":
        few = int(np.count_nonzero(sample.weights)) < grid.n_units
        chosen = keys.generator.choice(n_rows, grid.n_units, few, sample.weights)
        return np.array(sample.values[chosen], float, order="C")
    if init == "random":
        low, high = sample.values.min(axis=0), sample.values.max(axis=0)
        return keys.generator.uniform(low, high, (grid.n_units, n_features))
    with single_thread_blas():
        return _places(grid) @ np.concatenate([sample.axes, sample.mean[None]])


@lru_cache(4)
def _places(grid: Grid) -> np.ndarray:
    """Each unit along the two axes, and 1 for the mean. The longer side follows the first."""
    places = grid.positions
    places -= places.mean(axis=0)
    spreads = np.sqrt((places**2).mean(axis=0))
    places *= PCA_SPREAD / np.where(spreads > 1e-9, spreads, np.inf)
    places = places[:, ::-1] if spreads[1] > spreads[0] else places
    return np.column_stack([places, np.ones(grid.n_units)])
