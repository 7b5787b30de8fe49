"""Samples and likelihoods are right where chains mix badly, or say that they may not be."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.datasets import load_digits

from fastrbm import RBM, MixingWarning
from fastrbm.datasets import load_mnist
from tests.boltzmann.machines import Exact, random_rbm, typed_rbm

DIGITS = load_digits().data > 8


def two_clusters(n_units=30, weight=5.0):
    """Nearly all units on, with probability 0.2, or nearly all off."""
    rbm = RBM(1, random_state=0)
    rbm.components_, rbm.intercept_visible_ = (
        np.full((1, n_units), weight),
        np.full(n_units, -weight / 2),
    )
    rbm.intercept_hidden_ = np.array([logit(0.2) - n_units * weight / 2])
    return rbm


def share_on(rows):
    return np.mean(rows.mean(axis=1) > 0.5)


@pytest.mark.filterwarnings("error")
def test_tempered_chains_cross_between_clusters():
    assert share_on(two_clusters().sample(4000)) == pytest.approx(0.2, abs=0.04)


def test_plain_chains_say_that_they_do_not():
    with pytest.warns(MixingWarning, match="R-hat"):
        two_clusters().sample(100, n_temperatures=1)


@pytest.mark.parametrize("method", ["cd", "pcd", "pt"])
@pytest.mark.parametrize("seed", range(3))
def test_learnt_clusters_come_in_their_shares_or_with_a_warning(method, seed):
    X = (np.arange(1000)[:, None] < 200) ^ (np.random.default_rng(0).random((1000, 30)) < 0.05)
    rbm = RBM(8, method=method, random_state=seed).fit(X)
    with warnings.catch_warnings(record=True, action="always") as caught:
        share = share_on(rbm.sample(2000))
    assert abs(share - 0.2) < 0.08 or [each.category for each in caught] == [MixingWarning]


@pytest.fixture(scope="module")
def trained():
    return RBM(16, random_state=0).fit(DIGITS)


@pytest.mark.filterwarnings("error")
def test_both_sides_of_ais_find_the_exact_likelihood(trained):
    exact, annealed = (
        trained.log_likelihood(DIGITS),
        trained.log_likelihood(DIGITS, "ais", n_steps=1000),
    )
    assert annealed.agrees
    assert abs(annealed.value - exact.value) < 4 * annealed.stderr < 0.1
    assert annealed.reverse.value == pytest.approx(exact.value, abs=0.1)


def test_too_short_a_run_says_so():
    rbm = random_rbm(2000, 12, 1.0)
    with pytest.warns(MixingWarning, match="disagree"):
        annealed = rbm.log_partition("ais", n_steps=2)
    assert not annealed.agrees


def test_weights_too_small_for_16_bits_count_in_ais():
    rbm = random_rbm(2000, 10, 0.0)
    rbm.components_ += 0.0009
    rbm.intercept_hidden_ += 8
    annealed, exact = rbm.log_partition("ais", n_steps=100), rbm.log_partition("exact").value
    assert_allclose([annealed.value, annealed.reverse.value], exact, atol=0.15)


@pytest.mark.parametrize("method", ["exact", "ais"])
def test_a_machine_without_a_distribution_is_refused(method):
    with pytest.raises(ValueError, match="no distribution"):
        typed_rbm("gaussian", "gaussian", strength=20).log_partition(method, n_steps=100)


@pytest.mark.filterwarnings("error")
def test_samples_have_the_moments_of_the_data(trained):
    comparison = trained.compare(DIGITS, trained.sample(3000))
    assert comparison.mean_agreement > 0.99
    assert comparison.correlation_agreement > 0.85
    assert_allclose(comparison.means[:, 0], DIGITS.mean(axis=0))
    covariances = np.cov(DIGITS.T, ddof=0)[np.triu_indices(64, 1)]
    assert_allclose(comparison.correlations[:, 0], covariances, atol=1e-6)


def test_a_comparison_weighs_rows_and_pairs_only_different_sites():
    rbm = typed_rbm("categorical", "binary", strength=2)
    exact = Exact(rbm)
    comparison = rbm.compare(exact.values, exact.draw(50_000), exact.probabilities)
    assert_allclose(comparison.means[:, 0], exact.probabilities @ exact.inputs(exact.values))
    assert comparison.correlations.shape == (27, 2)
    assert_allclose(*comparison.correlations.T, atol=0.006)


@pytest.mark.slow
def test_the_likelihood_of_mnist(public_data):
    split, rng = load_mnist(public_data("mnist")), np.random.default_rng(0)
    train, test = (rng.random(X.shape) < X / 255 for X in (split.X_train, split.X_test))
    recipe = {"k": 10, "n_iter": 150, "learning_rate": 0.3, "weight_decay": 1.5e-4}
    rbm = RBM(500, schedule="linear", chain_lifetime=None, random_state=0, **recipe).fit(train)
    likelihood = rbm.log_likelihood(test, n_steps=100_000)
    print(likelihood)
    assert likelihood.value > -86.3
    assert abs(likelihood.value - likelihood.reverse.value) < 3
