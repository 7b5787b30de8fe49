import numpy as np
import pytest

from tests.montecarlo.targets import BUMPY_MEAN, agrees
from tests.statistics import SIGNIFICANCE


def test_limit_theorems(example):
    means, slope, fits = example("limit_theorems")
    assert all(agrees(mean, truth) for mean, truth in means.values())
    assert slope == pytest.approx(-0.5, abs=0.03)
    assert fits.pop("loaded die is fair") < SIGNIFICANCE < min(fits.values())


def test_integration(example):
    pi, thirds = example("integration")
    assert agrees(pi, np.pi)
    assert pi.stderr <= 0.001
    assert all(agrees(third, 1 / 3) for third in thirds.values())
    assert thirds["qmc"].stderr < thirds["mean"].stderr < thirds["hit_or_miss"].stderr


def test_variates(example):
    periods, fits = example("variates")
    assert periods[0] == 256 > periods[1]
    assert periods[2] == 256 // 4
    assert len(fits) == 7
    assert min(fits.values()) > SIGNIFICANCE


def test_markov_chains(example):
    walk, correlation, minima = example("markov_chains")
    assert agrees(walk.mean, BUMPY_MEAN)
    assert agrees(walk.expectation(np.square), 0.5)
    assert correlation == pytest.approx(0.8, abs=0.015)
    for lowest in minima:
        assert lowest.x[0] == pytest.approx(-0.38434, abs=3e-4)
        assert lowest.fun == pytest.approx(0.315524, abs=2e-6)
