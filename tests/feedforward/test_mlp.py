from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import load_digits, make_moons
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from fastrbm import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def wave(n_rows, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + noise * rng.normal(size=n_rows)


@pytest.mark.parametrize("solver", ["sgd", "adam", "bfgs", "lbfgs", "lm", "evolution"])
def test_every_solver_learns_data_of_any_scale(solver):
    X, y = wave(200)
    X, y = X * [1e-6, 1e5] + [1, 1e9], 1e7 + 1e3 * y
    model = MLPRegressor(5, "tanh", solver=solver, max_iter=300, random_state=0)
    model.set_params(learning_rate_init=0.03, batch_size=20)
    assert model.fit(X, y).score(X, y) > (0.85 if solver == "evolution" else 0.98)
    assert model.solver_ == solver
    assert model.loss_curve_[-1] < model.loss_curve_[0]


@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
@pytest.mark.parametrize("activation", ["logistic", "tanh", "relu", "gaussian", "step"])
def test_every_activation_separates_two_moons(activation, loss):
    X, y = make_moons(120, noise=0.05, random_state=0)
    model = MLPClassifier(6, activation, loss=loss, n_init=4, random_state=0).fit(X, y)
    assert model.score(X, y) > (0.85 if activation == "step" else 0.97)


def test_the_solver_suits_the_problem():
    def chosen(n_rows, *args, **params):
        return MLPRegressor(*args, max_iter=1, **params).fit(*wave(n_rows)).solver_

    assert chosen(500, 8, "tanh") == "lm"
    assert chosen(500, 8) == chosen(500, 8, "tanh", alpha=0.1) == "bfgs"
    assert chosen(500, 300) == "lbfgs"
    assert chosen(5000, 300) == chosen(500, dropout=0.1) == chosen(500, batch_size=1) == "adam"
    with pytest.raises(ValueError, match="no gradient"):
        chosen(50, 3, "step", solver="adam")
    with pytest.raises(ValueError, match="up to 4,000 weights"):
        chosen(50, (100, 100), solver="lm")


def test_bayesian_regularisation_keeps_a_large_net_from_the_noise():
    (X, y), truth = wave(60, 0.3), wave(500, seed=1)
    inferred = MLPRegressor(25, "tanh", random_state=0).fit(X, y)
    free = MLPRegressor(25, "tanh", alpha=0.0, random_state=0).fit(X, y)
    assert free.score(*truth) < 0.9 < 0.96 < inferred.score(*truth)
    assert inferred.alpha_ > 1e-3


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "lm"])
def test_early_stopping_keeps_the_weights_of_the_best_iteration(solver):
    X, y = wave(80, 0.5)
    model = MLPRegressor(20, "tanh", solver=solver, alpha=0.0, early_stopping=True, random_state=0)
    model.set_params(learning_rate_init=0.1, validation_fraction=0.3, max_iter=500)
    predictions, n_iter = model.fit(X, y).predict(X), model.n_iter_
    best = int(np.argmin(model.validation_loss_curve_)) + 1
    assert best < n_iter < 500
    assert_array_equal(model.set_params(max_iter=best).fit(X, y).predict(X), predictions)


def test_restarts_keep_the_lowest_loss():
    X, y = wave(100)
    fits = [MLPRegressor(2, solver="lbfgs", n_init=n, random_state=1).fit(X, y) for n in (1, 3, 9)]
    assert fits[0].loss_ >= fits[1].loss_ >= fits[2].loss_ < fits[0].loss_


def test_a_warm_start_goes_on():
    X, y = wave(100)
    model = MLPRegressor(5, "tanh", max_iter=3, warm_start=True, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        first = model.fit(X, y).loss_
    assert model.fit(X, y).loss_curve_[0] < first


def test_the_parameters_and_weights_of_scikit_learn_carry_over():
    X, y = load_digits(return_X_y=True)
    peer = neural_network.MLPClassifier((9, 17), max_iter=3, random_state=0).fit(X, y)
    model = MLPClassifier(**peer.get_params(), scale=False).fit(X, y)
    model.coefs_, model.intercepts_ = peer.coefs_, peer.intercepts_
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-12)
    assert_allclose(model.predict_proba(X[:1]), peer.predict_proba(X[:1]), atol=1e-12)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("hidden", [(5,), (70, 33)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, float])
def test_one_row_gets_the_answer_that_it_gets_among_many(hidden, dtype):
    X, y = load_digits(return_X_y=True)
    X = X[:, 3:].astype(dtype, order="C")
    model = MLPClassifier(hidden, solver="adam", max_iter=1, random_state=0).fit(X, y)
    assert_allclose(model.predict_proba(X[:3]), model.predict_proba(X)[:3], rtol=1e-5)
    with pytest.raises(ValueError, match="NaN at row 0"):
        model.predict(X[:1] * np.nan)


@pytest.mark.usefixtures("isa", "always_threaded")
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("density", [0.05, 0.2, 1])
@pytest.mark.parametrize("n_outputs", [1, 261])
def test_large_layers_learn_alike_on_any_team(n_outputs, density, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(5, 2, (21, 277)) * (rng.random((21, 277)) < density)
    y = rng.normal(size=(21, n_outputs))
    step = {"solver": "sgd", "momentum": 0, "alpha": 0, "learning_rate_init": 0.01, "tol": 0}
    start = MLPRegressor(263, **step, max_iter=1, random_state=0).fit(layout(X), y)

    def after_a_step(n_threads, **options):
        with threadpool_limits(n_threads, "openmp"):
            return deepcopy(start).set_params(**options).partial_fit(layout(X), y).coefs_[0]

    inputs, (lower, upper) = start.input_scaling_.apply(X), start.coefs_
    hidden = np.maximum(inputs @ lower + start.intercepts_[0], 0)
    errors = hidden @ upper + start.intercepts_[1] - start.target_scaling_.apply(y)
    gradient = inputs.T @ (errors @ upper.T * (hidden > 0)) / len(X)
    assert_allclose(after_a_step(2), lower - 0.01 * gradient, atol=1e-6)
    for options in {}, {"dropout": 0.2, "input_dropout": 0.2}:
        alone = after_a_step(1, **options)
        assert all((after_a_step(n, **options) == alone).all() for n in (2, 3, 8))
