"""How a binary machine learns."""

import copy
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from fastrbm import RBM
from fastrbm._core.enumeration import states
from fastrbm._core.rows import as_rows
from fastrbm.datasets import load_mnist
from tests.boltzmann.machines import BATCHED_CHECKS, probabilities, random_rbm
from tests.contract.cases import clusters

DIGITS, LABELS = load_digits(return_X_y=True)


def parameters(rbm):
    arrays = rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_
    return np.concatenate([array.ravel() for array in arrays])


def moments(rbm, visible, weights, visible_offset, hidden_offset):
    """The centred statistics, carried over to the plain parameters."""
    v = visible - visible_offset
    h = expit(visible @ rbm.components_.T + rbm.intercept_hidden_) - hidden_offset
    products = h.T @ (weights[:, None] * v)
    biases = weights @ v - hidden_offset @ products, weights @ h - products @ visible_offset
    return np.concatenate([products.ravel(), *biases])


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("method", ["cd", "pcd"])
@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize(("n_hidden", "grey"), [(5, False), (150, False), (70, True)])
def test_an_update_from_mixed_chains_is_the_exact_gradient(method, centered, n_hidden, grey):
    rng, n_rows, rate = np.random.default_rng(0), 4000, 0.01
    X = rng.random((n_rows, 6)) ** 2 if grey else rng.random((n_rows, 6)) < 0.3
    weights = rng.random(n_rows)
    options = {"method": method, "centered": centered, "k": 20, "batch_size": n_rows}
    before = random_rbm(6, n_hidden, 1.5 / n_hidden**0.5, learning_rate=rate, **options)
    after = copy.deepcopy(before).partial_fit(X, sample_weight=weights)
    offsets = after.visible_mean_ * centered, after.hidden_mean_ * centered
    exact = moments(before, X, weights / weights.sum(), *offsets)
    exact -= moments(before, states(6), probabilities(before), *offsets)
    step = (parameters(after) - parameters(before)) / rate
    # A chain's term has a spread of about 1/2; a centred bias sums several such terms.
    tolerance = np.full(len(step), 5 * 0.7 / n_rows**0.5)
    tolerance[6 * n_hidden :] *= 2
    assert (np.abs(step - exact) < tolerance).all()
    assert np.abs(exact).max() > 2 * tolerance.min()


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_hidden", [8, 200])
def test_a_small_distribution_is_learnt(n_hidden):
    truth = probabilities(random_rbm(7, 3, 2.0))
    X = states(7)[np.random.default_rng(0).choice(128, 5000, p=truth)]
    learnt = probabilities(RBM(n_hidden, k=3, random_state=0).fit(X))
    assert truth @ np.log(truth / learnt) < 0.05


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 33, "momentum": 0.5, "weight_decay": 0.01},
        {"batch_size": 101, "n_chains": 37, "optimizer": "adam", "k": 2},
        {"batch_size": 1100, "method": "cd", "hidden": "relu"},
        {"batch_size": 1100, "n_components": 150},
    ],
    ids=str,
)
def test_threads_that_share_the_rows_give_the_same_fit(options):
    X = np.tile(DIGITS / 16, (2, 1))[:3299]
    fits = []
    for n_threads in (1, 2, 3):
        with threadpool_limits(n_threads):
            rbm = RBM(**{"n_components": 29, **options}, n_iter=2, random_state=0).fit(X)
        fits.append(np.append(parameters(rbm), rbm.h_samples_))
    assert (fits[0] == fits[1]).all()
    assert (fits[0] == fits[2]).all()


@pytest.mark.usefixtures("isa")
def test_a_rare_feature_keeps_its_gradient_in_a_huge_batch():
    rbm = random_rbm(2, 5, batch_size=100_000, centered=False, learning_rate=1.0)
    rbm.intercept_visible_[0], rbm.components_[:, 0] = -50, 0
    rbm.chain_lifetime, X = None, np.zeros((100_000, 2))
    X[0, 0] = 1
    means = rbm.transform(X[:1])[0]
    assert_allclose(rbm.partial_fit(X).components_[:, 0] * len(X), means, atol=0.005)


def test_momentum_multiplies_a_steady_step():
    X = clusters(4000)[0]
    options = {"n_iter": 5, "schedule": "constant", "random_state": 0}
    start = RBM(6, n_iter=0, random_state=0).fit(X)
    plain = RBM(6, learning_rate=1e-2, **options).fit(X)
    heavy = RBM(6, learning_rate=2e-3, momentum=0.8, **options).fit(X)
    moves = [rbm.components_ - start.components_ for rbm in (plain, heavy)]
    assert np.linalg.norm(moves[0] - moves[1]) < 0.35 * np.linalg.norm(moves[0])


