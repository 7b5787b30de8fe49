import warnings
from dataclasses import astuple
from functools import partial

import numpy as np

from fastrbm import DBN, RBM, DBNClassifier, DBNRegressor, MixingWarning
from tests.contract.cases import FunctionCase, ModelCase, clusters


def rbm(seed):
    return RBM(140, n_iter=1, random_state=seed).fit(clusters()[0])


def quietly(method, *args, **options):
    """The sampling here is too short to mix."""
    with warnings.catch_warnings(action="ignore", category=MixingWarning):
        return method(*args, **options)


GAPPED = np.where(clusters(seed=1)[0] > clusters(seed=2)[0], np.nan, clusters()[0])
RBM_CASE = {
    "output": lambda model, X: np.column_stack([model.transform(X), model.free_energy(X)]),
    "loss": lambda model, X, y: -model.score(X),
    "slack": 1.0,
    "endless": {"n_iter": 10**9},
    "large": {"n_components": 400, "n_iter": 2},
    "real_valued": False,
}

CASES = [
    ModelCase(RBM, {"n_components": 12}, **RBM_CASE),
    ModelCase(
        RBM,
        {"n_components": 12, "method": "cd", "k": 2, "momentum": 0.5, "weight_decay": 1e-3},
        **RBM_CASE,
        label="RBM-cd",
    ),
    ModelCase(
        RBM,
        {"n_components": 12, "visible": "categorical", "hidden": "relu", "optimizer": "adam"},
        **RBM_CASE,
        exempt={
            "test_a_value_that_is_not_finite_is_named_with_its_place": "any symbol is a category",
            "test_one_huge_value_is_fitted_or_refused": "any symbol is a category",
        },
        label="RBM-categorical",
    ),
    ModelCase(
        RBM,
        {"n_components": 12, "visible": "gaussian", "hidden": "spin"},
        **RBM_CASE | {"real_valued": True, "slack": 3.0},
        exempt={
            "test_rows_of_weight_zero_are_as_if_absent": "continuous chains magnify the last bit "
            "of the column means; test_rbm_data.py holds this for one epoch"
        },
        label="RBM-gaussian",
    ),
    ModelCase(
        RBM,
        {"n_components": 12, "method": "pt", "n_temperatures": 3, "n_iter": 10},
        **RBM_CASE,
        label="RBM-pt",
    ),
    FunctionCase(
        "RBM.sample",
        lambda seed: quietly(rbm(seed).sample, 40, 20),
        lambda: partial(rbm(0).sample, 1, 10**9),
    ),
    FunctionCase(
        "RBM.log_partition",
        lambda seed: astuple(quietly(rbm(seed).log_partition, "ais", n_steps=10).reverse),
        lambda: partial(rbm(0).log_partition, "ais", n_steps=10**9),
    ),
    FunctionCase(
        "RBM.impute",
        lambda seed: RBM(140, n_iter=1, random_state=seed).fit(GAPPED).impute(GAPPED, 8),
        lambda: partial(rbm(0).impute, GAPPED, 10**9),
    ),
    FunctionCase(
        "RBM.gibbs",
        lambda seed: rbm(seed).gibbs(clusters(150)[0], 7),
        lambda: partial(rbm(0).gibbs, clusters()[0], 10**9),
    ),
]

DBN_SIZES = {"hidden_layer_sizes": (16, 12), "pretrain_iter": 5}
DBN_LARGE = {"hidden_layer_sizes": (260, 140), "pretrain_iter": 1}
FINE_TUNED = {"endless": {"max_iter": 10**9}, "large": {**DBN_LARGE, "max_iter": 2}}

CASES += [
    ModelCase(
        DBN,
        DBN_SIZES,
        output=lambda model, X: model.transform(X),
        loss=lambda model, X, y: np.abs(model.inverse_transform(model.transform(X)) - X).mean(),
        slack=0.05,
        endless={"pretrain_iter": 10**9},
        large=DBN_LARGE,
    ),
    ModelCase(
        DBNClassifier,
        {**DBN_SIZES, "max_iter": 10},
        output=lambda model, X: model.predict_proba(X),
        loss=lambda model, X, y: 1 - model.score(X, y),
        slack=0.05,
        **FINE_TUNED,
    ),
    ModelCase(
        DBNRegressor,
        {**DBN_SIZES, "max_iter": 10},
        output=lambda model, X: model.predict(X),
        loss=lambda model, X, y: 1 - model.score(X, y),
        slack=0.1,
        **FINE_TUNED,
    ),
]
