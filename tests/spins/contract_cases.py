import numpy as np

from fastrbm import BoltzmannMachine, Hopfield, ModernHopfield, anneal
from fastrbm.spins import sample
from tests.contract.cases import FunctionCase, ModelCase
from tests.spins.models import flipped, glass, random_patterns

SPARSE, DENSE = glass(300, density=0.03), glass(270)


def changed_share(model, X, y):
    return np.abs(model.recall(X[:60]) - X[:60]).mean()


def memory_output(model, X):
    return np.append(model.energy(X), model.recall(X[:70]))


def machine_case(label, params, **options):
    return ModelCase(
        BoltzmannMachine,
        params,
        output=lambda model, X: model.free_energy(X),
        loss=lambda model, X, y: -model.score(X[:100]),
        slack=1.0,
        real_valued=False,
        label=f"BoltzmannMachine-{label}",
        **options,
    )


def annealing(label, model, **options):
    return FunctionCase(
        f"anneal-{label}",
        lambda seed: anneal(model, n_sweeps=30, rng=seed, **options).states,
        lambda: lambda: anneal(model, n_sweeps=10**12, **options),
    )


def noisy_recall(seed, max_sweeps=3):
    patterns = random_patterns(9, 200)
    memory = Hopfield(temperature=0.5, max_sweeps=max_sweeps, random_state=seed).fit(patterns)
    return memory.recall(flipped(np.tile(patterns, (12, 1)), 0.2))


CASES = [
    ModelCase(Hopfield, {}, memory_output, changed_share, slack=0.02, real_valued=False),
    ModelCase(ModernHopfield, {}, memory_output, changed_share, slack=0.02),
    machine_case(
        "pseudo",
        {"alpha": 10.0},
        large={"tol": 0.01},
        exempt={"test_a_huge_learning_rate_is_an_error": "L-BFGS finds its own steps"},
    ),
    machine_case(
        "pcd", {"n_hidden": 2, "n_iter": 8}, large={"n_iter": 1}, endless={"n_iter": 10**9}
    ),
    annealing("sparse-lanes", SPARSE, n_reads=70),
    annealing("dense-lanes", DENSE, n_reads=70),
    annealing("sparse", SPARSE, n_reads=2),
    annealing("dense", DENSE, n_reads=5),
    annealing("tempering", SPARSE, n_reads=11, n_replicas=6),
    FunctionCase(
        "spins-sample",
        lambda seed: sample(DENSE, 100, 100.0, n_chains=9, burn_in=3, thin=2, rng=seed),
        lambda: lambda: sample(DENSE, 100, burn_in=10**9),
    ),
    FunctionCase("Hopfield-recall", noisy_recall, lambda: lambda: noisy_recall(0, 10**9)),
]
