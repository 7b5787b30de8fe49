from functools import partial

import numpy as np

from fastrbm import DBM, DeepAutoencoder
from tests.contract.cases import FunctionCase, ModelCase, clusters


def dbm(seed):
    return DBM((12, 140), pretrain_iter=1, n_iter=1, random_state=seed).fit(clusters()[0])


DBM_CASE = {
    "output": lambda model, X: np.column_stack([model.transform(X), model.free_energy(X)]),
    "loss": lambda model, X, y: -model.log_likelihood(X).value,
    "slack": 1.0,
    "endless": {"n_iter": 10**9},
    "real_valued": False,
}
SHORT = {"pretrain_iter": 1, "n_iter": 1}

CASES = [
    ModelCase(
        DBM,
        {"hidden_layer_sizes": (10, 8), "n_iter": 10},
        large={"hidden_layer_sizes": (260, 140, 70), **SHORT},
        **DBM_CASE,
    ),
    FunctionCase(
        "DBM.log_likelihood",
        lambda seed: dbm(seed).log_likelihood(clusters()[0]).value,
        lambda: partial(dbm(0).log_likelihood, clusters()[0], n_draws=10**9),
    ),
    ModelCase(
        DeepAutoencoder,
        {"hidden_layer_sizes": (16, 3), "max_iter": 10},
        output=lambda model, X: model.inverse_transform(model.transform(X)),
        loss=lambda model, X, y: -model.score(X),
        slack=0.4,
        endless={"max_iter": 10**9},
        large={"hidden_layer_sizes": (260, 140, 20), "pretrain_iter": 1, "max_iter": 1},
    ),
]
