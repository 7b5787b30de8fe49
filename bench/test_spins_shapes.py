"""Every public call of the spin models, on shapes that nothing was tuned to."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

from bench.test_spins import annealer, as_bqm, mean_and_error, numba_loops, one_pool  # noqa: F401
from fastrbm import BoltzmannMachine, Hopfield, Ising, ModernHopfield
from fastrbm.io import read_gset
from fastrbm.spins import sample
from tests.spins.models import all_spins, dense, flipped, glass, random_patterns

pytestmark = pytest.mark.filterwarnings("ignore::fastrbm._core.diagnostics.MixingWarning")


def shapes(names, *values):
    return pytest.mark.parametrize(names, values, ids=str)


def against(*peers):
    return pytest.mark.parametrize("who", ["fastrbm", *peers])


@cache
def problem(n_spins, degree):
    """A glass with real couplings and this mean degree; "full" is a dense matrix."""
    if degree == "full":
        return glass(n_spins)
    rng, n_edges = np.random.default_rng(0), n_spins * degree // 2
    places = rng.integers(n_spins, size=(2, n_edges))
    J = sparse.csr_array((rng.normal(size=n_edges), (places.min(0), places.max(0))), (n_spins,) * 2)
    return Ising(sparse.triu(J, 1), rng.normal(size=n_spins))


@against("dwave-samplers", "OpenJij")
@shapes(
    "n_spins, degree, n_reads, n_sweeps",
    (7, "full", 1, 1000),
    (7, "full", 2000, 100),
    (101, "full", 3, 1000),
    (101, 5, 17, 1000),
    (333, "full", 17, 100),
    (1003, 1, 5, 300),
    (1003, 10, 2, 1000),
    (1003, 100, 7, 100),
    (1003, 500, 2, 100),
    (1003, 10, 100, 10),
    (20_011, 3, 33, 10),
    (200_003, 3, 1, 10),
)
def test_anneal(race, who, n_spins, degree, n_reads, n_sweeps):
    run = partial(annealer(who, problem(n_spins, degree)), n_reads, n_sweeps)
    row = f"anneal: {n_spins:,} spins, degree {degree}, {n_reads:,} x {n_sweeps:,} sweeps"
    race(
        row, who, run, quality=mean_and_error, rounds=3 if n_spins < 1000 or who == "fastrbm" else 1
    )


@against("dwave-samplers")
@shapes("n_spins, degree, n_reads", (7, "full", 1), (61, "full", 10), (1003, 10, 10))
def test_dimod(race, who, n_spins, degree, n_reads):
    module = pytest.importorskip("fastrbm.spins.dimod" if who == "fastrbm" else "dwave.samplers")
    bqm = as_bqm(problem(n_spins, degree))
    run = partial(module.SimulatedAnnealingSampler().sample, bqm, num_reads=n_reads)
    row = f"dimod sampler: {n_spins:,} spins, degree {degree}, {n_reads} reads"
    race(row, who, run, quality=lambda samples: mean_and_error(samples.record.energy))


@against("dimod", "NumPy")
@shapes(
    "n_spins, degree, n_states",
    (7, "full", 1_000_000),
    (101, "full", 100),
    (1003, "full", 1000),
    (20_011, 3, 100),
)
def test_energy(race, who, n_spins, degree, n_states):
    model, states = problem(n_spins, degree), random_patterns(n_states, n_spins)

    def products():
        spins = states.astype(float)
        return np.einsum("ij,ij->i", spins @ model.J / 2 + model.h, spins)

    run = partial(model.energy, states) if who == "fastrbm" else products
    if who == "dimod":
        run = partial(as_bqm(model).energies, (states, range(n_spins)))
    row = f"Ising.energy: {n_spins:,} spins, degree {degree}, {n_states:,} states"
    race(row, who, run, rounds=1 if who == "dimod" else 5)


@against("dimod")
@shapes("n_spins, degree", (7, "full"), (1003, "full"), (20_011, 3))
def test_from_qubo(race, who, n_spins, degree):
    Q = problem(n_spins, degree).J
    Q = Q if degree == "full" else dict(Q.todok())
    run = partial(Ising.from_qubo, Q)
    if who == "dimod":
        run = partial(pytest.importorskip("dimod").BQM, Q, "BINARY")
    race(f"Ising.from_qubo: {n_spins:,} variables, a {type(Q).__name__}", who, run)


@against("NumPy")
@shapes("n_spins", 20_011, 200_003)
def test_read_gset(race, who, n_spins, tmp_path):
    edges, path = sparse.triu(problem(n_spins, 3).J), tmp_path / "graph.txt"
    table = np.column_stack([edges.row + 1, edges.col + 1, np.sign(edges.data)])
    np.savetxt(path, table, "%d", header=f"{n_spins} {edges.nnz}", comments="")

    def loadtxt():
        i, j, weights = np.loadtxt(path, skiprows=1, unpack=True)
        upper = sparse.csr_array((weights, (i - 1, j - 1)), shape=(n_spins,) * 2)
        return upper + upper.T

    run = partial(read_gset, path) if who == "fastrbm" else loadtxt
    race(f"read_gset: {edges.nnz:,} edges", who, run)


@against("Numba")
@shapes("n_spins, n_chains", (7, 1), (7, 2000), (101, 3), (333, 17), (1003, 1))
def test_sample(race, who, n_spins, n_chains):
    model, n_draws = glass(n_spins, scale=0.7 / np.sqrt(n_spins)), 50
    run = partial(sample, model, n_draws * n_chains, n_chains=n_chains)
    if who == "Numba":
        parameters = -model.J.astype(np.float32), -model.h.astype(np.float32)
        run = partial(numba_loops().gibbs, *parameters, n_chains, n_draws, 200, 10)
    race(
        f"sample: {n_spins:,} spins, {n_chains:,} chains x 700 sweeps",
        who,
        run,
        quality=lambda states: f"energy {model.energy(states).mean():.1f}",
        warm_up=run,
    )


def memory_task(n_units, n_patterns, n_probes):
    patterns = random_patterns(n_patterns, n_units)
    targets = patterns[np.arange(n_probes) % n_patterns]

    def overlap(states):
        return f"overlap {np.mean(states * targets):.3f}"

    return patterns, flipped(targets, 0.15), overlap


@against("NumPy")
@shapes("rule", "hebb", "storkey", "projection")
@shapes("n_units, n_patterns", (121, 7), (1003, 50))
def test_store(race, who, rule, n_units, n_patterns):
    patterns = random_patterns(n_patterns, n_units)

    def textbook():
        X = patterns.astype(np.float32)
        if rule != "storkey":
            return X.T @ X / n_units if rule == "hebb" else np.linalg.pinv(X) @ X
        weights = np.zeros((n_units, n_units), np.float32)
        for x in X:
            pair = np.array([x, (x / 2 - weights @ x) / n_units])
            weights *= 1 + 2 / n_units
            weights += pair.T @ pair[::-1]
            np.fill_diagonal(weights, 0)
        return weights

    run = partial(Hopfield(rule).fit, patterns) if who == "fastrbm" else textbook
    race(f"Hopfield.fit: {rule}, {n_units:,} units, {n_patterns} patterns", who, run, rounds=5)


@against("Numba")
@shapes(
    "rule, n_units, n_patterns, n_probes",
    ("hebb", 7, 1, 1_000_000),
    ("hebb", 121, 7, 100),
    ("hebb", 1003, 50, 1),
    ("hebb", 5003, 50, 100),
    ("projection", 121, 30, 10_000),
    ("projection", 1003, 200, 1),
    ("storkey", 1003, 200, 100),
)
def test_recall(race, who, rule, n_units, n_patterns, n_probes):
    patterns, probes, overlap = memory_task(n_units, n_patterns, n_probes)
    memory = Hopfield(rule).fit(patterns)
    run = partial(memory.recall, probes)
    if who == "Numba":
        run = partial(numba_loops().recall, memory.weights_.astype(np.float32), probes)
    row = f"Hopfield.recall: {rule}, {n_units:,} units, {n_patterns} patterns, {n_probes:,} probes"
    race(row, who, run, quality=overlap, warm_up=run)


@against("Numba")
@shapes("kind", "uint8", "DataFrame", "float64, half unknown")
def test_predict(race, who, kind):
    patterns, probes, _ = memory_task(333, 20, 5000)
    memory, X = Hopfield().fit(patterns > 0), (probes > 0).astype(np.uint8)
    X = pd.DataFrame(X.astype(float)) if kind == "DataFrame" else X
    X = np.where(np.arange(333) % 2, X, np.nan) if "unknown" in kind else X
    weights, stored = memory.weights_.astype(np.float32), patterns.T.astype(np.float32)

    def loops():
        spins = 2 * np.asarray(X, np.float32, order="C") - 1
        if "unknown" in kind:
            spins[unknown := np.isnan(spins)] = 0
            np.copyto(spins, np.sign(spins @ weights), where=unknown)
        return (numba_loops().recall(weights, spins) @ stored).argmax(axis=1)

    run = partial(memory.predict, X) if who == "fastrbm" else loops
    row = f"Hopfield.predict: 333 units, 5,000 probes, {kind}"
    race(
        row,
        who,
        run,
        quality=lambda found: f"{np.mean(found == np.arange(5000) % 20):.1%}",
        warm_up=run,
    )


@against("NumPy")
@shapes("method", "recall", "energy")
@shapes(
    "rule, n_units, n_patterns, n_probes", ("hebb", 1003, 50, 2000), ("storkey", 333, 50, 10_000)
)
def test_all_at_once(race, who, method, rule, n_units, n_patterns, n_probes):
    patterns, probes, _ = memory_task(n_units, n_patterns, n_probes)
    memory = Hopfield(rule, update="synchronous").fit(patterns)
    weights = memory.weights_.astype(np.float32)

    def products():
        states, moving = probes.astype(np.float32), np.arange(n_probes)
        if method == "energy":
            return -np.einsum("ij,ij->i", states @ weights, states) / 2
        for _ in range(100):
            old = states[moving]
            states[moving] = new = np.copysign(np.float32(1), old @ weights)
            if not len(moving := moving[(new != old).any(axis=1)]):
                break
        return states

    run = partial(getattr(memory, method), probes) if who == "fastrbm" else products
    name = "recall, synchronous" if method == "recall" else method
    race(f"Hopfield.{name}: {rule}, {n_units:,} units, {n_probes:,} probes", who, run)


@against("PyTorch")
@shapes("n_features, n_patterns, n_probes", (7, 100, 50_000), (333, 5003, 1000), (20_000, 50, 100))
def test_modern_recall(race, who, n_features, n_patterns, n_probes):
    rng = np.random.default_rng(0)
    patterns = rng.standard_normal((n_patterns, n_features), np.float32)
    targets = patterns[np.arange(n_probes) % n_patterns]
    probes = targets + 0.2 * rng.standard_normal(targets.shape, np.float32)
    memory = ModernHopfield().fit(patterns)
    run = partial(memory.recall, probes)
    if who == "PyTorch":  # two updates, the fewest that can show that a probe has settled
        torch = pytest.importorskip("torch")
        keys, queries = torch.from_numpy(patterns)[None, None], torch.from_numpy(probes)[None, None]
        attend = partial(
            torch.nn.functional.scaled_dot_product_attention,
            key=keys,
            value=keys,
            attn_mask=-memory.beta_ / 2 * keys.square().sum(-1)[..., None, :],
            scale=memory.beta_,
        )

        def run():
            return attend(attend(queries)).numpy()[0, 0]

    race(
        f"ModernHopfield.recall: {n_patterns:,} x {n_features:,}, {n_probes:,} probes",
        who,
        run,
        quality=lambda states: f"error {np.abs(states - targets).mean():.1e}",
    )


@against("scikit-learn")
@shapes("n_units, n_rows, bias", (7, 100, 0), (7, 300_000, 0), (61, 10_000, 0), (61, 20_000, 2))
def test_inverse_ising(race, who, n_units, n_rows, bias):
    """With a bias of 2, units are on in 2% of the rows, as neurons are."""
    model = glass(n_units, scale=0.5 / np.sqrt(n_units))
    model.h += bias
    X = sample(model, n_rows, rng=0)

    def regressions():
        weights = np.zeros((n_units, n_units))
        for unit, others in enumerate(~np.eye(n_units, dtype=bool)):
            fitted = LogisticRegression(alpha=1 / 80).fit(X[:, others], X[:, unit])
            weights[unit, others] = fitted.coef_[0] / 2
        return (weights + weights.T) / 2

    race(
        f"BoltzmannMachine.fit, pseudo: {n_units} units, {n_rows:,} rows, bias {bias}",
        who,
        (lambda: BoltzmannMachine().fit(X).weights_) if who == "fastrbm" else regressions,
        quality=lambda weights: f"error {np.std(weights + dense(model.J)):.4f}",
        rounds=2,
    )


@against("Numba")
@shapes(
    "n_visible, n_hidden, n_rows, batch_size",
    (7, 3, 100, 1),
    (121, 33, 2000, 64),
    (333, 101, 2000, 2000),
)
def test_learning(race, who, n_visible, n_hidden, n_rows, batch_size):
    X = memory_task(n_visible, 4, n_rows)[1]
    machine = BoltzmannMachine(n_hidden, n_iter=3, batch_size=batch_size)
    run = partial(machine.fit, X)
    if who == "Numba":
        run = partial(numba_loops().learn, X, n_hidden, batch_size, 3)
    row = f"BoltzmannMachine.fit, pcd: {n_visible} + {n_hidden} units, batches of {batch_size:,}"
    race(row, who, run, warm_up=run)


@against("NumPy")
@shapes("n_units, n_rows", (7, 1_000_000), (333, 10_000))
def test_scores(race, who, n_units, n_rows):
    X = random_patterns(n_rows, n_units)
    machine = BoltzmannMachine(method="pcd", n_iter=1).fit(X[:100])

    def products():
        fields = X.astype(float) @ machine.weights_ + machine.biases_
        return -np.log1p(np.exp(-2 * X * fields)).sum(axis=1)

    run = partial(machine.score_samples, X) if who == "fastrbm" else products
    row = f"BoltzmannMachine.score_samples: {n_units} units, {n_rows:,} rows"
    race(row, who, run, quality=lambda scores: f"{scores.mean():.2f}")


@against("NumPy")
@shapes("method", "free_energy", "log_partition")
def test_exact_sums(race, who, method):
    X, machine = random_patterns(10_000, 13), BoltzmannMachine(7, n_iter=1, random_state=0)
    weights, biases = machine.fit(X[:100]).weights_, machine.biases_

    def own_terms(spins, units):
        return np.einsum("ij,ij->i", spins @ weights[units, units] / 2 + biases[units], spins)

    def products():
        rows, hidden = X.astype(float) if method == "free_energy" else all_spins(13), all_spins(7)
        terms = rows @ (weights[:13, 13:] @ hidden.T) + own_terms(hidden, slice(13, 20))
        log_weights = logsumexp(terms, axis=1) + own_terms(rows, slice(13))
        return -log_weights.mean() if method == "free_energy" else logsumexp(log_weights)

    def ours():
        is_free = method == "free_energy"
        return machine.free_energy(X).mean() if is_free else machine.log_partition().value

    run = ours if who == "fastrbm" else products
    race(f"BoltzmannMachine.{method}: 13 + 7 units", who, run, quality="{:.4f}".format)
