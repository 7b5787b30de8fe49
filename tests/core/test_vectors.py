"""The vector functions and the random generator, on every instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from fastrbm._native import runtime
from tests.statistics import SIGNIFICANCE

pytestmark = pytest.mark.usefixtures("isa")

# Counter, key and result, from Random123's tests/kat_vectors.
PHILOX_ANSWERS = [
    "0 0 0 0 0 0 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff " * 6 + "408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]


def xoshiro128pp(state, n):
    def rotate(x, k):
        return (x << k | x >> 32 - k) % 2**32

    a, b, c, d = state
    for _ in range(n):
        yield (rotate((a + d) % 2**32, 7) + a) % 2**32
        a, b, c, d = a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 9) % 2**32, rotate(d ^ b, 11)


@pytest.mark.parametrize("line", PHILOX_ANSWERS, ids=["zeros", "ones", "pi"])
def test_philox_gives_its_authors_answers(line):
    words = [int(word, 16) for word in line.split()]
    assert runtime.philox(words[:4], words[4] | words[5] << 32) == words[6:]


def test_a_stream_is_xoshiro_started_by_philox():
    assert list(xoshiro128pp([1, 2, 3, 4], 4)) == [641, 1573767, 3222811527, 3517856514]
    state = runtime.philox([5, 6, 7, 8], 99)
    drawn = runtime.draw("words", 99, 5 | 6 << 32, 7 | 8 << 32, 50)
    assert drawn.tolist() == list(xoshiro128pp(state, 50))


@pytest.mark.parametrize("kind", ["uniform", "uniform64", "normal", "normal64"])
def test_draws_follow_their_distribution(kind):
    drawn = runtime.draw(kind, 1, 2, 3, 100_000)
    law = stats.norm if "normal" in kind else stats.uniform
    assert stats.kstest(drawn, law.cdf).pvalue > SIGNIFICANCE
    assert stats.kstest(drawn * 1.06, law.cdf).pvalue < SIGNIFICANCE
    assert stats.pearsonr(drawn[::2] ** 2, drawn[1::2] ** 2).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(("single", "tolerance"), [(True, 5e-7), (False, 1e-15)])
@pytest.mark.parametrize(
    ("name", "exact", "points"),
    [
        ("exp", np.exp, np.linspace(-80, 80, 2001)),
        ("log", np.log, np.geomspace(1e-30, 1e30, 2001)),
        ("sigmoid", special.expit, np.linspace(-80, 200, 2001)),
        ("softplus", lambda x: np.logaddexp(0, x), np.linspace(-39, 200, 2001)),
    ],
)
def test_functions_are_accurate(name, exact, points, single, tolerance):
    points = points.astype(np.float32).astype(float)
    values = [runtime.evaluate(name, x, single) for x in points]
    assert_allclose(values, exact(points), rtol=tolerance)
