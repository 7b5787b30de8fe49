import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.interpolate import make_interp_spline

from fastrbm.montecarlo import LCG, inverse_transform_sample, rejection_sample
from fastrbm.montecarlo._sources import quantile_function
from tests.montecarlo.targets import fits, normal

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        (lambda u: -np.log1p(-u), stats.expon(), stats.expon(scale=1.1)),
        (stats.weibull_min(2), stats.weibull_min(2), stats.weibull_min(2.2)),
        (stats.Normal(), stats.norm(), stats.t(5)),
        (([0, 1, 4], [0, 7, 0]), stats.triang(0.25, 0, 4), stats.triang(0.3, 0, 4)),
        (([-1, 0, 1, 3], [0, 0, 1, 1]), stats.trapezoid(1 / 3, 1, 0, 3), stats.uniform(0, 3)),
    ],
)
def test_inverse_transform(source, right, wrong):
    draws = inverse_transform_sample(source, 40_000, rng=0)
    assert fits(draws, right)
    assert not fits(draws, wrong)


def test_quantiles_on_threads_equal_those_of_a_plain_function():
    weibull = stats.weibull_min(2)
    plain = quantile_function(weibull)
    assert_array_equal(*(inverse_transform_sample(q, 200_001, rng=0) for q in (weibull, plain)))


@pytest.mark.parametrize("n", [1, 67, 5000])
def test_a_table_with_gaps_and_crowded_cells_inverts_its_own_areas(n, isa):
    x = np.cumsum(np.random.default_rng(0).exponential(size=300) ** 3)
    density = np.exp(-np.arange(300) / 9) * (np.arange(300) % 7 > 1)
    levels = inverse_transform_sample(lambda u: u, n, rng=0)
    area = make_interp_spline(x, density, k=1).antiderivative()
    draws = inverse_transform_sample((x, density), n, rng=0)
    assert_allclose(area(draws) / area(x[-1]), levels, atol=1e-9)


@pytest.mark.parametrize("table", [([0, 0], [1, 1]), ([0, 1], [1, -1]), ([0, 1], [0, 0])])
def test_bad_tables_are_refused(table):
    with pytest.raises(ValueError, match="must"):
        inverse_transform_sample(table, 1)


@pytest.mark.parametrize(
    ("envelope", "right"),
    [
        ({"height": 1, "bounds": [(-1, 2)] * 2}, stats.truncnorm(-1, 2)),
        ({"height": 4, "distribution": stats.cauchy()}, stats.norm()),
        ({"height": 4, "distribution": stats.cauchy(), "bounds": (0, None)}, stats.halfnorm()),
        ({"height": 30, "distribution": stats.norm([0, 0.1], scale=2)}, stats.norm()),
    ],
)
def test_rejection(envelope, right, isa):
    draws = rejection_sample(lambda x: np.exp(normal(x)), 10_000, rng=0, **envelope)
    assert len(draws) == 10_000
    assert fits(draws, right)
    assert not fits(1.1 * draws, right)


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (lambda x: 1.1 * x, "height must be at least 1.09"),
        (lambda x: x - 0.5, "negative"),
        (lambda x: 0 * x, "None of"),
    ],
)
def test_rejection_refuses_what_it_cannot_draw(density, message):
    with pytest.raises(ValueError, match=message):
        rejection_sample(density, 1, height=1, bounds=(0, 1), rng=0)


def test_the_minimal_standard_gives_its_published_value():
    assert LCG().integers(10_000)[-1] == LCG().jumped(10_000).state == 1043618065
    assert LCG().has_full_period()
    assert fits(LCG().random(100_000), stats.uniform())
    assert not fits(LCG(multiplier=2).random(100_000), stats.uniform())


@pytest.mark.parametrize("modulus", [2000, 2**31, 2**32 - 5, 2**52, 2**61 - 1, 2**64, 2**128])
def test_the_sequence_for_any_modulus(modulus):
    lcg, state = LCG(5, modulus - 1234, 99, modulus), 5
    expected = [state := ((modulus - 1234) * state + 99) % modulus for _ in range(700)]
    assert [*lcg.integers(1), *lcg.integers(0), *lcg.integers(36)] == expected[:37]
    assert lcg.random(3) == pytest.approx([value / modulus for value in expected[37:40]])
    assert lcg.integers(660).tolist() == expected[40:]


@given(st.integers(2, 100))
def test_the_period_equals_a_count(modulus):
    for multiplier in range(modulus):
        increment, state, first_seen = multiplier % 3 % modulus, 1, {}
        while state not in first_seen:
            first_seen[state] = len(first_seen)
            state = (multiplier * state + increment) % modulus
        assert (
            LCG(1, multiplier, increment, modulus).period() == len(first_seen) - first_seen[state]
        )


def test_periods_of_well_known_generators():
    assert LCG(1, 65539, 0, 2**31).period() == 2**29
    assert LCG(0, 6364136223846793005, 1442695040888963407, 2**64).has_full_period()
    assert LCG(1, 2, 0, 2**61 - 1).period() == 61


def test_streams_neither_overlap_nor_copy_each_other():
    streams = np.array([lcg.random(8192) for lcg in LCG(0, 25173, 13849, 2**16).streams(4)])
    assert np.unique(streams).size == streams.size
    assert np.abs(np.corrcoef(streams) - np.eye(4)).max() < 0.1
