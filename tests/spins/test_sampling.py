import numpy as np
import pytest

from fastrbm import Ising
from fastrbm._core.diagnostics import MixingWarning
from fastrbm.spins import sample
from tests.spins.models import all_spins, glass, probabilities
from tests.statistics import follows, state_numbers

pytestmark = pytest.mark.filterwarnings("error::fastrbm._core.diagnostics.MixingWarning")


@pytest.mark.parametrize("n_replicas", [1, 5])
def test_samples_match_enumeration(n_replicas):
    model = glass(10)
    states = sample(model, 20_001, 2.5, thin=20, n_replicas=n_replicas, rng=0)
    assert states.shape == (20_001, 10)
    assert follows(state_numbers(states > 0), probabilities(model, 2.5))
    assert not follows(state_numbers(states > 0), probabilities(model, 2.8))


def test_clamping_conditions():
    model = glass(6, scale=0.5)
    states = sample(model, 5000, clamp={5: 1}, rng=0)
    assert (states[:, 5] == 1).all()
    assert follows(state_numbers(states[:, :5] > 0), probabilities(model)[32:])


def test_a_maximised_qubo_is_sampled_in_its_own_terms():
    model = Ising.from_qubo([[1, -2], [0, 0.5]], maximize=True)
    assert follows(state_numbers(sample(model, 5000, rng=0)), np.exp([0, 1, 0.5, -0.5]))


def test_a_free_spin_does_not_alternate():
    draws = sample(Ising([[0]]), 2000, n_chains=1, thin=1, rng=0)
    assert follows(state_numbers(draws.reshape(-1, 2) > 0), np.ones(4))


def test_stuck_chains_are_reported_and_tempering_frees_them():
    magnet = Ising(np.triu(np.full((16, 16), -0.4), 1), np.full(16, -np.log(4) / 32))
    with pytest.warns(MixingWarning, match="did not mix"):
        sample(magnet, 1, rng=0)
    share = np.mean(sample(magnet, 3200, n_replicas=12, thin=40, rng=0).sum(axis=1) > 0)
    exact = probabilities(magnet)[all_spins(16).sum(axis=1) > 0].sum()
    assert share == pytest.approx(exact, abs=0.05)
