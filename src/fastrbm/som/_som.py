"""The self-organising map: its settings and its training."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from fastrbm._core.epochs import DECAYS
from fastrbm._core.parameters import (
    DivergenceError,
    check_choice,
    check_int,
    check_real,
    check_shaped,
)
from fastrbm._core.rows import Rows, check_row_weights, first_cell
from fastrbm._core.saveable import Model
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._core.slices import Advance, progress
from fastrbm._native.winner import METRICS, NEIGHBORHOODS
from fastrbm.som._grid import Grid
from fastrbm.som._map import LARGEST, TrainedMap, check_size
from fastrbm.som._search import unit_sums
from fastrbm.som._start import STARTS, Sample, first_codebook, shape_for
from fastrbm.som._training import OnlineRun, Plan, Schedule, batch_update


class SOM(TrainedMap, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model):
    """Kohonen's self-organising map: a grid of units that folds itself onto the data.

    Rows may be dense or sparse, and may hold NaN for missing values. Features count by their
    spread, so scale those that come in different units.

    Parameters
    ----------
    shape : (int, int) or "auto", default=(10, 10)
        Rows and columns of the grid. "auto" takes about 5 sqrt(n_samples) units, with sides in
        proportion to the two widest spreads of the data.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
    toroidal : bool, default=False
        Whether opposite edges of the grid are joined.
    algorithm : {"batch", "online"}, default="batch"
        "batch" moves each unit to a weighted mean of the rows once an epoch. "online" pulls the
        units toward one row at a time, in a shuffled order.
    n_iter : int, default=20
        Epochs. The schedules run from start to end over this many.
    init : {"pca", "sample", "random"} or array of shape (n_units, n_features), default="pca"
        A flat grid on the two principal axes; rows of the data; or uniform within its range.
    metric : {"euclidean", "cosine", "manhattan"}, default="euclidean"
        The distance that picks the winner.
    neighborhood : {"gaussian", "round", "square", "diamond"}, default="gaussian"
        How a winner moves the units around it: by exp(-d^2 / (2 radius^2)), or equally within
        `radius` in the Euclidean, maximum or Manhattan norm.
    radius, final_radius : float, optional
        In grid steps. By default, from a third of the grid's longer side to 0.66 for the
        Gaussian, and from half of it to 1 for the others.
    radius_decay : {"exponential", "linear", "constant"}, default="exponential"
    learning_rate, final_learning_rate : float, default=0.5, 0.01
        The share of the way to a row that its winner moves, in online training and `partial_fit`.
        The default end is never above the start.
    learning_rate_decay : {"linear", "exponential", "constant"}, default="linear"
    random_state : int, Generator, RandomState or None, default=None
        Batch training from the PCA start needs none: it gives the same map each time.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_units, n_features)
        The codebook, row by row of the grid.
    grid_ : Grid
        The shape, the positions and the neighbours of the units.
    n_iter_ : int
        Epochs done.
    unit_labels_ : ndarray of shape (n_units,)
        Set by `label_units`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).random((2000, 2))
    >>> som = SOM((8, 8)).fit(X)
    >>> som.predict(X).shape, som.u_matrix().shape
    ((2000,), (8, 8))
    >>> som.quantization_error(X) < 0.06, som.topographic_error(X) < 0.01
    (True, True)
    """

    def __init__(
        self,
        shape: tuple[int, int] | str = (10, 10),
        *,
        topology: str = "rectangular",
        toroidal: bool = False,
        algorithm: str = "batch",
        n_iter: int = 20,
        init: Any = "pca",
        metric: str = "euclidean",
        neighborhood: str = "gaussian",
        radius: float | None = None,
        final_radius: float | None = None,
        radius_decay: str = "exponential",
        learning_rate: float = 0.5,
        final_learning_rate: float | None = None,
        learning_rate_decay: str = "linear",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.toroidal = toroidal
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.init = init
        self.metric = metric
        self.neighborhood = neighborhood
        self.radius = radius
        self.final_radius = final_radius
        self.radius_decay = radius_decay
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.learning_rate_decay = learning_rate_decay
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_codebook(cls, codebook: Any, shape: tuple[int, int], **params: Any) -> Self:
        """A trained map with the given units, on which `partial_fit` goes on at the final rate.

        Parameters
        ----------
        codebook : array of shape (n_units, n_features) or (rows, columns, n_features)
        shape : (int, int)
        **params
            Other parameters of `SOM`, such as `topology` and `metric`.
        """
        som = cls(shape, **params)
        grid = Grid(shape, som.topology, som.toroidal)
        n_epochs = som._plan(grid).n_epochs
        som._begin(grid, _given_codebook("codebook", codebook, grid, None), som.random_state)
        som.n_features_in_, som.n_iter_ = som.cluster_centers_.shape[1], n_epochs
        return som

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new map for `n_iter` epochs. `y` is ignored."""
        online = check_choice("algorithm", self.algorithm, ("batch", "online")) == "online"
        rows, weights, plan = self._start(X, sample_weight)
        with progress(plan.n_epochs * rows.n_rows, "SOM", "row", self.verbose) as advance:
            if online:
                self._train_online(rows, weights, plan, plan.n_epochs, advance)
                return self
            for epoch in range(plan.n_epochs):
                self._is_settled = True
                sums = unit_sums(rows, weights, self.cluster_centers_, plan.metric, advance)
                batch_update(self.cluster_centers_, sums, plan, epoch)
                self.n_iter_ += 1
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Show the map each row once, by the online rule, whatever `algorithm` is.

        A call counts as one epoch of the schedules, so set `n_iter` to the number of calls that you
        plan. After that many, or after `fit`, the rate and the radius stay at their ends.
        """
        if hasattr(self, "cluster_centers_"):
            codebook, plan = self._codebook().copy(), self._plan(self.grid_)
            rows = self._rows(X)
            weights = _relative_weights(sample_weight, rows)
            _refuse_stray_values(rows, codebook)
            if self._is_settled:
                plan = replace(plan, rate=plan.rate.at_end())
            self.cluster_centers_ = codebook
            self.__dict__.pop("unit_labels_", None)
        else:
            rows, weights, plan = self._start(X, sample_weight)
        with progress(rows.n_rows, "SOM", "row", self.verbose) as advance:
            self._train_online(rows, weights, plan, 1, advance)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Train a new map, and return the winner of each row."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def _start(self, X: Any, sample_weight: Any) -> tuple[Rows, np.ndarray | None, Plan]:
        """Check the data and the settings, and lay out the first codebook."""
        draft = SOM()  # takes the width and the names, so that a refusal leaves a trained map whole
        rows = draft._rows(X, reset=True)
        weights = _relative_weights(sample_weight, rows)
        generator = as_generator(self.random_state)
        init = check_choice("init", self.init, STARTS) if isinstance(self.init, str) else None
        sample = Sample.of(rows, weights, np.random.default_rng(0) if init == "pca" else generator)
        _refuse_stray_values(rows, sample.values)
        shape: Any = self.shape
        if isinstance(shape, str) and shape == "auto":
            n_counted = rows.n_rows if weights is None else int(np.count_nonzero(weights))
            shape = shape_for(sample, n_counted)
        plan = self._plan(Grid(shape, self.topology, self.toroidal))
        if init:
            codebook = first_codebook(init, sample, plan.grid, generator)
        else:
            codebook = _given_codebook("init", self.init, plan.grid, rows.n_columns)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(
            {name: value for name, value in vars(draft).items() if name[-1] == "_"}
        )
        self._begin(plan.grid, codebook, generator)
        return rows, weights, plan

    def _begin(self, grid: Grid, codebook: np.ndarray, seed: Seed) -> None:
        self.__dict__.pop("unit_labels_", None)
        self.grid_, self.cluster_centers_, self.n_iter_ = grid, codebook, 0
        self._is_settled = False  # by the batch rule, whose work a high rate would undo
        self._shuffle_key = draw_key(as_generator(seed))

    def _plan(self, grid: Grid) -> Plan:
        check_choice("metric", self.metric, METRICS)
        gaussian = check_choice("neighborhood", self.neighborhood, NEIGHBORHOODS) == "gaussian"
        side = max(grid.shape)
        radius = self._schedule("radius", *((side / 3, 0.66) if gaussian else (side / 2, 1.0)))
        check_real("learning_rate", self.learning_rate, ends="(]")
        rate = self._schedule("learning_rate", self.learning_rate, 0.01)
        if max(rate.start, rate.end) > 1:
            raise DivergenceError(
                "Training would diverge: learning_rate and final_learning_rate must be at most 1, "
                f"not {max(rate.start, rate.end):g}."
            )
        n_epochs = check_int("n_iter", self.n_iter, low=0)
        return Plan(grid, self.metric, self.neighborhood, n_epochs, radius, rate)

    def _schedule(self, name: str, usual_start: float, usual_end: float) -> Schedule:
        """The parameters NAME, final_NAME and NAME_decay. A default never makes a schedule rise."""
        kind = check_choice(f"{name}_decay", getattr(self, f"{name}_decay"), DECAYS)
        start, end = (
            None if getattr(self, key) is None else check_real(key, getattr(self, key), high=1e9)
            for key in (name, f"final_{name}")
        )
        if start is None:
            start = max(usual_start, usual_end if end is None else end)
        if end is None:
            end = min(usual_end, start)
        if start == end:
            return Schedule("constant", start, end)
        if kind == "exponential" and 0 in (start, end):
            raise ValueError(f'An exponential decay cannot touch 0: use {name}_decay="linear".')
        return Schedule(kind, start, end)

    def _train_online(
        self, rows: Rows, weights: np.ndarray | None, plan: Plan, n_epochs: int, advance: Advance
    ) -> None:
        run = OnlineRun(self.cluster_centers_, rows, weights, plan)
        order = np.arange(rows.n_rows) if weights is None else np.flatnonzero(weights)
        generator = np.random.default_rng([self._shuffle_key, self.n_iter_])
        try:
            for _ in range(n_epochs):
                generator.shuffle(order)
                run.run_epoch(order, self.n_iter_, advance)
                advance(rows.n_rows - len(order))
                self.n_iter_ += 1
        finally:  # Ctrl-C keeps the steps taken
            run.write_back()

    @property
    def _n_features_out(self) -> int:
        return self.grid_.n_units

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _given_codebook(name: str, value: Any, grid: Grid, n_features: int | None) -> np.ndarray:
    codebook = np.array(value, float)
    if codebook.ndim == 3 and codebook.shape[:2] == grid.shape:
        codebook = codebook.reshape(grid.n_units, -1)
    codebook = check_shaped(name, codebook, (grid.n_units, n_features))
    sizes = abs(codebook).max(axis=1)
    check_size(name, sizes.max(), lambda: f"unit {sizes.argmax()}")
    return codebook


def _relative_weights(sample_weight: Any, rows: Rows) -> np.ndarray | None:
    """Row weights with a mean of 1 over the rows that count."""
    weights = check_row_weights(sample_weight, rows.n_rows)
    if weights is not None:
        weights = weights / weights.max()
        weights *= np.count_nonzero(weights) / weights.sum()
    return weights


def _refuse_stray_values(rows: Rows, usual: np.ndarray) -> None:
    """Refuse a fill value such as 1e20, which would drag every unit away from the other rows."""
    largest = max(rows.high, -rows.low)
    if 0 < largest < 1 / LARGEST:
        raise ValueError(f"All values of X are below {1 / LARGEST:g}: scale it.")
    if largest < 1e15 or not usual.any():
        return
    sizes = np.ma.masked_equal(abs(usual), 0)
    limit = 1e12 * np.ma.median(np.ma.median(sizes, axis=0))
    if largest > limit:
        raise ValueError(
            f"X has a value over 1e12 times the usual size at "
            f"{first_cell(rows, lambda x: abs(x) > limit)}. If it stands for a missing value, use "
            "NaN; if not, scale the features."
        )
