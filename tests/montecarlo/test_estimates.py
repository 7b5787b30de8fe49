import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import floats, integers
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastrbm._core.seeds import Keys
from fastrbm.montecarlo import AccuracyWarning, chi_square, estimate, integrate
from fastrbm.montecarlo._averages import Average
from fastrbm.montecarlo._named import Named
from fastrbm.montecarlo._sobol import Sobol
from fastrbm.montecarlo._sources import as_source, quantile_function, uniform
from tests.montecarlo.targets import agrees, compiled_normal, coverage, fits, normal

pytestmark = pytest.mark.filterwarnings("error")


def square(x):
    return x[:, 0] ** 2


def waits(n, rng):
    return rng.exponential(size=n)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "hit_or_miss"},
        {"distribution": stats.multivariate_normal(0.8, 0.25)},
        {"stderr": 0.003},
    ],
)
def test_intervals_of_integrals_cover_the_truth(options):
    share = coverage(lambda seed: integrate(square, (0, 1), 1000, rng=seed, **options), 1 / 3)
    assert 0.90 <= share <= 0.99


@pytest.mark.parametrize(
    ("f", "n_dims", "truth"),
    [
        (square, 1, 1 / 3),
        (lambda x: (x * x).sum(axis=1) < 1, 2, np.pi / 4),
        (lambda x: np.exp(x.sum(axis=1)), 7, (np.e - 1) ** 7),
    ],
)
def test_intervals_of_quasi_monte_carlo_cover_the_truth(f, n_dims, truth):
    box = [(0, 1)] * n_dims
    with warnings.catch_warnings(action="ignore", category=AccuracyWarning):  # for a seed in 200
        share = coverage(lambda seed: integrate(f, box, 1000, method="qmc", rng=seed), truth)
    assert 0.90 <= share <= 0.99


def test_copies_that_agree_leave_an_error_bar():
    def step_and_parabola(x):
        return np.hstack([x < 0.50001, x**2])

    runs = [
        integrate(step_and_parabola, (0, 1), 2**18, method="qmc", rng=seed) for seed in range(9)
    ]
    assert all(agrees(run, [0.50001, 1 / 3]) for run in runs)
    assert np.median([run.stderr[1] for run in runs]) < 1e-12


@pytest.mark.parametrize(
    ("options", "truth"), [({}, 1), ({"stderr": 0.01}, 1), ({"statistic": np.median}, np.log(2))]
)
def test_intervals_of_estimates_cover_the_truth(options, truth):
    assert (
        0.90 <= coverage(lambda seed: estimate(waits, 10, 99, rng=seed, **options), truth) <= 0.99
    )


@pytest.mark.parametrize("method", ["mean", "qmc"])
def test_integrands_of_any_size_at_once(method):
    sizes = np.array([1, 1e60, 1e-200, 1e200])
    result = integrate(lambda x: x**0.5 * sizes, (0, 9), method=method, rng=0)
    assert agrees(result, 18 * sizes)
    assert_allclose(result.stderr / sizes, result.stderr[0], rtol=1e-4)
    constant = integrate(lambda x: np.tile([0, 1, 1e60], (len(x), 1)), (0, 2), method=method)
    assert_array_equal(constant.value, [0, 2, 2e60])
    assert_array_equal(constant.stderr, 0)


def test_an_offset_costs_no_digits():
    plain, offset = (integrate(lambda x, c=c: x + c, (0, 1), rng=0) for c in (0, 1e9))
    assert offset.stderr == pytest.approx(plain.stderr, rel=1e-5)
    assert plain.stderr == pytest.approx((12 * 2**17) ** -0.5, rel=0.01)


def test_hit_or_miss_with_signs_and_a_low_box():
    assert agrees(integrate(lambda x: x**3, (-1, 2), height=8, rng=0), 15 / 4)
    with pytest.raises(ValueError, match="above height=4"):
        integrate(lambda x: x**3, (-1, 2), height=4)


@pytest.mark.parametrize(
    ("distribution", "bounds", "truth"),
    [
        (stats.norm(4), (4, np.inf), stats.norm.sf(4)),
        (stats.Normal(sigma=2), [(0, None)] * 3, 1 / 8),
        (stats.multivariate_t([0, 0], df=4), None, 1),
    ],
)
def test_importance_sampling(distribution, bounds, truth):
    def density(x):
        return np.exp(normal(x)) / (2 * np.pi) ** (x.shape[1] / 2)

    result = integrate(density, bounds, distribution=distribution, rng=0)
    assert agrees(result, truth)
    assert result.stderr < 0.02 * truth


