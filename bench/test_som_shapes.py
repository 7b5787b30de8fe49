"""Every method of a map on shapes that nothing was tuned to, beside the peers that offer it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastrbm import SOM

EPOCHS = 5


class Case(NamedTuple):
    n_rows: int
    n_features: int
    shape: tuple[int, int]
    kind: str = "float32"  # a type, a container or a density
    data: str = "clusters"
    metric: str = "euclidean"

    def __str__(self):
        notes = [self.kind, *({self.data, self.metric} - {"clusters", "euclidean"})]
        grid = "x".join(map(str, self.shape))
        return f"{self.n_rows:,} x {self.n_features:,} {' '.join(notes)}, {grid} units"


CASES = [
    Case(100, 7, (5, 5), "float64"),
    Case(2000, 13, (11, 7), "DataFrame"),
    Case(1_000_000, 7, (9, 9)),
    Case(100_000, 37, (10, 10), "float64"),
    Case(20_000, 3, (45, 45), "uint8"),
    Case(20_000, 61, (17, 13), metric="cosine"),
    Case(10_000, 29, (17, 13), metric="manhattan"),
    Case(10_000, 301, (23, 19), data="noise"),
    Case(10_000, 1001, (3, 4), "uint8"),
    Case(100, 20_000, (7, 5), "float64"),
    Case(1000, 20_000, (11, 9)),
    Case(2000, 20_000, (11, 9), "0.1% CSR"),
    Case(10_000, 1001, (15, 13), "2% CSR"),
    Case(10_000, 301, (15, 13), "30% CSR"),
]
BATCHES = [Case(n_rows, 50, (15, 13)) for n_rows in (1, 10, 200, 2000)]


@cache
def problem(case):
    """The rows as a user gives them, and a trained map."""
    rng, n_rows = np.random.default_rng(0), max(case.n_rows, 2000 * (case in BATCHES))
    X = rng.standard_normal((n_rows, case.n_features), np.float32)
    labels = rng.integers(12, size=n_rows)
    if case.data == "clusters":
        X += 2 * rng.standard_normal((12, case.n_features), np.float32)[labels]
    if case.kind.endswith("CSR"):
        X = sparse.csr_array(X * (np.quantile(X[:50], 1 - float(case.kind[:-5]) / 100) < X))
    elif case.kind == "uint8":
        X = (128 + 16 * X).clip(0, 255).astype(np.uint8)
    elif case.kind != "float32":
        X = X.astype(float) if case.kind == "float64" else pd.DataFrame(X, dtype=float)
    som = SOM(case.shape, n_iter=EPOCHS, metric=case.metric).fit(X)
    return X[: case.n_rows], som


def dense(X):
    """What a peer without sparse input or frames is given; the conversion is on its clock."""
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


class NumPyMap:
    """The Euclidean methods as chunked float32 products, dense or sparse."""

    def __init__(self, codebook, shape):
        self.codebook, self.shape = codebook.astype(np.float32), shape

    def scores(self, X):
        X = X if sparse.issparse(X) else np.asarray(X)
        doubled = -2 * self.codebook.T
        doubled = np.ascontiguousarray(doubled) if sparse.issparse(X) else doubled
        lengths = np.einsum("ij,ij->i", self.codebook, self.codebook)
        for start in range(0, X.shape[0], 2048):
            rows = X[start : start + 2048].astype(np.float32, copy=False)
            block = rows @ doubled
            block += lengths
            yield slice(start, start + 2048), rows, block

    @staticmethod
    def squares(rows):
        return (rows * rows).sum(1) if sparse.issparse(rows) else np.einsum("ij,ij->i", rows, rows)

    def predict(self, X):
        return np.concatenate([block.argmin(axis=1) for *_, block in self.scores(X)])

    def transform(self, X):
        distances = np.empty((X.shape[0], len(self.codebook)), np.float32)
        for part, rows, block in self.scores(X):
            block += self.squares(rows)[:, None]
            np.sqrt(np.maximum(block, 0, out=block), out=distances[part])
        return distances

    def quantization_error(self, X):
        least = [block.min(axis=1) + self.squares(rows) for _, rows, block in self.scores(X)]
        return np.sqrt(np.maximum(np.concatenate(least), 0)).mean()


def timed(race, row, who, run):
    race(row, who, run, warm_up=run, settle=0.12)


@pytest.mark.parametrize("who", ["fastrbm", "fastersom"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_batch(race, case, who):
    X, _ = problem(case)
    if who == "fastrbm":
        fit = SOM(case.shape, n_iter=EPOCHS, metric=case.metric).fit_predict
    else:
        som = pytest.importorskip("fastersom").SOM(*case.shape, EPOCHS, metric=case.metric)

        def fit(X):
            return som.fit(dense(X))

    timed(race, f"fit, batch: {case}", who, lambda: fit(X))


@pytest.mark.parametrize("who", ["fastrbm", "numbasom"])
@pytest.mark.parametrize("case", [case for case in CASES if case.metric == "euclidean"], ids=str)
def test_online(race, case, who):
    X, trained = problem(case)
    n_steps = min(3 * 10**8 // trained.cluster_centers_.size, 20 * case.n_rows, 200_000)
    X = X[:n_steps]
    n_iter = n_steps // X.shape[0]
    if who == "fastrbm":
        fit = SOM(case.shape, algorithm="online", n_iter=n_iter, random_state=0).fit
    else:
        som = pytest.importorskip("numbasom").SOM(case.shape)

        def fit(X):
            return som.train(dense(X), n_iter * X.shape[0])

    timed(race, f"fit, online, {n_iter * X.shape[0]:,} steps: {case}", who, lambda: fit(X))


@pytest.mark.parametrize("who", ["fastrbm", "MiniSom"])
@pytest.mark.parametrize("case", BATCHES, ids=str)
def test_partial_fit(race, case, who):
    X, trained = problem(case)
    if who == "fastrbm":
        som = SOM.from_codebook(trained.cluster_centers_, case.shape)
        timed(race, f"partial_fit: {case}", who, lambda: som.partial_fit(X))
    else:
        som = pytest.importorskip("minisom").MiniSom(*case.shape, case.n_features)
        timed(race, f"partial_fit: {case}", who, lambda: som.train(X, len(X)))


def peer_of(som):
    fastersom = pytest.importorskip("fastersom")
    return fastersom.SOM.from_weights(som.cluster_centers_, *som.shape, metric=som.metric)


ROW_METHODS = [
    (case, method, who)
    for method in ("predict", "transform", "quantization_error", "topographic_error")
    for case in CASES + BATCHES
    for who in ("fastrbm", "fastersom", "NumPy")
    if who != "NumPy" or (case.metric == "euclidean" and hasattr(NumPyMap, method))
]


@pytest.mark.parametrize(("case", "method", "who"), ROW_METHODS, ids=str)
def test_rows(race, case, method, who):
    X, som = problem(case)
    if who == "fastersom":
        run = getattr(peer_of(som), method)
        timed(race, f"{method}: {case}", who, lambda: run(dense(X)))
    else:
        run = getattr(
            som if who == "fastrbm" else NumPyMap(som.cluster_centers_, som.shape), method
        )
        timed(race, f"{method}: {case}", who, lambda: run(X))


@pytest.mark.parametrize("who", ["fastrbm", "fastersom"])
@pytest.mark.parametrize("case", [CASES[i] for i in (0, 4, 7, 10)], ids=str)
def test_u_matrix(race, case, who):
    _, som = problem(case)
    run = som.u_matrix if who == "fastrbm" else peer_of(som).distance_map
    timed(race, f"u_matrix: {case}", who, run)
