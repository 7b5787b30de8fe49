import itertools

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, OptimizeResult, rosen

from fastrbm.montecarlo import minimize
from tests.montecarlo.targets import bumpy, compiled_rastrigin, normal, rastrigin

pytestmark = pytest.mark.filterwarnings("error")
ANGLES = 2 * np.pi * np.arange(12) / 12
DISTANCES = 2 * np.abs(np.sin((ANGLES[:, None] - ANGLES) / 2))


def length(tours):
    return DISTANCES[tours, np.roll(tours, 1, axis=1)].sum(axis=1)


@numba.njit
def compiled_length(tour):
    total = 0.0
    for stop in range(len(tour)):
        total += DISTANCES[tour[stop - 1], tour[stop]]
    return total


def reverse(tours, rng):
    first, last = np.sort(rng.integers(12, size=(2, len(tours), 1)), axis=0)
    stops = np.arange(12)
    order = np.where((first <= stops) & (stops <= last), first + last - stops, stops)
    return np.take_along_axis(tours, order, axis=1)


def test_rastrigin_in_ten_dimensions(isa):
    result = minimize(compiled_rastrigin, [(-5.12, 5.12)] * 10, rng=0)
    assert isinstance(result, OptimizeResult)
    assert result.success
    assert result.fun == compiled_rastrigin(result.x) < 1e-9


def test_rosenbrock_is_polished():
    result = minimize(lambda x: rosen(x.T), Bounds([-5] * 3, [5] * 3), n_steps=30, rng=0)
    assert_allclose(result.x, 1, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"proposal": "uniform"}, {"width": 0.3}])
def test_the_minimum_of_the_bumpy_density_without_polish(options):
    schedule = {"start_temperature": 1, "end_temperature": 0.01, "cooling": 0.9, "n_steps": 100}
    result = minimize(
        lambda x: np.exp(bumpy(x)), (-1, 1), polish=False, rng=0, **schedule, **options
    )
    assert result.x[0] == pytest.approx(-0.38434, abs=1e-3)
    assert result.fun == pytest.approx(0.315524, abs=1e-5)
    assert_allclose(result.temperatures, 0.9 ** np.arange(44))


@pytest.mark.parametrize("options", [{}, {"proposal": "uniform"}, {"width": 1}])
def test_each_temperature_gives_its_boltzmann_distribution(options):
    options |= {"temperatures": [2, 0.5], "n_chains": 2000, "n_steps": 150, "rng": 0}
    history = minimize(lambda x: -normal(x), [(-7, 7)] * 2, **options).history
    assert_allclose(history.mean(axis=0), [2, 0.5], rtol=4.5 / np.sqrt(2000))


@pytest.mark.parametrize(("size", "unit"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_units_do_not_matter(size, unit):
    result = minimize(lambda x: unit * rastrigin(x / size), [(-4 * size, 5 * size)] * 2, rng=0)
    assert result.fun / unit < 1e-9


def test_a_minimum_at_a_bound_and_at_a_wall():
    def energy(x):
        assert ((x >= 1) & (x <= 3)).all()
        return np.where(x[:, 1] < 2, np.inf, x.sum(axis=1))

    assert_allclose(minimize(energy, [(1, 3)] * 2, rng=0).x, [1, 2], atol=1e-3)


def test_flat_and_forbidden_landscapes():
    assert minimize(lambda x: np.full(len(x), 4.0), (0, 1), n_steps=2).fun == 4
    assert not minimize(lambda x: np.full(len(x), np.inf), (0, 1), n_steps=2).success


@pytest.mark.parametrize("energy", [length, compiled_length])
def test_a_tour_round_a_circle(energy):
    x0 = np.random.default_rng(0).permutation(12)
    result = minimize(energy, x0=x0, move=reverse, n_steps=20, rng=0)
    assert result.fun == pytest.approx(24 * np.sin(np.pi / 12))
    assert result.x.dtype == x0.dtype
    assert_array_equal(np.sort(result.x), np.arange(12))


def test_an_exception_arrives_with_the_best_so_far():
    calls = itertools.count()

    def failing(x):
        if next(calls) == 500:
            raise KeyboardInterrupt
        return rastrigin(x)

    with pytest.raises(KeyboardInterrupt) as caught:
        minimize(failing, [(-5, 5)] * 2, rng=0)
    partial = caught.value.partial_result
    assert not partial.success
    assert partial.fun == rastrigin(partial.x) <= partial.history.min()


def test_every_evaluation_is_counted():
    sizes = []
    result = minimize(lambda x: sizes.append(len(x)) or rastrigin(x), (-5, 5), n_steps=3)
    assert result.nfev == sum(sizes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": None}, "Give the bounds"),
        ({"bounds": (0, np.inf)}, "finite"),
        ({"x0": [7]}, "outside the bounds"),
        ({"x0": [[0], [0]], "n_chains": 3}, "n_chains is 3"),
        ({"cooling": 1}, "cooling"),
        ({"cooling": 1 - 1e-12}, "number of temperatures"),
        ({"start_temperature": 1, "end_temperature": 2}, "start_temperature"),
        ({"temperatures": [1, 0]}, "positive"),
        ({"proposal": "uniform", "width": 1}, "at most one"),
        ({"move": reverse}, "needs x0"),
        ({"energy": lambda x: np.where(x > 0, x, -np.inf)}, "NaN or -inf at"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        minimize(**{"energy": rastrigin, "bounds": (-1, 1), **options})
