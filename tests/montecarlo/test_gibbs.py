import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from fastrbm.montecarlo import _gibbs, gibbs
from fastrbm.montecarlo._chains import collect
from tests.montecarlo.targets import agrees, fits

pytestmark = pytest.mark.filterwarnings("error")
COVARIANCE = np.array([[1, 0.8, 0], [0.8, 1, -0.6], [0, -0.6, 4]])
NORMAL = stats.multivariate_normal([1, 0, -1], COVARIANCE)


def given(other):
    return lambda x, rng: rng.normal(0.8 * x[:, other], 0.6)


def products(points):
    return (points[:, :, None] * points[:, None, :]).reshape(len(points), -1)


def test_conditionals_by_coordinate():
    chains = gibbs([given(1), given(0)], np.zeros((16, 2)), 1000, rng=0)
    correlation = chains.expectation(lambda x: x[:, 0] * x[:, 1])
    assert agrees(correlation, 0.8)
    assert not agrees(correlation, 0.6)


def test_blocks_thinning_and_resuming():
    blocks = {(0, 2): lambda x, rng: rng.normal(0.8 * x[:, [1, 1]], 0.6)}
    blocks[1] = lambda x, rng: rng.normal(0.8 * (x[:, 0] + x[:, 2]) / 1.64, 0.6 / 1.64**0.5)
    whole = gibbs(blocks, np.zeros((16, 3)), 1000, rng=0)
    assert agrees(whole.expectation(lambda x: x[:, 0] * x[:, 2]), 0.64)
    resumed = gibbs(blocks, np.zeros((16, 3)), 300, thin=2, rng=0).resume(200)
    assert_array_equal(resumed.draws, whole.draws[:, 1::2])


def test_the_compiled_normal(isa):
    chains = gibbs(NORMAL, np.zeros((13, 3)), 3000, rng=0)
    assert agrees(chains.mean, NORMAL.mean)
    assert agrees(chains.expectation(lambda x: products(x - NORMAL.mean)), COVARIANCE.ravel())


@pytest.mark.parametrize(
    ("a", "b"),
    [(-1, 3), (-0.5, 1), (0, np.inf), (1, 1.5), (1, 3), (-np.inf, -2), (-31, -30), (300, np.inf)],
)
def test_every_kind_of_truncation(isa, a, b):
    x0 = np.full((10, 1), 5 + 2 * np.clip(0, a, b))
    options = {"bounds": (5 + 2 * a, 5 + 2 * b), "n_warmup": 0, "rng": 0}
    draws = gibbs(stats.multivariate_normal(5, 4), x0, 1000, **options).draws
    assert fits(draws, stats.truncnorm(a, b, 5, 2))
    assert not fits(draws, stats.truncnorm(a / 0.6, b / 0.6, 5, 1.2))


def test_a_truncated_normal_equals_its_rejection_sample():
    chains = gibbs(NORMAL, np.zeros((16, 3)), 500, thin=10, bounds=(0, 2), rng=0)
    points = NORMAL.rvs(200_000, random_state=0)
    inside = points[((points > 0) & (points < 2)).all(axis=1)]
    draws = chains.draws.reshape(-1, 3)
    assert (stats.ks_2samp(draws, inside).pvalue > 1e-5).all()
    assert (stats.ks_2samp(draws, inside[:, ::-1]).pvalue < 1e-5).any()


def test_any_range_of_chains_runs_alone_with_the_same_draws(isa):
    sampler = _gibbs.start(NORMAL, np.zeros((11, 3)), (0, 1), None)
    cuts = [(0, 3), (3, 4), (4, 6), (6, 11)]  # few chains share a vector of noise between steps
    apart = [collect(sampler.part(*ends), 50, 1).draws for ends in cuts]
    assert_array_equal(np.concatenate(apart), collect(sampler, 50, 1).draws)


@pytest.mark.parametrize(
    ("conditionals", "message"),
    [
        ([given(1)], "No conditional draws coordinate 1"),
        ([given(1)] * 3, "from 0 to 1"),
        ([given(1), lambda x, rng: rng.normal()], "coordinate 1 must have shape"),
        ([given(1), lambda x, rng: np.full(len(x), np.nan)], "coordinate 1 contains NaN"),
        (NORMAL, "to match x0"),
        (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), "definite"),
    ],
)
def test_bad_conditionals_are_named(conditionals, message):
    with pytest.raises(ValueError, match=message):
        gibbs(conditionals, np.zeros((4, 2)), 10)
