"""A trained network's answers: right, and the same however the rows come."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from fastrbm import DBM, DBN, DeepAutoencoder, LinearRegression, MLPRegressor
from fastrbm._core.rows import unread_matrix
from fastrbm._core.scaling import Scaling
from fastrbm.feedforward.inference import propagate
from fastrbm.feedforward.network import Network

FUNCTIONS = {
    "identity": lambda x: x,
    "logistic": special.expit,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "softmax": lambda x: special.softmax(x, axis=1),
}
LAYOUTS = [np.asarray, np.asfortranarray, sparse.csr_array, lambda X: np.repeat(X, 2, 1)[:, ::2]]


def random_layers(sizes, rng, dtype):
    network = Network(tuple(sizes), ("identity",) * (len(sizes) - 1))
    return network.split(network.random_parameters(rng, dtype))


def expected_outputs(X, layers, activations):
    for weights, biases, name in zip(*layers, activations, strict=True):
        X = FUNCTIONS[name](X @ weights + biases)
    return X


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    sizes=st.lists(st.sampled_from([1, 2, 7, 16, 33, 131, 300]), min_size=2, max_size=4),
    n_rows=st.sampled_from([1, 3, 17, 70]),
    density=st.sampled_from([0.03, 1]),
    hidden=st.sampled_from(["logistic", "tanh", "relu"]),
    row_type=st.sampled_from(["u1", "f4", "f8"]),
    scales=st.sampled_from([None, 0, 1]),
    single=st.booleans(),
)
def test_outputs_do_not_depend_on_the_layout_or_on_other_rows(
    isa, sizes, n_rows, density, hidden, row_type, scales, single
):
    rng, shape = np.random.default_rng(0), (n_rows, sizes[0])
    X = (3 * rng.random(shape) * (rng.random(shape) < density)).astype(row_type)
    layers = random_layers(sizes, rng, "f4" if single else "f8")
    for biases in layers[1]:
        biases -= 0.3  # most rectifiers are off, so that lists are used
    activations = [hidden] * (len(sizes) - 2) + ["identity"]
    scaling = None
    if scales is not None:
        scaling = Scaling(scales * rng.random(sizes[0]), rng.random(sizes[0]))

    def outputs(rows):
        return propagate(unread_matrix(rows), scaling, layers, activations, single=single)

    expected = expected_outputs(scaling.apply(X) if scaling else X * 1.0, layers, activations)
    found = outputs(X)
    assert_allclose(found, expected, atol=2e-5 if single else 1e-12)
    for order in "CF":
        layers[0][:] = [np.asarray(weights, order=order) for weights in layers[0]]
        for layout in LAYOUTS:
            assert_array_equal(outputs(layout(X)), found)
            assert_array_equal(outputs(layout(X[-1:])), found[-1:])


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("single", [True, False])
@pytest.mark.parametrize("n", [1, 3, 150])
@pytest.mark.parametrize("layout", LAYOUTS[:3])
def test_each_kind_of_answer_follows_from_the_outputs(layout, n, single):
    rng = np.random.default_rng(n)
    X, scaling = rng.normal(size=(75, n)), Scaling(rng.normal(size=n), 1 + rng.random(n))
    layers = random_layers((n, 9, n), rng, "f4" if single else "f8")
    activations = "tanh", "softmax" if n > 1 else "logistic"

    def answers(kind):
        data = unread_matrix(layout(X))
        return propagate(data, scaling, layers, activations, kind, single=single, undone=scaling)

    outputs = answers("outputs")
    chances = outputs if n > 1 else np.hstack([1 - outputs, outputs])
    assert_allclose(outputs, expected_outputs(scaling.apply(X), layers, activations), atol=1e-6)
    assert_allclose(answers("targets"), scaling.undo(outputs), atol=1e-12)
    assert_allclose(answers("probabilities"), chances, atol=1e-6)
    assert_allclose(answers("probabilities").sum(axis=1), 1, atol=1e-12)
    assert_array_equal(answers("winners"), chances.argmax(axis=1))
    errors = np.square(scaling.undo(outputs) - X).sum(axis=1)
    assert_allclose(answers("errors"), errors, rtol=1e-5, atol=1e-6)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("layout", LAYOUTS[:3])
@pytest.mark.parametrize("density", [0.02, 1])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "NaN at row 77, column 5"),
        (np.inf, "infinity at row 77, column 5"),
        (1e300, "overflows on row 77"),
    ],
)
def test_a_bad_value_is_named_though_the_units_would_hide_it(value, message, density, layout):
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((100, 200)) < density)
    X[77, 5] = value
    with pytest.raises(ValueError, match=message):
        propagate(unread_matrix(layout(X)), None, random_layers((200, 90), rng, "f4"), ["logistic"])


@pytest.mark.parametrize(
    ("model", "method", "array", "name"),
    [
        (LinearRegression(), "predict", lambda model: model.coef_, "coef_"),
        (  # a weight from a ReLU that never fires would not count
            MLPRegressor(3, activation="tanh", max_iter=1, tol=0),
            "predict",
            lambda model: model.coefs_[1],
            "coefs_",
        ),
        (DBN((4, 3)), "transform", lambda model: model.rbms_[1].components_, "components_"),
        (DBM((4, 3)), "transform", lambda model: model.coefs_[1], "coefs_"),
        (DBM((4, 3)), "free_energy", lambda model: model.intercepts_[0], "intercepts_"),
        (DeepAutoencoder((4, 2)), "transform", lambda model: model.input_scaling_.scale, "scale"),
        (DeepAutoencoder((4, 2)), "score", lambda model: model.intercepts_[3], "intercepts_"),
    ],
)
def test_an_edit_counts_at_the_next_call_and_nan_is_named(model, method, array, name):
    X = np.random.default_rng(0).random((20, 5))
    call = getattr(model.set_params(random_state=0).fit(X, X[:, 0]), method)
    before = call(X)
    array(model)[0] += 1
    assert np.any(call(X) != before)
    array(model)[0] = np.nan
    with pytest.raises(ValueError, match=f"{name}.* contains NaN"):
        call(X)
