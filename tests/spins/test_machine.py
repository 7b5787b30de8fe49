import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from fastrbm import BoltzmannMachine, Ising
from fastrbm._core.diagnostics import MixingWarning
from fastrbm._core.enumeration import states
from fastrbm.spins import sample
from tests.contract.cases import clusters
from tests.spins.models import all_spins, energies, glass, probabilities
from tests.statistics import follows, state_numbers

METHODS = [
    {"method": "pseudo"},
    {"n_hidden": 3, "n_iter": 30},
    {"n_hidden": 3, "n_iter": 30, "method": "anneal"},
]
each_method = pytest.mark.parametrize("params", METHODS, ids=["pseudo", "pcd", "anneal"])


def planted(n_visible, n_hidden, **params):
    """A machine with given parameters, and the exact probabilities of its visible states."""
    model = glass(n_visible + n_hidden, scale=0.4)
    machine = BoltzmannMachine(n_hidden, n_iter=1, random_state=0, **{"method": "pcd"} | params)
    machine.fit(states(n_visible))
    machine.weights_, machine.biases_ = -model.J, -model.h
    return machine, probabilities(model).reshape(-1, 2**n_visible).sum(axis=0)


@pytest.mark.parametrize("n_hidden", [0, 3])
def test_exact_quantities_match_enumeration(n_hidden):
    (machine, p), X = planted(4, n_hidden), states(4)
    log_z = logsumexp(-energies(machine.to_ising(), all_spins(4 + n_hidden)))
    assert machine.log_partition().value == pytest.approx(log_z)
    assert_allclose(-machine.free_energy(X), np.log(p) + log_z)
    assert machine.log_likelihood(X).value == pytest.approx(np.log(p).mean())
    assert machine.kl_divergence(X[[0, 0, 0, 5]]) == pytest.approx(
        0.75 * np.log(0.75 / p[0]) + 0.25 * np.log(0.25 / p[5])
    )
    pseudo = sum(np.log(p / (p + p[np.arange(16) ^ 1 << unit])) for unit in range(4))
    assert_allclose(machine.score_samples(X), pseudo)
    numbers = np.random.default_rng(0).integers(15, size=2000)  # many rows for so few states
    assert_allclose(machine.score_samples(X[numbers]), pseudo[numbers])
    shares = np.bincount(numbers) / 2000
    assert machine.kl_divergence(X[numbers]) == pytest.approx(shares @ np.log(shares / p[:15]))


@pytest.mark.parametrize("field", [100, -100, 1000])
def test_a_huge_hidden_field_gives_an_exact_free_energy(field):
    machine, _ = planted(1, 1)
    machine.weights_, machine.biases_ = np.zeros((2, 2)), np.array([0.0, field])
    assert_allclose(machine.free_energy([[0], [1]]), -abs(field))


@pytest.mark.parametrize("method", ["pcd", "anneal"])
def test_samples_and_conditional_samples_match_enumeration(method):
    machine, p = planted(4, 2, method=method, schedule=[3, 2] + [1] * 20)
    assert follows(state_numbers(machine.sample(5000)), p)
    given = [np.nan, np.nan, 0, 1]
    for draws in (machine.sample(3000, given=given), machine.impute([given] * 3000)):
        assert (draws[:, 2:] == [0, 1]).all()
        assert follows(state_numbers(draws[:, :2]), p[8:12])


@pytest.mark.parametrize(
    ("params", "n_rows"),
    [({}, 50_000), ({"method": "pcd", "n_iter": 10, "batch_size": 200}, 20_000)],
    ids=["pseudo", "pcd"],
)
def test_planted_couplings_are_recovered(params, n_rows):
    model = glass(20, scale=0.2)
    machine = BoltzmannMachine(random_state=0, **params).fit(sample(model, n_rows, rng=0))
    found = machine.to_ising()
    assert np.sqrt(np.mean((found.J - model.J) ** 2)) < 2.5 / np.sqrt(n_rows)
    assert np.sqrt(np.mean((found.h - model.h) ** 2)) < 4 / np.sqrt(n_rows)


def test_pairs_that_are_never_on_together_get_no_large_weight():
    model = glass(30, scale=0.06)
    model.h += 2  # so that a unit is on in 2% of the rows
    found = BoltzmannMachine().fit(sample(model, 5000, rng=0)).to_ising()
    assert np.std(found.J - model.J) < 0.1  # a fixed alpha of 0.1 gives 0.5


