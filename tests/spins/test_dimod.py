import unittest

import numpy as np
import pytest

from tests.statistics import follows, state_numbers

dimod = pytest.importorskip("dimod")
Sampler = pytest.importorskip("fastrbm.spins.dimod").SimulatedAnnealingSampler


@dimod.testing.load_sampler_bqm_tests(Sampler)
class TestDimodsOwn(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(Sampler())


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_it_finds_the_exact_solvers_energy(vartype):
    bqm = dimod.generators.gnp_random_bqm(list("qwertyuiop"), 0.6, vartype, random_state=0)
    samples = Sampler().sample(bqm, num_reads=10, seed=0)
    dimod.testing.assert_sampleset_energies(samples, bqm)
    assert len(samples) == 10
    assert samples.first.energy == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy)


def test_initial_states_keep_their_labels():
    bqm, start = dimod.BQM({"a": 1, "b": 1}, {}, 0, "BINARY"), {"b": 1, "a": 0}
    assert Sampler().sample(bqm, initial_states=start, num_sweeps=0).first.sample == start


@pytest.mark.parametrize(
    "options",
    [
        {"beta_range": (0.7, 0.7), "num_sweeps": 30},
        {"beta_range": (0, 0.7), "beta_schedule_type": "linear", "num_sweeps_per_beta": 50},
        {"beta_schedule": [0, 0.7], "beta_schedule_type": "custom", "num_sweeps_per_beta": 30},
    ],
    ids=str,
)
def test_a_given_beta_is_sampled(options):
    samples = Sampler().sample_ising(
        {0: 1, 1: 0.3}, {(0, 1): 0.5}, num_reads=2000, seed=0, **options
    )
    energies = np.array([-0.8, 0.2, -1.2, 1.8])
    assert follows(state_numbers(samples.record.sample > 0), np.exp(-0.7 * energies))
