import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrbm import BoltzmannMachine, Hopfield, ModernHopfield, anneal
from tests.spins.models import flipped, glass, random_patterns

da = pytest.importorskip("dask.array")
PATTERNS = random_patterns(3, 40)
PROBES = flipped(np.tile(PATTERNS, (20, 1)), 0.2)


@pytest.mark.parametrize("density", [1.0, 0.03])
@pytest.mark.parametrize(
    "options",
    [
        {"n_reads": 1},
        {"n_reads": 45, "clamp": {3: 1}},
        {"n_reads": 5, "n_replicas": 3},
        {"initial_states": random_patterns(7, 270)},
    ],
    ids=lambda options: "-".join(options),
)
def test_reads_on_workers_are_the_very_same(client, density, options):
    model = glass(270, density=density)
    here, there = (anneal(model, n_sweeps=10, rng=0, client=c, **options) for c in (None, client))
    assert_array_equal(there.states, here.states, strict=True)
    assert_array_equal(there.energies, here.energies)
    assert_array_equal(there.schedule, here.schedule)


def test_workers_keep_a_time_limit(client):
    reads = anneal(glass(20), 4, 10**12, time_limit=0.2, client=client)
    assert len(reads.states) == 4


@pytest.mark.parametrize(
    ("model", "methods"),
    [
        (Hopfield(), ["recall", "predict", "overlap", "energy"]),
        (ModernHopfield(), ["recall", "predict", "energy"]),
        (BoltzmannMachine(2, n_iter=1), ["free_energy", "score_samples"]),
    ],
    ids=["Hopfield", "ModernHopfield", "BoltzmannMachine"],
)
def test_dask_rows_are_answered_block_by_block(model, methods):
    model.fit(PATTERNS)
    for name in methods:
        method = getattr(model, name)
        assert_allclose(method(da.from_array(PROBES, (25, -1))).compute(), method(PROBES))


def test_blocks_of_a_warm_recall_get_their_own_noise():
    memory = Hopfield(temperature=5.0, random_state=0).fit(PATTERNS)
    states = np.asarray(memory.recall(da.ones((4, 40), chunks=(1, -1))))
    assert len(np.unique(states, axis=0)) == 4