@pytest.mark.parametrize("batch_size", [5, 100])
def test_weight_decay_shrinks_an_idle_weight_at_its_rate(batch_size):
    rbm = random_rbm(3, 2, batch_size=batch_size, centered=False, schedule="constant")
    rbm.intercept_visible_[0], start = -50, rbm.components_[:, 0].copy()
    rbm.set_params(weight_decay=0.05, learning_rate=0.01).partial_fit(np.zeros((1030, 3)))
    assert_allclose(rbm.components_[:, 0], start * np.exp(-5e-4 * rbm.n_updates_), rtol=1e-3)


@pytest.mark.parametrize("target", [0.05, 0.7])
def test_hidden_units_reach_the_sparsity_target(target):
    rbm = RBM(30, sparsity_target=target, sparsity_cost=3, random_state=0).fit(DIGITS > 8)
    assert rbm.transform(DIGITS > 8).mean() == pytest.approx(target, abs=0.03)


def test_inverted_pixels_give_the_same_likelihood():
    X = DIGITS > 8
    plain, inverted = (RBM(12, random_state=0).fit(x).log_likelihood(x).value for x in (X, ~X))
    assert plain == pytest.approx(inverted, abs=0.4)


def test_very_sparse_data_gives_features_that_vary():
    X = sparse.random_array((1000, 20_000), density=1e-3, format="csr", rng=0) > 0
    features = RBM(16, n_iter=2, random_state=0).fit(X).transform(X)
    assert features.max() < 0.99
    assert (features.std(axis=0) > 1e-3).all()


def test_the_history_shows_learning():
    history = RBM(20, n_iter=10, method="cd", random_state=0).fit(DIGITS > 8).history_
    assert history["epoch"] == list(range(1, 11))
    assert history["pseudo_likelihood"][-1] > history["pseudo_likelihood"][0] + 3
    assert history["reconstruction_error"][-1] < history["reconstruction_error"][0]
    assert history["learning_rate"][-1] < history["learning_rate"][0] / 100


def test_a_stream_learns_as_well_as_a_fit():
    X, streamed = DIGITS > 8, RBM(12, random_state=0)
    for block in np.array_split(X, 18) * 20:
        streamed.partial_fit(block)
    fitted = RBM(12, random_state=0).fit(X)
    assert streamed.log_likelihood(X).value > fitted.log_likelihood(X).value - 1


def test_a_diverged_partial_fit_leaves_the_model_as_it_was():
    rbm = RBM(4, n_iter=1).fit(DIGITS > 8)
    before = parameters(rbm)
    with pytest.raises(ValueError, match="diverged"):
        rbm.set_params(learning_rate=1e6).partial_fit(DIGITS > 8)
    assert (parameters(rbm) == before).all()


def test_code_for_scikit_learn_runs():
    assert BernoulliRBM().get_params().keys() <= RBM().get_params().keys()
    for name in ("fit", "partial_fit", "transform", "gibbs", "score_samples"):
        theirs, ours = (
            list(inspect.signature(getattr(k, name)).parameters) for k in (BernoulliRBM, RBM)
        )
        assert ours[: len(theirs)] == theirs
    pipeline = make_pipeline(RBM(60, random_state=0), LogisticRegression(alpha=0.01, max_iter=500))
    assert pipeline.fit(DIGITS / 16, LABELS).score(DIGITS / 16, LABELS) > 0.93
    assert pipeline[0].gibbs(DIGITS[0] / 16).shape == (64,)
    assert pipeline[0].get_feature_names_out()[0] == "rbm0"


class AnyInputRBM(RBM):
    """Maps the data of scikit-learn's checks into [0, 1]."""

    def _numbers(self, X, reset):
        data = super()._numbers(X, reset).data
        data = data.toarray() if sparse.issparse(data) else data
        return as_rows(np.tanh(abs(data) * 1.0), allow_nan=True)


@parametrize_with_checks(
    [AnyInputRBM(3, n_iter=2)],
    expected_failed_checks=lambda _: BATCHED_CHECKS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_the_defaults_on_mnist(public_data):
    split = load_mnist(public_data("mnist"))
    rbm = RBM(16, random_state=0).fit(split.X_train > 127)
    assert rbm.log_likelihood(split.X_test > 127).value > -140
