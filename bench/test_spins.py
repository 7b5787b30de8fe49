"""Annealing, Hopfield recall and Boltzmann machine sampling beside their peers."""

import os
import random
from functools import cache, partial

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from bench import openjij_peer
from fastrbm import BoltzmannMachine, Hopfield, Ising, anneal
from fastrbm.io import read_gset
from fastrbm.spins import sample
from tests.reference import spins as reference
from tests.spins.models import flipped, glass, random_patterns

GSET = ["G1", "G11", "G14", "G22", "G43", "G55"]
ANNEALERS = ["fastrbm", "dwave-samplers", "OpenJij"]


def mean_and_error(values):
    error = f" ± {np.std(values, ddof=1) / np.sqrt(len(values)):.1f}" if len(values) > 1 else ""
    return f"{np.mean(values):,.1f}{error}"


@pytest.fixture(autouse=True)
def one_pool(who):
    """These peers are fastest if BLAS's threads do not spin against their own."""
    with threadpool_limits(1 if who in ("Numba", "scikit-learn") else None, "blas"):
        yield


def numba_loops():
    pytest.importorskip("numba")
    return pytest.importorskip("bench.spins_numba")


def as_bqm(model):
    sign, pairs = -1 if model.maximize else 1, sparse.triu(model.J)
    return pytest.importorskip("dimod").BQM.from_numpy_vectors(
        sign * model.h, (pairs.row, pairs.col, sign * pairs.data), sign * model.offset, "SPIN"
    )


def annealer(who, model):
    """A function from numbers of reads and sweeps to energies. The model is built beforehand."""
    if who == "fastrbm":
        return lambda n_reads, n_sweeps: anneal(model, n_reads, n_sweeps).energies
    sign, bqm = -1 if model.maximize else 1, as_bqm(model)
    if who == "OpenJij":
        python = os.environ.get("OPENJIJ_PYTHON") or pytest.skip("OPENJIJ_PYTHON is not set")
        peer = openjij_peer.Sampler(python, bqm, sparse=sparse.issparse(model.J))
        return lambda n_reads, n_sweeps: sign * np.array(peer.ask(n_reads, n_sweeps))
    sampler = pytest.importorskip("dwave.samplers").SimulatedAnnealingSampler()
    return lambda n_reads, n_sweeps: (
        sign * sampler.sample(bqm, num_reads=n_reads, num_sweeps=n_sweeps).record.energy
    )


def race_annealers(race, who, name, model, n_reads):
    run = annealer(who, model)
    race(
        f"Anneal {name}, {n_reads} x 1,000 sweeps",
        who,
        lambda: run(n_reads, 1000),
        quality=mean_and_error,
        rounds=5 if who == "fastrbm" else 3 if n_reads == 1 and sparse.issparse(model.J) else 1,
        warm_up=lambda: annealer(who, glass(20))(1, 10),
        settle=0.2,
    )


@pytest.mark.parametrize("who", ANNEALERS)
@pytest.mark.parametrize("name", GSET)
@pytest.mark.parametrize("n_reads", [64, 1])
def test_gset(race, public_data, who, name, n_reads):
    race_annealers(race, who, name, read_gset(public_data("gset") / f"{name}.txt"), n_reads)


@pytest.mark.parametrize("who", ANNEALERS)
@pytest.mark.parametrize("n_reads", [64, 1])
def test_dense_glass(race, who, n_reads):
    model = Ising(glass(1000).J / np.sqrt(1000))
    race_annealers(race, who, "a dense glass of 1,000", model, n_reads)


@pytest.mark.parametrize("who", ["fastrbm", "Numba", "hopfieldnetwork"])
@pytest.mark.parametrize("rule", ["hebb", "storkey"])
def test_recall(race, who, rule):
    patterns = random_patterns(100, 2000)
    targets = np.tile(patterns, (10, 1))
    probes, memory, options = flipped(targets, 0.2), Hopfield(rule).fit(patterns), {"rounds": 5}
    if who == "fastrbm":
        run = memory.recall
    elif who == "Numba":
        run = partial(numba_loops().recall, memory.weights_.astype(np.float32))
    else:
        network = pytest.importorskip("hopfieldnetwork.libary").HopfieldNetwork(2000)
        network.w, probes, options = (
            np.array(memory.weights_),
            probes[:25],
            {"scale": 40, "rounds": 1},
        )

        def run(probes):
            states = probes.astype(float)
            for state in states:
                network.set_initial_neurons_state(state)
                network.update_neurons(0, "async", run_max=True)
            return states

    race(
        f"Recall 1,000 probes, 2,000 units, 100 patterns, {rule}",
        who,
        lambda: run(probes),
        quality=lambda states: f"overlap {np.mean(states * targets[: len(states)]):.4f}",
        warm_up=lambda: run(probes[:2]),
        **options,
    )


@cache
def machine(kind):
    """120 visible and 60 hidden units: with random weights, or trained on noisy patterns."""
    X = flipped(np.tile(random_patterns(4, 120), (100, 1)), 0.1)
    trained = BoltzmannMachine(60, n_iter=20, random_state=0).fit(X)
    if kind == "random":
        model = glass(180, scale=0.7 / np.sqrt(180))
        trained.weights_, trained.biases_ = model.J, model.h
    return trained


@pytest.mark.filterwarnings("ignore::fastrbm._core.diagnostics.MixingWarning")
@pytest.mark.parametrize("who", ["fastrbm", "Numba"])
@pytest.mark.parametrize("kind", ["trained", "random"])
def test_sampling(race, who, kind):
    model = machine(kind)
    if who == "fastrbm":
        run = partial(model.sample, 6400)
    else:
        parameters = model.weights_.astype(np.float32), model.biases_.astype(np.float32)
        run = partial(numba_loops().gibbs, *parameters, 64, 100, 200, 10)
    race(
        f"Sample a {kind} machine, 180 units, 64 chains x 1,200 sweeps",
        who,
        run,
        quality=lambda s: (
            f"s'Ws {np.mean(s[:, :120] @ model.weights_[:120, :120] * s[:, :120]) * 120:.1f}"
        ),
        rounds=5,
        warm_up=run,
    )


@pytest.mark.parametrize("who", ["fastrbm", "plain Python"])
def test_reference_gibbs(race, who):
    model = glass(40, scale=0.1)
    weights, biases = (-model.J).tolist(), (-model.h).tolist()

    def loops():
        for spins in random_patterns(4, 40).tolist():
            for _ in range(520):
                reference.gibbs_sweep(weights, biases, spins, 1.0, random.random)

    run = partial(sample, model, 128, n_chains=4) if who == "fastrbm" else loops
    race("Reference: Gibbs, 40 units, 4 chains x 520 sweeps", who, run)


@pytest.mark.parametrize("who", ["fastrbm", "plain Python"])
def test_reference_recall(race, who):
    patterns = random_patterns(10, 200)
    memory, probes = Hopfield().fit(patterns), flipped(np.tile(patterns, (3, 1)), 0.2)
    weights = memory.weights_.tolist()

    def loops():
        return [reference.recall(weights, probe) for probe in probes.tolist()]

    run = partial(memory.recall, probes) if who == "fastrbm" else loops
    race("Reference: recall 30 probes, 200 units", who, run)
