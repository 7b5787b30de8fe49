"""Every method of the supervised models beside their peers, on shapes that nobody tuned to."""

import time
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import signal, sparse
from sklearn import linear_model, neural_network
from sklearn.base import clone, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import fastrbm
from bench.narx_peers import NumpyNARX, ScikitNARX
from bench.test_feedforward import torch_epoch

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHAPES = {  # rows, columns, density, layout, classes
    "100 x 7": (100, 7, 1, "float64", 2),
    "1,000,000 x 7 float32": (1_000_000, 7, 1, "float32", 2),
    "20,000 x 37 DataFrame, 5 classes": (20_000, 37, 1, "DataFrame", 5),
    "5,000 x 333 uint8, 30% set, 3 classes": (5000, 333, 0.3, "uint8", 3),
    "100 x 20,000": (100, 20_000, 1, "float64", 2),
    "5,000 x 20,000 CSR, 0.1% set": (5000, 20_000, 0.001, "CSR", 2),
}


@cache
def data(shape):
    n_rows, n_columns, density, layout, n_classes = SHAPES[shape]
    rng = np.random.default_rng(0)
    if layout == "CSR":
        X = sparse.random_array((n_rows, n_columns), density=density, format="csr", rng=rng)
    elif layout == "uint8":
        X = (rng.random((n_rows, n_columns)) < density).astype(np.uint8)
    else:
        X = rng.normal(size=(n_rows, n_columns)).astype("f4" if layout == "float32" else "f8")
    fields = X @ rng.normal(size=(n_columns, n_classes))
    fields = (fields - fields.mean(axis=0)) / fields.std() + 0.3 * rng.normal(size=fields.shape)
    time.sleep(0.3)  # the BLAS threads of that product spin for a while
    X = pd.DataFrame(X).add_prefix("x") if layout == "DataFrame" else X
    return X, fields[:, 0].astype("f4" if layout == "float32" else "f8"), fields.argmax(axis=1)


def both(name, library, **params):
    return getattr(fastrbm, name)(**params), getattr(library, name)(**params)


def mlp(name, **params):
    return both(
        name, neural_network, **{"solver": "adam", "max_iter": 1, "random_state": 0, **params}
    )


MODELS = {
    "LinearRegression": both("LinearRegression", linear_model),
    "PolynomialRegression": (
        fastrbm.PolynomialRegression(2),
        make_pipeline(PolynomialFeatures(2), linear_model.LinearRegression()),
    ),
    "LogisticRegression": both("LogisticRegression", linear_model),
    "Perceptron": both("Perceptron", linear_model, max_iter=5, n_iter_no_change=5, random_state=0),
    "MLPClassifier (50, 13)": mlp("MLPClassifier", hidden_layer_sizes=(50, 13)),
    "MLPRegressor (11,) L-BFGS": mlp(
        "MLPRegressor", hidden_layer_sizes=(11,), solver="lbfgs", max_iter=8
    ),
}
CASES = [
    (model, shape)
    for shape in SHAPES
    for model in MODELS
    if model != "PolynomialRegression" or SHAPES[shape][1] < 10
]
# One library after the other: the BLAS threads of a peer spin for a while after its call.
WHO = pytest.mark.parametrize("who", ["fastrbm", "scikit-learn"])


@cache
def let_threads_rest(test, who):
    time.sleep(0.3)


@pytest.fixture(autouse=True)
def _rested(request):
    let_threads_rest(request.function, request.node.callspec.params.get("who"))


def time_method(race, row, who, model, shape, method, rows=slice(None)):
    X, values, labels = data(shape)
    X, y = X[rows], (values if is_regressor(model) else labels)[rows]
    rounds = 10 if X.size < 1000 else 3 if who == "fastrbm" or method != "fit" else 1
    if method == "fit":
        quality = lambda fitted: f"score {fitted.score(X, y):.3f}"  # noqa: E731
        race(row, who, lambda: model.fit(X, y), quality=quality, rounds=rounds)
    else:
        race(row, who, lambda: getattr(model, method)(X), rounds=rounds)


