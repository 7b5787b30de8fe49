import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from fastrbm._core.diagnostics import effective_size, mixing_problem, r_hat, standard_error
from fastrbm._core.tempering import check_temperatures, respace
from fastrbm._native.layer import Source
from fastrbm._native.mixing import Watch
from fastrbm.boltzmann.sources import put


def autoregressive(memory, shape, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape), axis=1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("shape", [(4, 3000, 2), (2, 51, 2), (9, 8, 2)])
@pytest.mark.parametrize("memory", [-0.5, 0, 0.9, 0.999])
def test_statistics_equal_those_of_arviz(memory, shape, isa):
    arviz = pytest.importorskip("arviz")
    draws = autoregressive(memory, shape)
    draws[:, :, 1] = np.round(draws[:, :, 1])  # ties
    for ours, theirs in [
        (r_hat, arviz.rhat),
        (effective_size, arviz.ess),
        (standard_error, arviz.mcse),
    ]:
        expected = [np.ravel(theirs(draws[:, :, dim]))[0] for dim in range(2)]
        assert_allclose(ours(draws), expected, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_ranks_of_stays_signed_zeros_and_all_magnitudes_in_any_layout():
    arviz, rng = pytest.importorskip("arviz"), np.random.default_rng(0)
    draws = rng.normal(size=(3, 700, 3)).repeat(rng.integers(1, 5, 700), axis=1)
    draws[:, :, 1] *= 10.0 ** rng.integers(-320, 300, draws.shape[:2])
    draws[:, :, 2] = np.round(draws[:, :, 2])
    for view in draws, draws[::-1, ::-2], np.asfortranarray(draws):
        expected = [(arviz.rhat(view[:, :, dim]), arviz.ess(view[:, :, dim])) for dim in range(3)]
        assert_allclose([r_hat(view), effective_size(view)], np.reshape(expected, (3, 2)).T, 1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_effective_size_of_a_known_process_at_any_scale(scale):
    draws = scale * autoregressive(0.8, (8, 10_000, 1))
    assert_allclose(effective_size(draws), 80_000 / 9, rtol=0.1)
    assert_allclose(standard_error(draws), scale * 5 / np.sqrt(80_000), rtol=0.1)


@pytest.mark.filterwarnings("error")
def test_constant_dimensions_one_chain_and_too_few_draws():
    draws = np.full((3, 100, 2), 0.1)
    draws[0, :, 1] = 1
    assert_array_equal(r_hat(draws), [1, np.inf])
    assert effective_size(draws)[0] == 300
    assert standard_error(draws)[0] == 0
    assert r_hat(autoregressive(0, (1, 1000, 1))) < 1.01
    assert np.isnan(r_hat(draws[:, :3])).all()


def test_mixing_problems_are_named():
    draws = autoregressive(0.5, (4, 5000, 3))
    assert mixing_problem(draws) is None
    assert mixing_problem(draws > 0) is None
    assert "too few" in mixing_problem(draws[:, :3])
    assert "effective draws" in mixing_problem(np.tile([[[0], [1], [1], [0]]], (1, 10, 1)))
    draws[0, :, 2] *= 4
    assert "dimension 2" in mixing_problem(draws)
    draws[0, :, 1] += 2
    assert "dimension 1" in mixing_problem(draws)


def test_rungs_gather_where_swaps_fail():
    rates = np.array([0.25, 0.75])
    assert_allclose(respace(np.array([1, 0.4, 0]), rates), [1, 0.6, 0])
    assert_allclose(respace(np.array([1, 1 / 8, 0.01]), rates), [1, 1 / 4, 0.01])


@pytest.mark.parametrize("ladder", [[1, 0], [1, -2], [1, np.nan], [], [[1.0]]])
def test_bad_temperatures_are_refused(ladder):
    with pytest.raises(ValueError, match="temperatures"):
        check_temperatures("temperatures", ladder)


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize(("n_units", "n_axes"), [(1, 1), (7, 3), (77, 3)])
def test_a_watch_keeps_means_and_places(isa, packed, n_units, n_axes):
    rng = np.random.default_rng(0)
    source = (Source.of_bits if packed else Source.of_values)(9, n_units)
    axes, seen = rng.normal(size=(n_axes, n_units)), []
    watch = Watch(source, axes, 5, 4)
    for _ in range(3):
        states, rows = rng.integers(2 if packed else 9, size=(9, n_units)), rng.permutation(9)[:5]
        put(source, states)
        watch.look(rows)
        seen.append(states[rows])
    assert_allclose(watch.means, np.mean(seen, axis=0), rtol=1e-6)
    assert_allclose(watch.draws, np.stack(seen, axis=1) @ axes.T, atol=1e-4)
    with pytest.raises((IndexError, ValueError)):
        watch.look(np.arange(5, 10))