@pytest.mark.parametrize("n", [1, 13, 4003])
@pytest.mark.parametrize("freedom", [None, 0.2, 0.5, 3, 300, 1e6])
def test_bell_shaped_points_come_with_scipys_density(n, freedom, isa):
    family, shapes = (stats.t, [freedom]) if freedom else (stats.norm, [])
    bell = family(*shapes, [0, 5, -1e3], scale=[1, 1e-3, 7])
    points, densities = as_source(None, bell).draw(n, Keys(0))
    assert_allclose(densities, bell.pdf(points).prod(axis=1), rtol=1e-8)
    assert fits(bell.cdf(points), stats.uniform())


@pytest.mark.parametrize(
    "named",
    [
        stats.cauchy(),
        stats.expon(scale=3),
        stats.gamma(0.5, -1, 2),
        stats.beta(b=3, a=2),
        stats.lognorm(1, loc=4),
        stats.triang(0.3),
        stats.truncnorm(-1, 2),
        stats.weibull_min(np.int64(2)),
        stats.vonmises(2),
    ],
    ids=lambda named: named.dist.name,
)
def test_standard_forms_agree_with_scipys_public_methods(named):
    points, densities = as_source([(None, None)] * 2, named).draw(2000, Keys(0))
    assert_allclose(densities, named.pdf(points).prod(axis=1), rtol=1e-7)
    assert fits(named.cdf(points), stats.uniform())
    levels = np.linspace(0.01, 0.99, 5)
    assert_allclose(quantile_function(named)(levels), named.ppf(levels), rtol=1e-12)
    if forms := Named.of(named):
        assert forms.support() == named.support()
        for x in named.ppf(levels), np.array([-9.0, 0, 9]):
            assert_allclose(forms.cdf(x), named.cdf(x), rtol=1e-12)


@pytest.mark.parametrize("wrong", [stats.gamma(-1), stats.gamma(1, 0, -1), stats.gamma(1, np.nan)])
def test_invalid_parameters_are_left_to_scipy(wrong):
    assert np.isnan(quantile_function(wrong)(np.array([0.5])))


@pytest.mark.parametrize("n", [2, 64])
def test_each_copy_of_the_sobol_sequence_has_a_point_in_each_cell(n, isa):
    seen = []
    integrate(lambda x: seen.append(x) or x[:, 0], [(0, 1)] * 3, 32 * n, method="qmc", rng=0)
    copies = np.sort(np.reshape(seen, (32, n, 3)), axis=1)
    assert (np.floor(copies * n) == np.arange(n)[:, None]).all()
    assert len(np.unique(copies)) == copies.size


def test_the_sobol_sequence_goes_on_past_its_kept_points():
    sequence, whole = Sobol(300), stats.qmc.Sobol(300, scramble=False).random(512)
    stretches = [sequence.points(start, start + 64) for start in range(0, 512, 64)]
    assert len(sequence.first_points) < 512
    assert_allclose(np.concatenate(stretches), whole, atol=0)


def test_quasi_monte_carlo_gains_digits_and_stops_at_an_error():
    plain = integrate(compiled_normal, [(0, 1)] * 3, 1000, rng=0)
    quasi = integrate(compiled_normal, [(0, 1)] * 3, 1000, method="qmc", stderr=1e-6, rng=0)
    assert agrees(plain, -0.5)
    assert agrees(quasi, -0.5)
    assert quasi.stderr <= 1e-6


def test_integration_takes_constant_memory():
    tracemalloc.start()
    try:
        integrate(square, (0, 1), 3_000_000)
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()


def test_doubtful_error_bars_warn():
    with pytest.warns(AccuracyWarning, match="limit"):
        integrate(square, (0, 1), 100, stderr=1e-9, max_points=1000)
    with pytest.warns(AccuracyWarning, match="unreliable"):
        integrate(lambda x: x**-0.95, (0, 1), rng=0)
    with pytest.warns(AccuracyWarning, match="unreliable"):
        estimate(lambda n, rng: rng.standard_cauchy(n), rng=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"f": np.sum}, "must give real values"),
        ({"f": lambda x: x * 1j}, "must give real values"),
        ({"f": lambda x: np.where(x < 0.5, np.nan, x)}, r"NaN or infinite at \[0\.[0-4]"),
        ({"bounds": (0, np.inf)}, "finite"),
        ({"bounds": [(0, 10)] * 400}, "volume"),
        ({"method": "importance"}, "go together"),
        ({"distribution": stats.norm(50)}, "within the bounds"),
        ({"distribution": stats.norm(0, -1)}, "deviation"),
        ({"distribution": stats.norm(0, 1e9), "bounds": [(None, None)] * 99}, "under"),
        ({"stderr": 0}, "stderr must be positive"),
    ],
)
def test_bad_integrals_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        integrate(**{"f": square, "bounds": (0, 1), **options})


