"""What a trained map can tell: where rows fall on it, how well it fits, and what it looks like."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import normalize
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d
lazy from sklearn.cluster import AgglomerativeClustering

from fastrbm._core.cluster import blockwise, is_dask
from fastrbm._core.model import Transformer
from fastrbm._core.parameters import check_choice, check_fitted, check_int, fitted_array
from fastrbm._core.rows import Rows, as_rows, check_row_weights, has_known_columns, unread_rows
from fastrbm._core.threads import n_threads
from fastrbm._native.runtime import has_layout, is_ready_for
from fastrbm._native.sketch import METRICS
from fastrbm._native.winner import NO_WINNER, UnreadValues, mean_distances
from fastrbm.som._data import Data, Weights, checked_rows
from fastrbm.som._grid import Grid
from fastrbm.som._search import all_distances, find_winners, summed_error


class TrainedMap(Transformer):
    """The methods of `SOM` that read a codebook and leave it alone."""

    metric: str
    grid_: Grid
    cluster_centers_: np.ndarray
    n_features_in_: int

    def predict(self, X: Any) -> np.ndarray:
        """The number of each row's winner: its nearest unit, and the first of equally near ones.

        A row that is all NaN, or all zeros under the cosine distance, has no winner and gets -1.
        """
        return self._on_rows(X, find_winners)

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each unit, over the features that the row has.

        It is float32 for float32, uint8 and bool arrays, and float64 otherwise.
        """
        return self._on_rows(X, all_distances, getattr(X, "dtype", None))

    def grid_coordinates(self, X: Any) -> np.ndarray:
        """(row, column) of each row's winner; (-1, -1) for none. See also `grid_.positions`."""
        winners = self.predict(X)
        coordinates = np.column_stack(np.divmod(winners, self.grid_.shape[1]))
        coordinates[winners == NO_WINNER] = NO_WINNER
        return coordinates

    def impute(self, X: Any) -> np.ndarray:
        """A dense copy of X with each NaN replaced by the value of the row's winner.

        A row with no winner is filled from the mean of the units.
        """
        codebook, rows = self._codebook(), checked_rows(self, X)
        filled = rows.data.toarray() if rows.is_sparse else rows.data
        filled = np.array(filled, np.float32 if filled.dtype == np.float32 else float)
        sources = np.vstack([codebook, codebook.mean(axis=0)])
        winners, size = find_winners(rows, codebook, self.metric), 1 + 2**20 // rows.n_columns
        for start in range(0, rows.n_rows, size):
            row, column = np.nonzero(np.isnan(filled[start : start + size]))
            filled[start + row, column] = sources[winners[start + row], column]
        return filled

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance from a row to its winner."""
        return self._mean_error(X, sample_weight, topographic=False)

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of rows whose two nearest units are not neighbours on the grid."""
        return self._mean_error(X, sample_weight, topographic=True)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the quantisation error, so that higher is better."""
        return -self.quantization_error(X, sample_weight)

    def hit_counts(self, X: Any, sample_weight: Any = None) -> np.ndarray:
        """How many rows, or how much weight, each unit wins, in the shape of the grid."""
        codebook, data = self._codebook(), Data(self, X, sample_weight)
        hits = data.total(_hits, codebook, self.metric).reshape(self.grid_.shape)
        return hits if sample_weight is None else hits / data.weight_scale

    def u_matrix(self) -> np.ndarray:
        """Each unit's mean distance to its neighbours' vectors, in the shape of the grid."""
        codebook, pairs = self._unread_codebook(), self.grid_.touching_pairs()
        threads = n_threads(len(pairs) * (codebook.shape[1] + 20))
        return mean_distances(codebook, self.metric, pairs, threads).reshape(self.grid_.shape)

    def component_planes(self) -> np.ndarray:
        """The codebook as one picture of the grid per feature: features x rows x columns."""
        return self._codebook().T.reshape(-1, *self.grid_.shape).copy()

    def cluster_units(self, clusters: Any) -> np.ndarray:
        """Group the units, and return each one's cluster. Rows follow by `result[som.predict(X)]`.

        Parameters
        ----------
        clusters : int or scikit-learn clusterer
            A number asks for Ward's method between neighbours, so that each cluster is one patch
            of the grid. A clusterer is cloned and fitted to the codebook.
        """
        vectors = normalize(self._codebook()) if self.metric == "cosine" else self._codebook()
        if hasattr(clusters, "fit_predict"):
            return clone(clusters).fit_predict(vectors)
        if check_int("clusters", clusters, high=len(vectors)) == 1:
            return np.zeros(len(vectors), np.int64)
        pairs = self.grid_.neighbors()
        touching = sparse.csr_array((np.ones(len(pairs)), pairs.T.astype(np.int32)))
        return AgglomerativeClustering(clusters, connectivity=touching).fit_predict(vectors)

    def label_units(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Give each unit the commonest label among the rows it wins, for `classify`.

        A unit that wins no row takes the label of the nearest that does. The labels are kept in
        `unit_labels_`, until more training makes them stale. Returns the estimator.
        """
        winners, y = self.predict(X), column_or_1d(y)
        check_classification_targets(y)
        if len(y) != len(winners):
            raise ValueError(f"X has {len(winners)} rows, but y has {len(y)} labels.")
        weights = check_row_weights(1 if sample_weight is None else sample_weight, len(y))
        classes, codes = np.unique(y, return_inverse=True)
        won, codebook = winners != NO_WINNER, self._codebook()
        votes = sparse.csr_array(
            (np.asarray(weights)[won], (winners[won], codes[won])), (len(codebook), len(classes))
        )
        labels, voted = votes.argmax(axis=1), votes.sum(axis=1) > 0
        if not voted.any():
            raise ValueError("No row of X has a winner.")
        if not voted.all():
            nearest = find_winners(as_rows(codebook[~voted]), codebook[voted], self.metric)
            labels[~voted] = labels[voted][nearest]
        self.unit_labels_ = classes[labels]
        return self

    @blockwise
    def classify(self, X: Any) -> np.ndarray:
        """The label that `label_units` gave to each row's winner."""
        if not hasattr(self, "unit_labels_"):
            raise NotFittedError("The units have no labels: call label_units(X, y) first.")
        winners = self.predict(X)
        if winners.min() == NO_WINNER:
            raise ValueError(f"Row {winners.argmin()} of X is blank, so it has no winner.")
        return np.asarray(self.unit_labels_).reshape(self.grid_.n_units)[winners]

    def _codebook(self) -> np.ndarray:
        check_fitted(self, "cluster_centers_")
        check_choice("metric", self.metric, METRICS)
        return fitted_array(self, "cluster_centers_", (self.grid_.n_units, self.n_features_in_))

    def _unread_codebook(self) -> np.ndarray:
        """`_codebook` for a kernel that checks the values as it reads them."""
        codebook: Any = getattr(self, "cluster_centers_", None)
        if (
            codebook is not None
            and has_layout(codebook, (self.grid_.n_units, self.n_features_in_), np.float64)
            and self.metric in METRICS
        ):
            return codebook
        return self._codebook()

    def _on_rows(self, X: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(rows, codebook, metric, ...)`, which checks the values of the codebook as it
        reads them and, if it can, those of the rows."""
        codebook, metric = self._unread_codebook(), self.metric
        if metric == "euclidean" and (rows := self._unread_rows(X)):
            try:
                return function(rows, codebook, metric, *arguments)
            except UnreadValues:
                pass
        return function(checked_rows(self, X), codebook, metric, *arguments)

    def _unread_rows(self, X: Any) -> Rows | None:
        """Dense rows that surely have the map's columns."""
        if is_ready_for(self, X):
            return Rows(X, n_threads)
        if not ((type(X) is np.ndarray or hasattr(X, "iat")) and has_known_columns(self, X)):
            return None
        rows = unread_rows(X)
        return None if rows.is_sparse else rows  # as a frame of sparse columns becomes

    def _mean_error(self, X: Any, sample_weight: Any, topographic: bool) -> float:
        grid = getattr(self, "grid_", None) if topographic else None
        if sample_weight is None and not is_dask(X):
            error, weight = self._on_rows(X, summed_error, grid)
        else:
            codebook, data = self._codebook(), Data(self, X, sample_weight)
            error, weight = data.total(_weighted_error, codebook, self.metric, grid).tolist()
        if not weight:
            raise ValueError("No row of X has a winner.")
        return error / weight


def _weighted_error(
    rows: Rows, weights: Weights, codebook: np.ndarray, metric: str, grid: Grid | None
) -> np.ndarray:
    return np.array(summed_error(rows, codebook, metric, grid, weights))


def _hits(rows: Rows, weights: Weights, codebook: np.ndarray, metric: str) -> np.ndarray:
    winners = find_winners(rows, codebook, metric)
    winners -= NO_WINNER
    return np.bincount(winners, weights, len(codebook) + 1)[1:]
