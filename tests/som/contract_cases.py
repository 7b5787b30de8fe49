import numpy as np

from fastrbm import SOM
from tests.contract.cases import FunctionCase, ModelCase


def map_case(label, **params):
    return ModelCase(
        SOM,
        {"shape": (3, 4), "n_iter": 5, **params},
        output=lambda som, X: som.transform(X),
        loss=lambda som, X, y: som.quantization_error(X),
        slack=0.05,
        endless={"n_iter": 10**8, "learning_rate": 0.02},
        large={"shape": (9, 8), "n_iter": 2},
        label=label,
    )


def screened_fit(seed):
    """Wide rows for words, and enough narrow ones for groups."""
    rng = np.random.default_rng(seed)
    samples = rng.random((2100, 4)) @ rng.random((4, 100)), rng.random((20_100, 3))
    return np.concatenate([SOM((8, 9), n_iter=2).fit_predict(X) for X in samples])


def long_search():
    rng = np.random.default_rng(0)
    som = SOM.from_codebook(rng.random((90_000, 8)), (300, 300), metric="manhattan")
    X = rng.integers(2, size=(5_000_000, 8), dtype=np.uint8)
    return lambda: som.topographic_error(X)


CASES = [
    map_case("SOM batch"),
    map_case("SOM online", algorithm="online"),
    FunctionCase("SOM search", screened_fit, long_search),
]