def test_the_sampling_distribution_of_a_mean_is_normal():
    result = estimate(lambda n, rng: rng.random((n, 2)) * [1, 2], 2000, 100, rng=0)
    assert agrees(result, [0.5, 1])
    assert result.n_draws == 200_000
    means = result.sampling_distribution[:, 0]
    assert chi_square(means, stats.norm(0.5, 1200**-0.5)).pvalue > 1e-5
    assert chi_square(means, stats.norm(0.5, 600**-0.5)).pvalue < 1e-5


def test_a_statistic_is_free_of_the_bias_of_small_samples():
    assert agrees(estimate(waits, 5000, 4, statistic=np.var, rng=0), 1)


def test_an_interrupted_simulation_keeps_its_samples():
    blocks = iter(range(3))
    with pytest.raises(StopIteration) as caught:
        estimate(lambda n, rng: np.full(n, next(blocks)), sample_size=10**5)
    assert caught.value.partial_result.value == 1


def test_chi_square_equals_scipys_on_a_die():
    rolls = np.random.default_rng(0).integers(1, 7, 600)
    expected = stats.chisquare(np.bincount(rolls)[1:]).pvalue
    for die in (stats.randint(1, 7), dict.fromkeys(range(1, 7), 1 / 6)):
        assert chi_square(rolls, die).pvalue == pytest.approx(expected)
        assert chi_square([*rolls, 7], die).pvalue == 0
        assert chi_square([*rolls, 2.5], die).pvalue == 0
        assert chi_square([*rolls, *[6] * 100], die).pvalue < 1e-5


@pytest.mark.parametrize("distribution", [stats.cauchy(), stats.lognorm(9), stats.uniform(1e9)])
@pytest.mark.parametrize(("n", "n_bins"), [(10, 2), (300, 19), (100_000, 777)])
def test_chi_square_counts_as_numpy_does(distribution, n, n_bins):
    draws = distribution.rvs(n, random_state=0)
    edges = distribution.ppf(np.arange(1, n_bins) / n_bins)
    counts = np.bincount(np.searchsorted(edges, draws), minlength=n_bins)
    expected = stats.chisquare(counts, n * np.diff([0, *distribution.cdf(edges), 1]))
    assert_allclose(chi_square(draws, distribution, n_bins=n_bins), expected, atol=1e-9)


@pytest.mark.parametrize("wrong", [np.nan, np.inf, -np.inf])
def test_chi_square_refuses_draws_that_are_not_finite(wrong):
    with pytest.raises(ValueError, match="draws contains NaN, inf"):
        chi_square(np.append(np.linspace(-2, 2, 99), wrong), stats.norm())


def test_chi_square_p_values_are_uniform():
    samples = np.random.default_rng(0).poisson(3, (100, 300))
    poisson = stats.poisson(3)
    p_values = [chi_square(sample, poisson).pvalue for sample in samples]
    assert stats.kstest(p_values, "uniform").pvalue > 1e-5
    with pytest.raises(ValueError, match="too few bins"):
        chi_square(samples[0, :5], poisson)


@given(
    arrays(float, integers(2, 70), elements=floats(-1e6, 1e6, allow_subnormal=False)),
    integers(1, 40),
)
def test_a_running_average_equals_numpys(values, block):
    average = Average()
    for start in range(0, len(values), block):
        average.add(values[start : start + block])
    assert average.mean == pytest.approx(values.mean(), abs=1e-9)
    assert average.stderr == pytest.approx(values.std(ddof=1) / len(values) ** 0.5, abs=1e-9)


def test_uniform_numbers_are_independent(isa):
    numbers = uniform(100_003, Keys(0))
    assert fits(numbers, stats.uniform)
    assert not fits(numbers, stats.uniform(0, 1.02))
    for lag in 1, 2, 4, 8:
        assert fits((numbers[lag:] + numbers[:-lag]) % 1, stats.uniform)


@pytest.mark.parametrize("draws", [[1.0, np.nan], [np.inf, -np.inf]])
@pytest.mark.parametrize("statistic", [None, np.median])
def test_a_simulation_that_is_not_finite_is_refused(draws, statistic):
    with pytest.raises(ValueError, match=r"simulate.*NaN, infinity"):
        estimate(lambda n, rng: np.resize(draws, n), statistic=statistic)
