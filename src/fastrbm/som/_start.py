"""The size and the first codebook of a map. Both need no more than a sample of the rows."""

import itertools
import math
from functools import cached_property

import numpy as np
from scipy import linalg

from fastrbm._core.rows import Rows, dense
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.winner import scale_for
from fastrbm.som._data import Data, Weights
from fastrbm.som._grid import Grid
from fastrbm.som._search import unit_sums

STARTS = ("pca", "sample", "random")
PCA_SPREAD = 0.3  # of the rows' own: a grid that grows outward twists less than one that shrinks


def sample_size(n_features: int) -> int:
    """100 to 4,000 rows, with half a million values."""
    return min(max(2**19 // n_features, 100), 4000)


class Sample:
    """Some weighted rows, dense, with the mean of its column in place of each missing value."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        self.weights = weights / weights.sum()
        self.values = values.astype(float, copy=False)
        self.mean = np.einsum("i,ij->j", self.weights, self.values)
        self.unseen = np.isnan(self.mean)  # the columns with no value in the sample
        if self.unseen.any():
            missing = np.isnan(values)
            self.values[missing] = 0
            observed = np.einsum("i,ij->j", self.weights, ~missing)
            self.unseen = observed == 0
            self.mean = np.einsum("i,ij->j", self.weights, self.values) / (observed + self.unseen)
            np.copyto(self.values, self.mean, where=missing)

    @classmethod
    def of(cls, data: Data, counts: list[int], size: int, seed: Seed) -> "Sample":
        """`counts` has the rows that count in each block. The blocks do not sway the choice."""
        if sum(counts) <= size:
            own = [np.arange(count) for count in counts]
        else:
            numbers = np.sort(as_generator(seed).choice(sum(counts), size, False, shuffle=False))
            bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
            own = [numbers[slice(*numbers.searchsorted(ends))] - ends[0] for ends in bounds]
        parts = data.each(_take, own=own)
        sample = cls(
            *(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True)))
        )
        if sample.unseen.any():
            sums = data.total(unit_sums, np.zeros((1, data.n_columns)), "euclidean")
            if not sums.counts.all():
                raise ValueError(f"Column {sums.counts.argmin()} of X is all NaN: drop it.")
            means = (sums.totals / sums.counts)[0, sample.unseen]
            sample.values[:, sample.unseen] = sample.mean[sample.unseen] = means
        return sample

    @cached_property
    def axes(self) -> np.ndarray:
        """The two principal axes as rows, each as long as the standard deviation along it."""
        centred = self.values - self.mean
        centred *= np.sqrt(self.weights)[:, None]
        with single_thread_blas():
            widest = _narrow_axes(centred) if centred.shape[1] <= 64 else _wide_axes(centred)
        axes = np.zeros((2, centred.shape[1]))
        for axis, found in zip(axes, widest, strict=False):
            sizes = abs(found)  # the sign is free: fix it in a way that rounding does not sway
            axis[:] = found * np.sign(found[np.argmax(sizes >= 0.999 * sizes.max())])
        return axes


def _take(rows: Rows, weights: Weights, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values and weights of some rows, numbered among those that count."""
    if weights is not None:
        numbers = np.flatnonzero(weights)[numbers]
    values = dense(rows, numbers)
    return values, np.ones(len(numbers)) if weights is None else weights[numbers]


def _narrow_axes(centred: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(centred.T @ centred)
    return (directions * np.sqrt(np.maximum(variances, 0))).T[::-1]


def _wide_axes(centred: np.ndarray) -> np.ndarray:
    """By subspace iteration among the rows, in float32. Scales `centred` in place."""
    scale = scale_for(max(centred.max(), -centred.min()))
    rows = np.multiply(centred, scale, out=centred).astype(np.float32)
    frame = np.random.default_rng(0).standard_normal((len(rows), 16), np.float32)
    for _ in range(3):
        frame = linalg.qr(rows @ (frame.T @ rows).T, mode="economic", check_finite=False)[0]
    sketch = (frame.T @ rows).astype(float)
    return np.linalg.eigh(sketch @ sketch.T)[1].T[::-1][:2] @ sketch / scale


def shape_for(sample: Sample, n_rows: int) -> tuple[int, int]:
    """About 5 sqrt(n_rows) units, with sides as the two widest spreads, but 4 to 1 at most."""
    wide, narrow = np.linalg.norm(sample.axes, axis=1)
    ratio = wide / narrow if wide < 4 * narrow else 4.0
    n_units = 5 * math.sqrt(n_rows)
    height = 2 * max(1, round(math.sqrt(n_units / ratio) / 2))  # even, as a hexagonal torus needs
    return height, max(2, round(n_units / height))


def first_codebook(
    init: str, sample: Sample, grid: Grid, generator: np.random.Generator
) -> np.ndarray:
    n_rows, n_features = sample.values.shape
    if init == "sample":
        few = int(np.count_nonzero(sample.weights)) < grid.n_units
        return sample.values[generator.choice(n_rows, grid.n_units, few, sample.weights)]
    if init == "random":
        low, high = sample.values.min(axis=0), sample.values.max(axis=0)
        return generator.uniform(low, high, (grid.n_units, n_features))
    # The grid's longer side follows the widest axis.
    places = grid.positions
    places -= places.mean(axis=0)
    spreads = np.sqrt((places**2).mean(axis=0))
    places *= PCA_SPREAD / np.where(spreads > 1e-9, spreads, np.inf)
    places = places[:, ::-1] if spreads[1] > spreads[0] else places
    codebook = np.einsum("uk,kj->uj", places, sample.axes)
    codebook += sample.mean
    return codebook
