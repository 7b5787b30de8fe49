import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from fastrbm import ModernHopfield

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)])
def test_the_modern_memory_holds_more_patterns_than_features(scale, offset):
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(500, 40)) * rng.uniform(0.5, 2, (500, 1))
    probes = patterns + rng.normal(0, 0.2, patterns.shape)
    probes[:, :8] = np.nan
    memory = ModernHopfield().fit(offset + scale * patterns[:200])
    memory.partial_fit(offset + scale * patterns[200:])
    assert_allclose((memory.recall(offset + scale * probes) - offset) / scale, patterns, atol=0.02)
    assert_array_equal(memory.predict(offset + scale * probes), range(500))


@pytest.mark.parametrize("beta", [3.0, 30.0, 300.0, 3000.0])
def test_modern_recall_ends_where_plain_updates_do(beta):
    patterns, states = np.random.default_rng(0).normal(size=(2, 200, 3))
    recalled = ModernHopfield(beta, max_sweeps=30, tol=0).fit(patterns).recall(states)
    for _ in range(30):
        states = softmax(-beta / 2 * cdist(states, patterns, "sqeuclidean"), axis=1) @ patterns
    assert_allclose(recalled, states, atol=1e-9)


@pytest.mark.parametrize("similarity", ["dot", "euclidean"])
def test_a_modern_update_is_attention_and_lowers_the_energy(similarity):
    patterns, probes = np.random.default_rng(0).normal(size=(2, 12, 5))
    memory = ModernHopfield(0.8, similarity=similarity, max_sweeps=1).fit(patterns)
    scores = probes @ patterns.T - (similarity == "euclidean") * (patterns**2).sum(axis=1) / 2
    weights = np.exp(0.8 * scores)
    assert_allclose(memory.recall(probes), weights @ patterns / weights.sum(axis=1, keepdims=True))
    assert_allclose(memory.energy(probes), (probes**2).sum(1) / 2 - np.log(weights.sum(1)) / 0.8)
    assert (memory.energy(memory.recall(probes)) < memory.energy(probes)).all()


@pytest.mark.parametrize("similarity", ["dot", "euclidean"])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize(("n_patterns", "n_features"), [(1, 1), (9, 3), (21, 300)])
def test_an_update_leaves_unknown_values_out(similarity, dtype, error, n_patterns, n_features):
    rng, beta = np.random.default_rng(0), 9 / n_features
    patterns = rng.normal(size=(n_patterns, n_features)).astype(dtype)
    probes = rng.normal(size=(70, n_features)).astype(dtype)
    probes[40:][rng.random((30, n_features)) < 0.3] = np.nan
    x = probes[:, None].astype(float)
    terms = x * patterns if similarity == "dot" else -((x - patterns) ** 2) / 2
    memory = ModernHopfield(beta, similarity=similarity, max_sweeps=1).fit(patterns)
    recalled = memory.recall(probes)
    assert recalled.dtype == dtype
    assert_allclose(recalled, softmax(beta * np.nansum(terms, 2), axis=1) @ patterns, atol=error)
    assert_array_equal(memory.recall(probes[5]), recalled[5])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_patterns_drop_out_and_change_nothing(dtype):
    """Some probes are near one pattern, some between two, and some mislead or lack their start."""
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(30, 600)).astype(dtype)
    probes = patterns[np.arange(80) % 30] + rng.normal(0, 0.1, (80, 600)).astype(dtype)
    probes[32:48] = (patterns[:16] + patterns[14:]) / 2
    probes[48:64, :40], probes[70:, :100] = patterns[:16, :40], np.nan
    memory = ModernHopfield(0.5, max_sweeps=1).fit(patterns)
    scores = -np.nansum((probes[:, None].astype(float) - patterns) ** 2, axis=2) / 4
    recalled = memory.recall(probes)
    assert_allclose(recalled, softmax(scores, axis=1) @ patterns, atol=1e3 * np.finfo(dtype).eps)
    assert_array_equal(recalled[::9], [memory.recall(probe) for probe in probes[::9]])
    assert_allclose(memory.energy(probes[:70]), -2 * logsumexp(scores[:70], axis=1))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_single_precision_data_of_any_scale_is_recalled(scale):
    patterns = np.float32(scale) * np.random.default_rng(0).standard_normal((50, 30), np.float32)
    assert_array_equal(ModernHopfield().fit(patterns).recall(patterns * np.float32(0.9)), patterns)
