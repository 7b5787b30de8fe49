import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastrbm import Ising, anneal
from fastrbm.io import read_gset, read_qubo
from fastrbm.spins.annealing import Annealing
from tests.contract.support import cut_short, interrupt, ticking
from tests.spins.models import all_spins, dense, energies, glass

BEST_CUTS = {"G1": 11624, "G11": 564, "G14": 3064, "G22": 13359, "G43": 6660, "G55": 10299}
BEST_VALUES = {"bqp50_1": 2098, "bqp250_1": 45607, "bqp500_1": 116586}


def assert_as_good(found, expected):
    error = np.hypot(found.std(), expected.std()) / np.sqrt(len(found))
    assert found.mean() <= expected.mean() + 4 * error + 1e-9


@pytest.mark.parametrize("options", [{}, {"n_reads": 3}, {"n_reads": 1, "n_replicas": 8}], ids=str)
def test_the_ground_state_of_a_small_glass(options):
    model = glass(14)
    reads = anneal(model, rng=0, **options)
    assert reads.best_energy == pytest.approx(energies(model, all_spins(14)).min())
    assert_allclose(reads.energies, energies(model, reads.states))


@pytest.mark.parametrize("density", [1.0, 0.02])
@pytest.mark.parametrize("n_reads", [1, 20])
def test_no_single_flip_improves_a_read(density, n_reads):
    model = glass(260, density=density)
    states = anneal(model, n_reads, 3, rng=0).states
    assert (states * (states @ dense(model.J) + model.h)).max() < 1e-4


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e9, 1e200])
def test_scale_does_not_matter(scale):
    plain = anneal(glass(150, density=0.05), 64, 100, rng=0)
    scaled = anneal(glass(150, density=0.05, scale=scale), 64, 100, rng=1)
    assert_as_good(scaled.energies / scale, plain.energies)


@pytest.mark.parametrize("odd_one", [1e-12, 1e9])
def test_one_outlying_coupling_does_not_matter(odd_one):
    model = glass(150, density=0.05)
    pair = sparse.csr_array([[0, odd_one], [odd_one, 0]])
    joined = Ising(sparse.block_diag([pair, model.J]), np.append([0, 0], model.h))
    states = anneal(joined, 64, 100, rng=1).states
    assert (states[:, 0] != states[:, 1]).all()
    assert_as_good(model.energy(states[:, 2:]), anneal(model, 64, 100, rng=0).energies)


@pytest.mark.parametrize("n_reads", [1, 8])
def test_fields_alone_give_the_ground_state(n_reads):
    h = 0.001 * (-1.0) ** np.arange(100)
    assert_allclose(anneal(Ising(np.zeros((100, 100)), h), n_reads, rng=0).energies, -0.1)


@pytest.mark.parametrize("J", [{}, [], np.zeros((0, 0)), np.zeros((3, 3))], ids=str)
def test_an_empty_model_gives_the_offset(J):
    assert_array_equal(anneal(Ising(J, offset=2.5), 5).energies, [2.5] * 5)


def test_initial_states_are_used_and_never_worsened():
    model = glass(60)
    starts = anneal(model, 5, rng=0).states
    assert_array_equal(anneal(model, n_sweeps=0, initial_states=starts).states, starts)
    hot = {"initial_states": starts, "schedule": [100.0], "n_sweeps": 50, "rng": 0}
    assert_array_equal(anneal(model, **hot).states, starts)
    assert anneal(model, **hot, keep_best=False, descend=False).best_energy > -150
    with pytest.raises(ValueError, match="5 initial_states for 4 reads"):
        anneal(model, 4, initial_states=starts)


def test_clamped_spins_stay():
    model, spins = glass(10), all_spins(10)
    allowed = spins[(spins[:, 2] == 1) & (spins[:, 7] == -1)]
    reads = anneal(model, clamp={2: 1, 7: -1}, rng=0)
    assert (reads.states[:, [2, 7]] == [1, -1]).all()
    assert reads.best_energy == pytest.approx(energies(model, allowed).min())


def test_a_found_schedule_can_be_given_back():
    reads = anneal(glass(40), 8, 20, rng=0)
    assert_array_equal(anneal(glass(40), 8, 20, 0, schedule=reads.schedule).states, reads.states)


@pytest.mark.parametrize("density", [1.0, 0.03])
@pytest.mark.parametrize("n_replicas", [1, 3])
def test_any_range_of_reads_gives_the_same_reads(density, n_replicas):
    model = glass(270, density=density)
    whole = anneal(model, 45, 10, rng=0, n_replicas=n_replicas)
    job = pickle.loads(pickle.dumps(Annealing(model, 45, 10, 0, n_replicas=n_replicas)))
    for start, stop in [(0, 1), (1, 38), (38, 45)]:
        part = job.run(start, stop)
        assert_array_equal(part.states, whole.states[start:stop])
        assert_array_equal(part.energies, whole.energies[start:stop])


def test_a_time_limit_ends_a_long_read_cold(monkeypatch):
    model, clock = glass(100), ticking(0.05)
    monkeypatch.setattr("fastrbm._core.slices.time", clock)
    monkeypatch.setattr("fastrbm.spins.annealing.time", clock)
    reads = anneal(model, 1, 10**8, time_limit=3, keep_best=False, descend=False)
    assert 2.5 < clock.perf_counter() < 3.5
    assert reads.best_energy < 0.85 * anneal(model, rng=0).best_energy


def test_ctrl_c_keeps_the_best_state_so_far():
    model = glass(30)
    kept = cut_short(lambda: anneal(model, 1, 10**8, rng=0)).result
    assert kept.best_energy == pytest.approx(anneal(model, rng=0).best_energy)


def test_ctrl_c_stops_one_long_read():
    assert interrupt(lambda: anneal(glass(30), 1, 10**8, rng=0), after=0.15) < 0.5


def test_verbose_changes_nothing_else(capsys):
    states = anneal(glass(20), 5, 10, rng=0, verbose=1).states
    assert "5/5" in capsys.readouterr().err
    assert_array_equal(states, anneal(glass(20), 5, 10, rng=0).states)


@pytest.mark.parametrize(
    "options",
    [{"n_reads": 0}, {"n_sweeps": -1}, {"schedule": [1, 0]}, {"time_limit": 0}, {"clamp": [1]}],
    ids=str,
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        anneal(glass(3), **options)


@pytest.mark.parametrize("n_spins", [50_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_memory_follows_edges_plus_spins_times_reads(n_spins):
    signs = np.random.default_rng(0).choice([-1.0, 1.0], n_spins)
    J = sparse.diags_array([signs[1:], signs[1000:]], offsets=[1, 1000], shape=(n_spins,) * 2)
    tracemalloc.start()
    try:
        reads = anneal(Ising(J), 16, 10, rng=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100 * J.nnz + 8 * n_spins * 16
    assert reads.energies.max() < -1.25 * n_spins


@pytest.mark.parametrize("name", BEST_VALUES)
def test_beasley_problems_are_solved(public_data, name):
    model = read_qubo(public_data("qubo") / f"{name}.qubo", maximize=True)
    assert anneal(model, rng=0).best_energy == BEST_VALUES[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", BEST_CUTS)
def test_gset_reaches_the_best_known_cuts(public_data, name):
    model = read_gset(public_data("gset") / f"{name}.txt")
    allowed = 0.002 if name in ("G14", "G55") else 0
    assert anneal(model, 128, 20_000, rng=0).best_energy >= BEST_CUTS[name] * (1 - allowed)
