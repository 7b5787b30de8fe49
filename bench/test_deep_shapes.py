"""The deep models on shapes that nothing was tuned to."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench import deep_races
from fastrbm import DBM, DeepAutoencoder


class Case(NamedTuple):
    n_rows: int
    sizes: tuple[int, int, int]
    density: float
    kind: str
    batch_size: int

    def __str__(self):
        data = f"{self.n_rows:,} rows, {100 * self.density:g}% {self.kind}"
        return f"{data}, {'-'.join(map(str, self.sizes))}, batch {self.batch_size}"


CASES = [
    Case(100, (7, 5, 3), 0.5, "float64", 1),
    Case(100, (301, 129, 33), 0.2, "float32", 10),
    Case(2000, (37, 67, 17), 0.5, "DataFrame", 32),
    Case(1_000_000, (7, 11, 3), 0.3, "uint8", 2000),
    Case(5000, (301, 203, 131), 1.0, "float32", 250),
    Case(1000, (20_000, 131, 33), 0.001, "CSR", 100),
    Case(4000, (1001, 257, 65), 0.03, "CSR", 50),
]


@cache
def rows(case):
    """Noisy copies of 12 prototypes; at full density, grey ones."""
    rng, shape = np.random.default_rng(0), (case.n_rows, case.sizes[0])
    X = rng.random((12, shape[1]), np.float32)[rng.integers(12, size=case.n_rows)]
    if case.density < 1:
        X = (case.density / 0.8 > X) & (rng.random(shape, np.float32) < 0.8)
    else:
        X = 0.8 * X + 0.2 * rng.random(shape, np.float32)
    containers = {"CSR": sparse.csr_array, "DataFrame": pd.DataFrame}
    return containers[case.kind](X, dtype="f4") if case.kind in containers else X.astype(case.kind)


@cache
def trained(kind, case):
    epochs = {"n_iter" if kind is DBM else "max_iter": 1, "pretrain_iter": 2}
    model = kind(case.sizes[1:], batch_size=case.batch_size, random_state=0, **epochs)
    return model.fit(rows(case)[:20_000])


@pytest.mark.parametrize(("method", "who"), deep_races.AUTOENCODER)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_autoencoder(race, case, method, who):
    deep_races.race_autoencoder(race, case, trained(DeepAutoencoder, case), rows(case), method, who)


@pytest.mark.parametrize(("method", "who"), deep_races.DBM)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_dbm(race, case, method, who):
    deep_races.race_dbm(race, case, trained(DBM, case), rows(case), method, who)


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_dbm_sample(race, case, who):
    """Plain Gibbs chains. By default fastrbm tempers them, which no peer does."""
    model = trained(DBM, case)
    sample = partial(model.sample, n_temperatures=1)
    if who == "PyTorch":
        sample = deep_races.peers.TorchDBM(model).sample
    row = f"DBM.sample, 100 x 50 steps: {case}"
    deep_races.timed(race, row, who, lambda: sample(100, n_steps=50))
