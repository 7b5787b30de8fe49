"""The kernels, against the reference and against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastrbm._core.quasi_newton import WholeInverse
from fastrbm._core.rows import as_rows
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples
from fastrbm.feedforward import network as network_module
from fastrbm.feedforward.descent import descend
from fastrbm.feedforward.inference import propagate
from fastrbm.feedforward.monitor import Monitor
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.objective import Objective
from fastrbm.feedforward.settings import Run, Settings
from tests.reference import feedforward as reference

HIDDEN = ["identity", "logistic", "tanh", "relu", "gaussian"]
TOPS = [  # activation, cross-entropy, outputs
    ("softmax", True, 3),
    ("logistic", True, 1),
    ("logistic", True, 3),
    ("logistic", False, 1),
    ("logistic", False, 3),
    ("identity", False, 1),
    ("identity", False, 3),
]


def source(X):
    return Source.of_rows(as_rows(X))


def outputs_of(network, parameters, X):
    layers, single = network.split(parameters), parameters.dtype == np.float32
    return propagate(as_rows(X), None, layers, network.activations, single=single)


def problem(sizes, hidden, top, n_rows=23, density=1.0, dtype=np.float64):
    rng = np.random.default_rng(0)
    network = Network(sizes, (*[hidden] * (len(sizes) - 2), top[0]), top[1])
    X = rng.normal(size=(n_rows, sizes[0])) * (rng.random((n_rows, sizes[0])) < density)
    targets = rng.random((n_rows, sizes[-1]))
    if top[0] == "softmax":
        targets /= targets.sum(axis=1, keepdims=True)
    return network, network.random_parameters(rng, dtype), X, targets


def as_lists(network, parameters):
    return [np.vstack(layer).tolist() for layer in zip(*network.split(parameters), strict=True)]


def flat(layers):
    return np.concatenate([np.ravel(layer) for layer in layers])


def differences(function, parameters, step=1e-6):
    moves = step * np.eye(len(parameters))
    return np.array([function(parameters + m) - function(parameters - m) for m in moves]) / step / 2


@pytest.mark.parametrize("top", TOPS, ids=str)
@pytest.mark.parametrize("hidden", HIDDEN)
def test_gradient_and_jacobian_match_finite_differences(hidden, top):
    network, parameters, X, targets = problem((3, 9, 2, top[2]), hidden, top)
    weights, inputs = np.linspace(0, 2, len(X)), source(X)
    objective = Objective(network, Examples(inputs, source(targets), weights), float)
    _, gradient, matrix = objective.curvature(parameters)
    assert_allclose(gradient, differences(objective.loss, parameters), atol=1e-8)

    # J'J is the outputs' Jacobian under the metric of the loss: 1, 1 / p or 1 / (p (1 - p)).
    p = outputs_of(network, parameters, X)
    jacobian = differences(lambda moved: outputs_of(network, moved, X), parameters)
    metric = np.ones_like(p) if not top[1] else 1 / p if top[0] == "softmax" else 1 / (p * (1 - p))
    expected = np.einsum("ark,rk,brk->ab", jacobian, metric * weights[:, None], jacobian)
    assert_allclose(np.triu(matrix), np.triu(expected) / weights.sum(), atol=1e-7)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("hidden", "density", "layout"),
    [("logistic", 1.0, np.array), ("relu", 0.15, np.array), ("relu", 0.05, sparse.csr_array)],
)
def test_wide_layers_match_the_reference(hidden, density, layout, dtype):
    network, parameters, X, targets = problem((70, 67, 69, 19), hidden, TOPS[0], 7, density, dtype)
    for biases in network.split(parameters)[1][:2]:
        biases -= 0.2  # most rectifiers are off, so that lists are used
    layers, inputs = as_lists(network, parameters), source(layout(X))
    rows = X.tolist()
    outputs = [reference.forward(layers, network.activations, row)[0][-1] for row in rows]
    gradient = reference.gradient(layers, network.activations, True, rows, targets.tolist())
    objective = Objective(network, Examples(inputs, source(targets)), dtype)
    tolerance = 30 * np.finfo(dtype).eps
    assert_allclose(outputs_of(network, parameters, layout(X)), outputs, atol=tolerance)
    assert_allclose(objective.gradient(parameters)[1], flat(gradient), atol=tolerance)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sizes", [(16, 1), (83, 1), (3, 75, 1)], ids=str)
def test_one_output_of_many_inputs_matches_the_reference(sizes, dtype, monkeypatch):
    monkeypatch.setattr(network_module, "BLOCK_ROWS", 20)
    network, parameters, X, targets = problem(sizes, "tanh", TOPS[1], 37, dtype=dtype)
    layers = as_lists(network, parameters)
    expected = reference.gradient(layers, network.activations, True, X.tolist(), targets.tolist())
    objective = Objective(network, Examples(source(X), source(targets)), dtype)
    gradient = objective.gradient(parameters)[1]
    assert_allclose(gradient, flat(expected), atol=30 * np.finfo(dtype).eps)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_units", [1, 70])
def test_sparse_rows_in_many_blocks_give_the_gradient_of_dense_ones(n_units):
    network, parameters, X, targets = problem((50, n_units, 3), "tanh", TOPS[6], 700, 0.05)
    spread, listed = (
        Objective(network, Examples(source(rows), source(targets)), float)
        for rows in (X, sparse.csr_array(X))
    )
    for _ in range(2):  # the second finds the sums of the first in its room
        assert_allclose(listed.gradient(parameters)[1], spread.gradient(parameters)[1], atol=1e-12)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("block", [256, 3], ids=["whole", "in pieces"])
@pytest.mark.parametrize("method", ["momentum", "nesterov", "adam"])
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_updates_match_the_reference(n_outputs, method, block, dtype, monkeypatch):
    monkeypatch.setattr(network_module, "BLOCK_ROWS", block)
    network, parameters, X, targets = problem((5, 18, n_outputs), "tanh", TOPS[6], 21, dtype=dtype)
    batches = [(X[i : i + 7].tolist(), targets[i : i + 7].tolist()) for i in (0, 7, 14)] * 2
    layers = as_lists(network, parameters)
    reference.train(layers, network.activations, False, batches, method, 0.05, 0.3, 0.2)
    settings = Settings(
        solver="adam" if method == "adam" else "sgd",
        nesterovs_momentum=method == "nesterov",
        learning_rate_init=0.05,
        alpha=0.3,
        weight_decay=0.2,
        batch_size=7,
        shuffle=False,
    )
    run = Run(np.random.default_rng(0))
    for _ in range(2):  # the second call resumes from the moments of the first
        descend(
            network, Examples(source(X), source(targets)), parameters, Monitor(settings, run), 1
        )
    assert_allclose(parameters, flat(layers), atol=1e-4 if dtype == np.float32 else 1e-10)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("where", ["input_dropout", "dropout"])
def test_dropout_silences_its_share_and_keeps_the_mean(where):
    # Identity layers on ones, with target 0: the loss of a unit is 0, or 1 / (2 kept^2).
    n, n_rows, kept = 70, 400, 0.7
    network = Network((n, n, n), ("identity", "identity"))
    parameters = network.join([np.eye(n)] * 2, [np.zeros(n)] * 2, np.float32)
    examples = Examples(source(np.ones((n_rows, n))), source(np.zeros((n_rows, n))))
    settings = Settings(solver="sgd", learning_rate_init=1e-30, **{where: 1 - kept})
    run = Run(np.random.default_rng(0))
    descend(network, examples, parameters, Monitor(settings, run), 2)
    shares = 2 * kept**2 * np.array(run.losses) / n
    assert_allclose(shares, kept, atol=5 * np.sqrt(kept * (1 - kept) / (n * n_rows)))
    assert shares[0] != shares[1]


def test_a_population_is_scored_as_each_of_its_members():
    network, parameters, X, targets = problem((4, 5, 3), "step", TOPS[4], 700)
    objective = Objective(network, Examples(source(X), source(targets)), float)
    candidates = parameters + np.random.default_rng(1).normal(size=(9, len(parameters)))
    assert_allclose(objective.losses(candidates), [objective.loss(c) for c in candidates])


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n", [1, 7, 45])
def test_bfgs_follows_its_formula(n):
    rng = np.random.default_rng(n)
    root = rng.normal(size=(n, n))
    hessian, expected = root @ root.T + np.eye(n), np.diag(1 + rng.random(n))
    inverse, gradient = WholeInverse(expected), rng.normal(size=n)
    for learns in (True, True, False, True, True):
        direction = inverse.direction(gradient)
        assert_allclose(direction, -expected @ gradient, atol=1e-10)
        step = 0.01 * direction
        change = hessian @ step
        gradient = gradient + change
        if learns:
            inverse.learn(step, change, bend := step @ change)
            side = np.eye(n) - np.outer(step, change) / bend
            expected = side @ expected @ side.T + np.outer(step, step) / bend


def test_a_network_can_learn_its_own_inputs():
    X = np.eye(8)
    network, inputs = Network((8, 3, 8), ("identity", "logistic"), True), source(X)
    run, settings = Run(np.random.default_rng(0)), Settings(learning_rate_init=0.1)
    parameters = network.random_parameters(run.generator, np.float32)
    descend(network, Examples(inputs, inputs), parameters, Monitor(settings, run), 200)
    assert_allclose(outputs_of(network, parameters, X), X, atol=0.2)