def test_one_strong_coupling_among_none_is_not_shrunk():
    J = np.zeros((40, 40))
    J[0, 1] = 1.5
    found = BoltzmannMachine().fit(sample(Ising(J), 2000, rng=0)).to_ising()
    assert found.J[0, 1] == pytest.approx(1.5, abs=3 * np.cosh(1.5) / np.sqrt(2000))


def test_the_pseudo_likelihood_is_at_its_maximum():
    X = clusters(200, 6)[0]
    machine = BoltzmannMachine(alpha=3.0, tol=1e-9).fit(X)
    spins = 2 * X - 1
    slopes = spins - np.tanh(spins @ machine.weights_ + machine.biases_)
    by_weight = (spins.T @ slopes + slopes.T @ spins) * (1 - np.eye(6))
    assert_allclose(by_weight, 3.0 * machine.weights_, atol=1e-4)
    assert_allclose(slopes.sum(axis=0), 0, atol=1e-4)
    with pytest.warns(ConvergenceWarning, match="n_iter"):
        BoltzmannMachine(n_iter=2).fit(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each_method
def test_a_warm_start_goes_on(params):
    X = clusters(200, 8)[0]
    machine = BoltzmannMachine(random_state=0, **params | {"n_iter": 2, "warm_start": True})
    first = machine.fit(X).score(X)
    assert machine.fit(X).score(X) > first
    assert machine.n_iter_ == 4


@pytest.mark.parametrize("method", ["pcd", "anneal"])
def test_hidden_units_learn_what_pairs_cannot(method):
    parity = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    assert BoltzmannMachine().fit(parity).kl_divergence(parity) == pytest.approx(np.log(2))
    machine = BoltzmannMachine(6, method=method, n_iter=1000, learning_rate=0.1, alpha=0)
    assert machine.set_params(random_state=0).fit(parity).kl_divergence(parity) < 0.3


@each_method
def test_coding_and_inversion_do_not_matter(params):
    X = clusters(300, 12)[0]
    plain, spins, inverted = (
        BoltzmannMachine(random_state=0, **params).fit(rows) for rows in (X, 2 * X - 1, 1 - X)
    )
    assert_array_equal(plain.weights_, spins.weights_)
    assert_array_equal(2 * plain.impute([[np.nan] * 12]) - 1, spins.impute([[np.nan] * 12]))
    assert inverted.kl_divergence(1 - X) == pytest.approx(plain.kl_divergence(X), abs=0.1)


@pytest.mark.filterwarnings("ignore::fastrbm._core.diagnostics.MixingWarning")
def test_draws_differ_and_a_refit_repeats_them():
    X, machine = clusters(100, 8)[0], BoltzmannMachine(random_state=42)
    first, second = machine.fit(X).sample(50), machine.sample(50)
    assert not np.array_equal(first, second)
    assert_array_equal([machine.fit(X).sample(50), machine.sample(50)], [first, second])


@each_method
def test_two_clusters_keep_their_shares_or_the_machine_says_so(params):
    rng = np.random.default_rng(0)
    X = (np.arange(1000) < 800)[:, None] ^ (rng.random((1000, 24)) < 0.03)
    machine = BoltzmannMachine(random_state=0, **params).fit(X)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MixingWarning)
        share = np.mean(machine.sample(2000).mean(axis=1) > 0.5)
    assert caught or share == pytest.approx(0.8, abs=0.05)


def test_rare_ones_stay_rare():
    X = np.random.default_rng(0).random((1000, 200)) < 0.002
    draws = BoltzmannMachine(5, n_iter=2, random_state=0).fit(X).sample(500, burn_in=20, thin=2)
    assert draws.mean() == pytest.approx(X.mean(), rel=0.5)


def test_what_cannot_be_done_is_refused():
    with pytest.raises(ValueError, match="Scale"):
        BoltzmannMachine().fit([[0, 255]])
    with pytest.raises(ValueError, match="n_hidden=0"):
        BoltzmannMachine(1, method="pseudo").fit([[0, 1]])
    machine = BoltzmannMachine(30, n_iter=1).fit([[0, 1]])
    with pytest.raises(ValueError, match="at most 25 units"):
        machine.log_likelihood([[0, 1]])
    with pytest.raises(ValueError, match="at most 16 hidden"):
        machine.free_energy([[0, 1]])