@pytest.mark.parametrize(
    ("name", "shape", "method"),
    [
        (name, shape, method)
        for name, shape in CASES
        for method in ("fit", "predict", "predict_proba")
        if hasattr(MODELS[name][0], method)
    ],
)
@WHO
def test_shape(race, name, shape, method, who):
    model = MODELS[name][who != "fastrbm"]
    if method != "fit" and getattr(model, "shape_", None) != shape:
        X, values, labels = data(shape)
        model.fit(X, values if is_regressor(model) else labels)
    model.shape_ = shape
    time_method(race, f"{name}.{method}, {shape}", who, model, shape, method)


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize("method", ["fit", "predict", "predict_proba"])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if "CSR" not in shape])
def test_pytorch(race, shape, method):
    X, _, y = data(shape)

    def fit(rows=slice(None)):
        return torch_epoch(np.asarray(X)[rows], y[rows], (50, 13), "relu", 200)

    predict = fit(slice(200))
    run = fit if method == "fit" else lambda: predict(np.asarray(X), method != "predict")
    rounds = 10 if X.size < 1000 else 1 if method == "fit" else 3
    race(f"MLPClassifier (50, 13).{method}, {shape}", "PyTorch", run, rounds=rounds)


@pytest.mark.parametrize("batch_size", [1, 7, 2000])
@pytest.mark.parametrize("shape", list(SHAPES)[2::3])
@WHO
def test_batch_size(race, shape, batch_size, who):
    model = clone(MODELS["MLPClassifier (50, 13)"][who != "fastrbm"])
    model.set_params(batch_size=batch_size)
    row = f"MLPClassifier (50, 13).fit, batch {batch_size}, {shape}"
    time_method(race, row, who, model, shape, "fit", slice(50 * batch_size))


@pytest.mark.parametrize("name", ["Perceptron", "MLPClassifier (50, 13)"])
@pytest.mark.parametrize("shape", ["100 x 7", "100 x 20,000"])
@WHO
def test_partial_fit(race, name, shape, who):
    X, _, y = data(shape)
    model = clone(MODELS[name][who != "fastrbm"]).partial_fit(X, y, classes=[0, 1])
    race(f"{name}.partial_fit, {shape}", who, lambda: model.partial_fit(X, y), rounds=5)


SERIES = {"300 steps, 1 driver": (300, 1), "20,000 dated steps, 4 drivers": (20_000, 4)}


@cache
def series(shape):
    """A reservoir that bounded drivers fill."""
    (n_steps, n_drivers), rng = SERIES[shape], np.random.default_rng(0)
    X = rng.normal(size=(n_steps, n_drivers))
    y = signal.lfilter([0, 1], [1, -0.7], np.tanh(X.sum(axis=1))) + 0.1 * rng.normal(size=n_steps)
    if "dated" not in shape:
        return X, y
    dates = pd.date_range("2000", periods=n_steps, freq="h")
    return pd.DataFrame(X, dates).add_prefix("x"), pd.Series(y, dates)


def narx(who):
    model = fastrbm.NARX(
        5, n_estimators=5, solver="lbfgs", max_iter=20, validation_fraction=0, random_state=0
    )
    return {"fastrbm": model, "scikit-learn": ScikitNARX(model), "NumPy": NumpyNARX(model)}[who]


@pytest.mark.parametrize("shape", SERIES)
@WHO
def test_narx_fit(race, shape, who):
    X, y = series(shape)
    race(
        f"NARX.fit, {shape}",
        who,
        lambda: narx(who).fit(X, y),
        quality=lambda model: f"score {fastrbm.nash_sutcliffe(y, model.predict(X, y)):.3f}",
        rounds=3 if who == "fastrbm" else 2,
    )


@pytest.mark.parametrize("work", ["predict", "predict in closed loop", "forecast"])
@pytest.mark.parametrize("shape", SERIES)
@pytest.mark.parametrize("who", ["fastrbm", "NumPy"])
def test_narx(race, shape, work, who):
    X, y = series(shape)
    model = narx(who).fit(X[:300], y[:300])
    runs = {
        "predict": lambda: model.predict(X, y),
        "predict in closed loop": lambda: model.predict(X),
        "forecast": lambda: model.forecast(X, y),
    }
    race(f"NARX.{work}, {shape}", who, runs[work], rounds=10 if len(X) < 1000 else 3)
