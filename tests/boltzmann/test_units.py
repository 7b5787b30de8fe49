"""Every pair of unit types, against enumeration or quadrature."""

import copy
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from fastrbm import RBM
from fastrbm.boltzmann import units
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import source_of, take
from tests.boltzmann.machines import HIDDEN_TYPES, VISIBLE_TYPES, Exact, typed_rbm
from tests.statistics import SIGNIFICANCE, follows

PAIRS = list(itertools.product(VISIBLE_TYPES, HIDDEN_TYPES))
every_pair = pytest.mark.parametrize(("visible", "hidden"), PAIRS)
TYPES = [units.BINARY, units.Categorical(5), units.GAUSSIAN, units.RECTIFIED]
FIELDS = np.linspace(-9, 9, 35)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.kind)
def test_the_mean_is_the_slope_of_the_log_normalizer_and_the_mean_of_the_draws(kind):
    steps, mean, n_draws = 1e-5 * np.eye(len(FIELDS)), kind.mean(FIELDS), 20_000
    rises = kind.log_normalizer(FIELDS + steps) - kind.log_normalizer(FIELDS - steps)
    assert_allclose(rises.sum(axis=1) / 2e-5, mean, atol=1e-7)

    machine = Machine(np.zeros((1, len(FIELDS)), "f4"), np.zeros(1), FIELDS, hidden=kind)
    rows = source_of(np.zeros((n_draws, 1)))
    assert_allclose(machine.hidden_means(rows)[0], mean, atol=2e-5)
    assert machine.free_energy(rows)[0] == pytest.approx(-kind.log_normalizer(FIELDS).sum())
    error = take(machine.sample_hidden(rows, 1)).mean(axis=0) - mean
    assert (np.abs(error) < 5 * np.sqrt((units.variance_near(kind, mean) + 1e-4) / n_draws)).all()


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("field", [-30.0, -2.0, 0.0, 0.5, 4.0])
def test_a_rectified_unit_is_a_truncated_normal(field):
    mass = integrate.quad(lambda x: np.exp(field * x - x * x / 2), 0, 20)[0]
    assert units.RECTIFIED.log_normalizer(field) == pytest.approx(np.log(mass))
    machine = Machine(np.zeros((1, 20), "f4"), np.zeros(1), np.full(20, field), hidden=TYPES[3])
    drawn = take(machine.sample_hidden(source_of(np.zeros((2000, 1))), 1)).ravel()
    truth, other = (
        stats.truncnorm(-f, np.inf, loc=f) for f in (field, field + 0.2 + abs(field) / 8)
    )
    assert stats.kstest(drawn, truth.cdf).pvalue > SIGNIFICANCE
    assert stats.kstest(drawn, other.cdf).pvalue < SIGNIFICANCE


@pytest.mark.usefixtures("isa")
@every_pair
@pytest.mark.parametrize("n_hidden", [3, 133])
def test_energies_means_and_scores_are_exact(visible, hidden, n_hidden):
    rbm = typed_rbm(visible, hidden, n_hidden)
    exact = Exact(rbm)
    X = exact.draw(20)
    assert_allclose(rbm.free_energy(X), exact.free_energy(X), atol=1e-9)
    assert_allclose(rbm.transform(X), exact.hidden_means(X), atol=3e-5)
    assert_allclose(rbm.score_samples(X), exact.pseudo_likelihood()[exact.numbers(X)], atol=1e-6)
    if (visible, hidden) != ("gaussian", "relu") and (visible != "gaussian" or n_hidden == 3):
        assert rbm.log_partition("exact").value == pytest.approx(exact.log_z, abs=1e-7)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("strength", [100, 200, 2000])
def test_the_scores_of_categories_are_exact_under_huge_weights(strength):
    rbm = typed_rbm("categorical", "binary", 40, strength)
    exact = Exact(rbm)
    assert_allclose(rbm.score_samples(exact.values), exact.pseudo_likelihood(), atol=1e-6)


@every_pair
def test_the_means_of_both_layers_agree_with_each_other(visible, hidden):
    rbm = typed_rbm(visible, hidden)
    rbm.intercept_hidden_ += 1
    hidden_states = rbm.transform(Exact(rbm).draw(5))
    clamped = copy.deepcopy(rbm)
    for state, means in zip(hidden_states, rbm.inverse_transform(hidden_states), strict=True):
        clamped.intercept_visible_ = rbm.intercept_visible_ + state @ rbm.components_
        clamped.components_ = 0 * rbm.components_
        exact = Exact(clamped)
        values = exact.inputs(exact.values) if visible == "categorical" else exact.values
        assert_allclose(means, exact.probabilities @ values, atol=1e-4)


