"""The self-organising map: its settings and its training."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from fastrbm._core.cluster import is_dask
from fastrbm._core.epochs import DECAYS
from fastrbm._core.model import Model
from fastrbm._core.parameters import (
    DivergenceError,
    check_choice,
    check_int,
    check_real,
    check_shaped,
)
from fastrbm._core.rows import Rows, first_cell
from fastrbm._core.seeds import Keys, Seed
from fastrbm._core.slices import progress
from fastrbm._native.online import NEIGHBORHOODS
from fastrbm._native.runtime import shuffle
from fastrbm._native.sketch import METRICS
from fastrbm.som._data import LARGEST, Data, Weights, check_size, largest_size
from fastrbm.som._grid import Grid
from fastrbm.som._map import TrainedMap
from fastrbm.som._search import find_winners, unit_sums
from fastrbm.som._start import STARTS, Sample, first_codebook, sample_size, shape_for
from fastrbm.som._training import OnlineRun, Plan, Schedule, batch_update


class SOM(TrainedMap, Model):
    """Kohonen's self-organising map: a grid of units that folds itself onto the data.

    Rows may be dense or sparse, and may hold NaN for missing values. Features count by their
    spread, so scale those that come in different units. Batch training also takes a Dask array.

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

    ROW_METHODS = (*Model.ROW_METHODS, "grid_coordinates", "impute")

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
        som._begin(grid, _given_codebook("codebook", codebook, grid, None), Keys(som.random_state))
        som.n_features_in_, som.n_iter_ = som.cluster_centers_.shape[1], n_epochs
        return som

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new map for `n_iter` epochs. `y` is ignored."""
        self._fit(X, sample_weight)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Train a new map, and return the winner of each row."""
        rows = self._fit(X, sample_weight).rows
        if rows is None:
            return self.predict(X)
        return find_winners(rows, self._unread_codebook(), self.metric)

    def _fit(self, X: Any, sample_weight: Any) -> Data:
        online = check_choice("algorithm", self.algorithm, ("batch", "online")) == "online"
        if online:
            _refuse_dask(X)
        data, plan = self._start(X, sample_weight)
        if online:
            self._train_online(data, plan, plan.n_epochs)
            return data
        with progress(plan.n_epochs * data.n_rows, "SOM", "row", self.verbose) as advance:
            for epoch in range(plan.n_epochs):
                self._is_settled = True
                if data.rows is None:
                    sums = data.total(unit_sums, self.cluster_centers_, plan.metric)
                    advance(data.n_rows)
                else:
                    sums = data.total(unit_sums, self.cluster_centers_, plan.metric, advance)
                self.cluster_centers_ = batch_update(self.cluster_centers_, sums, plan, epoch)
                self.n_iter_ += 1
        return data

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Show the map each row once, by the online rule, whatever `algorithm` is.

        A call counts as one epoch of the schedules, so set `n_iter` to the number of calls that you
        plan. After that many, or after `fit`, the rate and the radius stay at their ends.
        """
        _refuse_dask(X)
        if hasattr(self, "cluster_centers_"):
            codebook, plan = self._codebook(), self._plan(self.grid_)
            data = Data(self, X, sample_weight)
            _refuse_stray_values(data, data.total(_survey)[1], codebook)
            if self._is_settled:
                plan = plan._replace(rate=plan.rate.at_end())
            self.cluster_centers_ = codebook
            self.__dict__.pop("unit_labels_", None)
        else:
            data, plan = self._start(X, sample_weight)
        return self._train_online(data, plan, 1)

    def _start(self, X: Any, sample_weight: Any) -> tuple[Data, Plan]:
        """Check the data and the settings, and lay out the first codebook."""
        draft = SOM()  # takes the width and the names, so that a refusal leaves a trained map whole
        data = Data(draft, X, sample_weight, reset=True)
        keys = Keys(self.random_state)
        init = check_choice("init", self.init, STARTS) if isinstance(self.init, str) else None
        counts, sizes = map(list, zip(*data.each(_survey), strict=True))
        size = sample_size(data.n_columns)
        sample = Sample(data, counts, size, 0 if init == "pca" else keys.generator)
        _refuse_stray_values(data, max(sizes), sample.values)
        shape: Any = self.shape
        if isinstance(shape, str) and shape == "auto":
            shape = shape_for(sample, sum(counts))
        plan = self._plan(Grid(shape, self.topology, self.toroidal))
        if init == "sample" and plan.grid.n_units > size:
            sample = Sample(data, counts, plan.grid.n_units, keys.generator)
        if init:
            codebook = first_codebook(init, sample, plan.grid, keys)
        else:
            codebook = _given_codebook("init", self.init, plan.grid, data.n_columns)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(
            {name: value for name, value in vars(draft).items() if name[-1] == "_"}
        )
        self._begin(plan.grid, codebook, keys)
        return data, plan

    def _begin(self, grid: Grid, codebook: np.ndarray, keys: Keys) -> None:
        self.__dict__.pop("unit_labels_", None)
        self.grid_, self.cluster_centers_, self.n_iter_ = grid, codebook, 0
        self._is_settled = False  # by the batch rule, whose work a high rate would undo
        self._shuffle_key = keys.draw()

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
        start, end = getattr(self, name), getattr(self, f"final_{name}")
        start = start if start is None else check_real(name, start, high=1e9)
        end = end if end is None else check_real(f"final_{name}", end, high=1e9)
        if start is None:
            start = max(usual_start, usual_end if end is None else end)
        if end is None:
            end = min(usual_end, start)
        if start == end:
            return Schedule("constant", start, end)
        if kind == "exponential" and 0 in (start, end):
            raise ValueError(f'An exponential decay cannot touch 0: use {name}_decay="linear".')
        return Schedule(kind, start, end)

    def _train_online(self, data: Data, plan: Plan, n_epochs: int) -> Self:
        run = data.total(OnlineRun, self.cluster_centers_, plan)
        order = np.arange(data.n_rows) if data.weights is None else np.flatnonzero(data.weights)
        # Short epochs share a call into C.
        together = max(1, min(n_epochs, 2**24 // (len(order) * (run.size + 1000))))
        orders = order[None] if together == 1 else np.tile(order, (together, 1))
        try:
            with progress(n_epochs * len(order), "SOM", "row", self.verbose) as advance:
                for done in range(0, n_epochs, together):
                    orders = orders[: n_epochs - done]
                    shuffle(orders, self._shuffle_key, self.n_iter_)
                    run.run_epochs(orders, self.n_iter_, advance)
                    self.n_iter_ += len(orders)
        finally:  # Ctrl-C keeps the steps taken
            self.cluster_centers_ = run.codebook()
        return self

    @property
    def _n_features_out(self) -> int:
        return self.grid_.n_units

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _given_codebook(name: str, value: Any, grid: Grid, n_features: int | None) -> np.ndarray:
    codebook = np.array(value, float)
    if codebook.ndim == 3 and codebook.shape[:2] == grid.shape:
        codebook = codebook.reshape(grid.n_units, -1)
    codebook = check_shaped(name, codebook, (grid.n_units, n_features))
    sizes = abs(codebook).max(axis=1)
    check_size(name, float(sizes.max()), lambda: f"unit {sizes.argmax()}")
    return codebook


def _refuse_dask(X: Any) -> None:
    if is_dask(X):
        raise ValueError(
            'The online rule sees one row at a time, so workers cannot share it: use "batch" '
            "training, or pass each block, computed, to partial_fit."
        )


def _survey(rows: Rows, weights: Weights) -> tuple[int, float]:
    """How many rows count, and the size of the largest value."""
    return rows.n_rows if weights is None else int(np.count_nonzero(weights)), largest_size(rows)


def _refuse_stray_values(data: Data, largest: float, usual: np.ndarray) -> None:
    """Refuse a fill value such as 1e20, which would drag every unit away from the other rows."""
    if 0 < largest < 1 / LARGEST:
        raise ValueError(f"All values of X are below {1 / LARGEST:g}: scale it.")
    if largest >= 1e15 and usual.any():
        sizes = np.ma.masked_equal(abs(usual.astype(float)), 0)
        data.each(_refuse_beyond, 1e12 * np.ma.median(np.ma.median(sizes, axis=0)))


def _refuse_beyond(rows: Rows, _: Weights, limit: float) -> None:
    if largest_size(rows) > limit:
        raise ValueError(
            f"X has a value over 1e12 times the usual size at "
            f"{first_cell(rows, lambda x: abs(x) > limit)}. If it stands for a missing value, use "
            "NaN; if not, scale the features."
        )
