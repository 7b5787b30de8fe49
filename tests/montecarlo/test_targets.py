"""The kinds of function that a user may pass, and how each fails."""

import ctypes
import itertools

import numba
import numpy as np
import pytest
from numba import types
from numpy.testing import assert_array_equal
from scipy import LowLevelCallable
from threadpoolctl import threadpool_limits

from fastrbm.montecarlo import integrate, metropolis
from tests.montecarlo.targets import compiled_normal, normal

pytestmark = pytest.mark.filterwarnings("ignore::fastrbm.montecarlo.MixingWarning")
SIGNATURE = types.double(types.intc, types.CPointer(types.double), types.voidptr)
STARTS = np.zeros((20, 1))


@numba.cfunc(SIGNATURE)
def c_normal(n, x, data):
    if x[0] > 50:
        raise OverflowError("too far")
    return -0.5 * (x[0] * x[0])


@numba.njit
def fragile(x):
    if x[0] > 3:
        raise OverflowError("too far")
    return np.nan if x[0] < -50 else -0.5 * (x[0] * x[0])


def run(target, x0=STARTS, n_draws=100, width=1):
    return metropolis(target, x0, n_draws, width=width, n_warmup=0, rng=0)


@pytest.mark.parametrize(
    "target", [compiled_normal, c_normal, c_normal.ctypes, LowLevelCallable(c_normal.ctypes)]
)
def test_every_kind_of_target_gives_the_same_draws(target):
    assert_array_equal(run(target).draws, run(normal).draws)


def test_a_low_level_callable_gets_its_data():
    @numba.cfunc(SIGNATURE)
    def shifted(n, x, data):
        return -0.5 * (x[0] - numba.carray(data, 1, np.float64)[0]) ** 2

    centre = ctypes.c_double(7)
    target = LowLevelCallable(shifted.ctypes, ctypes.cast(ctypes.pointer(centre), ctypes.c_void_p))
    assert run(target, n_draws=1000).draws[:, 100:].mean() == pytest.approx(7, abs=0.1)


def test_a_python_target_may_keep_and_change_its_argument():
    seen = []

    def careless(x):
        seen.append(x)
        x *= x
        return -0.5 * x

    assert_array_equal(run(careless).draws, run(normal).draws)
    assert len({id(x) for x in seen}) == 101


@pytest.mark.parametrize("spoil", ["freeze", "shrink", "keep a view"])
def test_an_argument_that_was_spoilt_is_not_used_again(spoil):
    views = []

    def careless(x):
        values = normal(x)
        if spoil == "freeze":
            x.flags.writeable = False
        elif spoil == "shrink" and x.flags.owndata:
            x.resize(1, refcheck=False)
        else:
            views.append((x[:1], x[:1].copy()))
        return values

    assert_array_equal(run(careless).draws, run(normal).draws)
    assert all((view == copy).all() for view, copy in views)


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
def test_an_exception_arrives_with_the_draws_so_far(kind):
    calls = itertools.count()

    def failing(x):
        if next(calls) == 41:
            raise kind
        return normal(x)

    with pytest.raises(kind) as caught:
        run(failing)
    assert caught.value.partial_result.draws.shape == (20, 40, 1)
    assert_array_equal(caught.value.partial_result.resume(60).draws, run(normal).draws)


@pytest.mark.usefixtures("always_threaded")
@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_numba_exception_arrives_with_the_draws_so_far(n_threads):
    with pytest.raises(ValueError, match="NaN") as expected:
        run(lambda x: np.where(x[:, 0] > 3, np.nan, normal(x)), n_draws=2000, width=0.4)
    with threadpool_limits(n_threads), pytest.raises(OverflowError, match="too far") as caught:
        run(fragile, n_draws=2000, width=0.4)
    assert caught.value.partial_result.draws.size
    assert_array_equal(caught.value.partial_result.draws, expected.value.partial_result.draws)


def test_exceptions_are_not_taken_for_values():
    with pytest.raises(OverflowError, match="too far"):
        run(c_normal, width=100)
    with pytest.raises(OverflowError, match="too far"):
        integrate(fragile, (0, 4))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_invalid_value_names_the_point(value):
    with pytest.raises(ValueError, match=r"NaN or \+inf at \[2\.\d+\], which chain \d+ proposed"):
        run(lambda x: np.where((x > 2) & (x < 3), value, -x * x))


def test_a_bad_start_names_the_chain():
    with pytest.raises(ValueError, match=r"Chain 1 starts at \[-2.\], where the density is 0"):
        run(lambda x: np.where(x > 0, -x, -np.inf), [[1], [-2]])
    with pytest.raises(ValueError, match=r"at \[-60.\], where chain 1 starts"):
        run(fragile, [[1], [-60]])


@pytest.mark.parametrize("target", [np.sum, lambda x: x, lambda x: None, lambda x: x[0] * x[1]])
@pytest.mark.parametrize("n_chains", [3, 2])
def test_a_function_that_is_not_vectorised_is_refused(target, n_chains):
    with pytest.raises(ValueError, match="given as rows"):
        run(target, np.arange(2.0 * n_chains).reshape(-1, 2))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (3, "must be a function"),
        (numba.njit(lambda x: x[:, 0]), "one point"),
        (ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(c_normal.address), "must be double f"),
        (type(c_normal.ctypes)(lambda n, x, data: 0.0), "hide its exceptions"),
    ],
)
def test_unusable_functions_are_refused(target, message):
    with pytest.raises(TypeError, match=message):
        run(target)