@pytest.mark.usefixtures("isa")
@every_pair
@pytest.mark.parametrize("n_hidden", [3, 133])
def test_gibbs_samples_follow_the_exact_distribution(visible, hidden, n_hidden):
    rbm = typed_rbm(visible, hidden, n_hidden)
    exact = Exact(rbm)
    numbers = exact.numbers(rbm.gibbs(exact.values[[len(exact.values) // 2] * 4000], 15))
    assert follows(numbers, exact.probabilities)
    rbm.intercept_visible_[0] += 0.6
    assert not follows(numbers, Exact(rbm).probabilities)


@pytest.mark.filterwarnings("error")
@every_pair
def test_tempered_samples_follow_the_exact_distribution(visible, hidden):
    rbm = typed_rbm(visible, hidden)
    exact = Exact(rbm)
    assert follows(exact.numbers(rbm.sample(5000, 100)), exact.probabilities)


@pytest.mark.usefixtures("isa")
@every_pair
@pytest.mark.parametrize(("method", "n_hidden"), [("pcd", 3), ("cd", 133)])
def test_an_update_from_mixed_chains_is_the_exact_gradient(visible, hidden, method, n_hidden):
    n_rows, rate = 3000, 0.01
    options = {"method": method, "k": 15, "batch_size": n_rows, "centered": False}
    before = typed_rbm(visible, hidden, n_hidden, learning_rate=rate, noise_floor=1, **options)
    exact, X = Exact(before), Exact(typed_rbm(visible, "binary", seed=1)).draw(n_rows)
    after = copy.deepcopy(before).partial_fit(X)

    def moments(values, weights):
        """Spins learn as the binary units that they stand for."""
        v, h = exact.inputs(values), exact.hidden_means(values)
        v, h = ((x + 1) / 2 if kind == "spin" else x for x, kind in ((v, visible), (h, hidden)))
        terms = np.column_stack([(v[:, :, None] * h[:, None]).reshape(len(v), -1), v, h])
        return weights @ terms, np.sqrt(weights @ (terms - weights @ terms) ** 2)

    def parameters(rbm):
        machine = rbm._machine()
        arrays = (
            rbm._visible_coding().outward(machine).arrays if visible != "spin" else machine.arrays
        )
        return np.concatenate([array.ravel() for array in arrays])

    model, spread = moments(exact.values, exact.probabilities)
    gradient = moments(X, np.full(n_rows, 1 / n_rows))[0] - model
    step, tolerance = (
        (parameters(after) - parameters(before)) / rate,
        5 * spread / n_rows**0.5 + 2e-3,
    )
    assert (np.abs(step - gradient) < tolerance).all()
    assert (np.abs(gradient) > 2 * tolerance).any()


@pytest.mark.filterwarnings("ignore::fastrbm.MixingWarning")
@every_pair
def test_the_interval_of_ais_covers_the_exact_value_at_its_rate(visible, hidden):
    rbm, n_tries = typed_rbm(visible, hidden), 100
    truth = Exact(rbm).log_z
    estimates = [rbm.log_partition("ais", n_runs=64, n_steps=30) for _ in range(n_tries)]
    n_covered = sum(
        low <= truth <= high for low, high in (each.interval(0.8) for each in estimates)
    )
    assert stats.binomtest(n_covered, n_tries, 0.8).pvalue > 1e-3
    assert np.mean([each.reverse.value for each in estimates]) == pytest.approx(truth, abs=0.03)


@every_pair
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_the_defaults_learn_correlated_data(visible, hidden, optimizer):
    rng = np.random.default_rng(0)
    noisy = rng.normal(size=(1500, 1)) + 0.5 * rng.normal(size=(1500, 5))
    X = {
        "binary": noisy > 0,
        "spin": np.sign(noisy),
        "categorical": np.digitize(noisy, [-0.5, 0.5]),
        "gaussian": 1e6 + noisy,
    }[visible]
    options = {"visible": visible, "hidden": hidden, "optimizer": optimizer, "random_state": 0}
    needs_many = visible == "gaussian" and hidden in ("binary", "spin")  # to make up a line
    rbm = RBM(64 if needs_many else 8, **options).fit(X)
    if visible == "gaussian":
        best = -stats.multivariate_normal(cov=1 + np.eye(5) / 4).entropy()
        independent = -5 * stats.norm(scale=1.25**0.5).entropy()
    else:
        best = -stats.entropy(np.unique(X, axis=0, return_counts=True)[1])
        independent = -5 * stats.entropy(np.unique(X, return_counts=True)[1])
    gain = rbm.log_likelihood(X, n_runs=32, n_steps=2000).value - independent
    assert 2 / 3 < gain / (best - independent) < 1.1
