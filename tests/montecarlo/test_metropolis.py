import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastrbm._core.seeds import Keys
from fastrbm._native import runtime
from fastrbm.montecarlo import MixingWarning, _metropolis, metropolis
from fastrbm.montecarlo._chains import collect
from tests.montecarlo.targets import (
    BUMPY_MEAN,
    agrees,
    bumpy,
    compiled_normal,
    coverage,
    fits,
    normal,
)
from tests.reference import montecarlo as reference

pytestmark = pytest.mark.filterwarnings("error")
too_short = pytest.mark.usefixtures("no_mixing_warning")


@pytest.fixture
def no_mixing_warning():
    warnings.simplefilter("ignore", MixingWarning)


def two_modes(x):
    return np.logaddexp(np.log(0.8) + normal(x + 10), np.log(0.2) + normal(x - 10))


@pytest.mark.parametrize(("n_chains", "n_dims"), [(1, 1), (3, 2), (19, 7)])
def test_the_kernel_follows_the_reference(isa, n_chains, n_dims):
    x0 = np.random.default_rng(0).random((n_chains, n_dims))
    widths, bounds = np.linspace(0.4, 0.8, n_dims), [(-1, 2)] * n_dims
    walkers = _metropolis.start(normal, x0, bounds, widths, None, Keys(0))
    walkers.key = 7
    draws = collect(walkers, 50, 1).draws

    def noise(chain):
        for step in range(50):
            uniforms = runtime.draw("uniform", 7, chain, step, 1 + 2 * n_dims)
            yield uniforms[0], reference.box_muller(uniforms[1:])[:n_dims]

    for chain, start in enumerate(x0):
        expected = reference.metropolis(
            lambda x: -0.5 * sum(v * v for v in x), start, widths, noise(chain), bounds
        )
        assert_allclose(draws[chain], expected, atol=1e-4)


def test_the_tuned_walk_draws_a_normal(isa):
    draws = metropolis(compiled_normal, np.zeros((21, 3)), 400, thin=40, rng=0).draws
    assert fits(draws, stats.norm())
    assert not fits(draws, stats.norm(scale=1.1))


@pytest.mark.parametrize("options", [{}, {"width": 0.5}, {"proposal": stats.t(5)}])
def test_the_moments_of_the_bumpy_density(options):
    chains = metropolis(bumpy, np.full((32, 1), -1), 2000, rng=0, **options)
    assert agrees(chains.mean, BUMPY_MEAN)
    assert agrees(chains.expectation(lambda x: x[:, 0] ** 2), 0.5)
    assert not agrees(chains.mean, 0.1)


@too_short
def test_intervals_cover_the_truth():
    def run(seed):
        return metropolis(compiled_normal, np.ones((4, 1)), 500, rng=seed).mean

    assert 0.90 <= coverage(run, 0) <= 0.99


@pytest.mark.parametrize("n_chains", [2, 32])
def test_warm_up_learns_scales_and_correlations(n_chains):
    scales = np.array([1e-9, 1, 1e9, 1e3])
    correlation = np.full((4, 4), 0.999) + 0.001 * np.eye(4)
    whiten = np.linalg.inv(np.linalg.cholesky(correlation)).T / scales[:, None]
    chains = metropolis(lambda x: normal(x @ whiten), np.zeros((n_chains, 4)), 4000, rng=0)
    assert (chains.effective_size > n_chains * 4000 / 25).all()
    assert agrees(chains.expectation(lambda x: (x / scales) ** 2), 1)


@too_short
def test_many_dimensions_get_a_scale_each(monkeypatch):
    monkeypatch.setattr("fastrbm.montecarlo._warmup.MAX_CORRELATED_DIMS", 2)
    scales = np.geomspace(1e-3, 1e3, 5)
    chains = metropolis(lambda x: normal(x / scales), np.zeros((8, 5)), 2000, rng=0)
    assert (chains.effective_size > 16_000 / 30).all()


def test_a_start_far_out_in_the_tail():
    chains = metropolis(lambda x: normal(x - 1e6), np.zeros((8, 3)), 2000, rng=0)
    assert agrees(chains.mean, 1e6)


def test_a_covariance_as_the_width():
    covariance = np.array([[4, 1.8], [1.8, 1]])
    with pytest.warns(MixingWarning):
        flat = metropolis(lambda x: np.zeros(len(x)), np.zeros((50, 2)), 400, width=covariance)
    assert_allclose(np.cov(np.diff(flat.draws, axis=1).reshape(-1, 2).T), covariance, rtol=0.06)


@pytest.mark.parametrize("corrected", [True, False])
def test_the_hastings_correction(corrected):
    def multiply(x, rng):
        y = x * np.exp(rng.normal(size=x.shape))
        return y, np.log(y / x)[:, 0] if corrected else 0

    def gamma(x):
        return 2 * np.log(x) - x

    draws = metropolis(gamma, np.ones((200, 1)), 20, thin=30, proposal=multiply, rng=0).draws
    assert fits(draws, stats.gamma(3)) == corrected


@pytest.mark.parametrize(
    "proposal",
    [stats.multivariate_normal([1, 0], 4), stats.norm([1, 0], 2), stats.Normal(mu=1, sigma=2)],
)
def test_independence_proposals_with_tempering(proposal):
    options = {"proposal": proposal, "temperatures": [1, 2], "n_warmup": 50, "thin": 10}
    draws = metropolis(normal, np.zeros((100, 2)), 20, rng=0, **options).draws
    assert fits(draws, stats.norm())
    assert not fits(draws, stats.norm(0.2))


def test_bounds_are_never_crossed():
    def inside_only(x):
        assert ((x >= 1) & (x <= [2, np.inf])).all()
        return normal(x)

    bounds = [(1, 2), (1, None)]
    draws = metropolis(inside_only, np.ones((100, 2)), 40, thin=40, bounds=bounds, rng=0).draws
    assert fits(draws[..., 0], stats.truncnorm(1, 2))
    assert fits(draws[..., 1], stats.truncnorm(1, np.inf))
    assert not fits(draws[..., 1], stats.truncnorm(1, 2))


def test_minus_infinity_is_a_plain_rejection():
    chains = metropolis(lambda x: np.where(x > 0, -x, -np.inf), np.ones((16, 1)), 2000, rng=0)
    assert chains.draws.min() > 0
    assert agrees(chains.mean, 1)


@pytest.mark.parametrize("temperatures", [6, [1, 3, 10, 30, 100, 300]])
def test_tempering_weighs_distant_modes(temperatures):
    chains = metropolis(two_modes, np.full((8, 2), 10), 3000, temperatures=temperatures, rng=0)
    assert agrees(chains.expectation(lambda x: x[:, 0] < 0), 0.8)
    assert (chains.swap_rate > 0.2).all()


def test_chains_stuck_in_different_modes_say_so():
    with pytest.warns(MixingWarning, match="R-hat"):
        chains = metropolis(two_modes, [[-10, -10], [10, 10]] * 2, 1000, rng=0)
    assert not chains.mixed
    assert "did not mix" in chains.summary()


@pytest.mark.parametrize("n_chains", [1, 4])
def test_chains_that_never_move_say_so(n_chains):
    with pytest.warns(MixingWarning, match="accepted 0.00%"):
        chains = metropolis(normal, np.zeros((n_chains, 2)), 100, width=1e9, rng=0)
    assert "did not mix" in chains.summary()


def test_an_improper_density_says_so():
    with pytest.warns(MixingWarning):
        chains = metropolis(lambda x: np.zeros(len(x)), np.zeros((4, 2)), 30, rng=0)
    assert np.isfinite(chains.draws).all()


@too_short
@pytest.mark.parametrize(
    "options",
    [
        {"temperatures": 3},
        {"proposal": stats.t(3)},
        {"proposal": lambda x, rng: (x + rng.normal(size=x.shape), 0)},
    ],
)
def test_resuming_and_thinning_equal_one_long_run(options):
    def run(n_draws, thin):
        return metropolis(normal, np.zeros((3, 2)), n_draws, thin=thin, rng=0, **options)

    whole, first = run(90, 1).draws[:, 2::3], run(10, 3)
    assert_array_equal(first.resume(20).draws, whole)
    assert_array_equal(first.resume(5).resume(15).draws, whole)


@pytest.mark.parametrize("target", [normal, compiled_normal])
def test_any_range_of_chains_runs_alone_with_the_same_draws(target):
    walkers = _metropolis.start(target, np.zeros((23, 3)), None, None, None, Keys(0))
    walkers.add_rungs(np.array([1, 0.3, 0.1]))
    _metropolis.warm_up(walkers, 200, 1, Keys(1), 0, True)
    parts = [pickle.loads(pickle.dumps(walkers.part(*ends))) for ends in [(0, 1), (1, 23)]]
    apart = np.concatenate([collect(part, 50, 2).draws for part in parts])
    assert_array_equal(apart, collect(walkers, 50, 2).draws)


@too_short
@pytest.mark.parametrize("n_warmup", [0, 1, 5, 50])
def test_short_runs(n_warmup):
    chains = metropolis(normal, [0, 0], 1, n_warmup=n_warmup, temperatures=2, verbose=1)
    assert chains.draws.shape == (1, 1, 2)
    assert "did not mix" in chains.summary()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_summary_and_arviz():
    arviz = pytest.importorskip("arviz")
    chains = metropolis(normal, np.zeros((4, 2)), 1000, rng=0)
    assert chains.summary(["a", "b"]).splitlines()[2].startswith("b ")
    assert_allclose(arviz.rhat(chains.to_arviz())["x"], chains.r_hat)
    assert_allclose(arviz.mcse(chains.to_arviz(["a", "b"]))["b"], chains.mean.stderr[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x0": [[0, np.nan]]}, "x0 contains NaN"),
        ({"x0": np.zeros((0, 2))}, "x0 must have shape"),
        ({"x0": [[1, 1], [1, 3]], "bounds": (0, 2)}, r"Chain 1 starts at \[1., 3.\], outside"),
        ({"bounds": [(0, 1)] * 3}, "each of 2 dimensions"),
        ({"bounds": [(0, 1), (1, 0)]}, "dimension 1"),
        ({"n_draws": 0}, "n_draws"),
        ({"width": -1}, r"width must be .* in \(0, inf\)"),
        ({"width": [1, -1]}, "width must be positive"),
        ({"width": [[1, 2], [2, 1]]}, "positive definite"),
        ({"width": [[1, 0], [0.5, 1]]}, "symmetric"),
        ({"width": 1, "proposal": stats.norm()}, "not both"),
        ({"proposal": lambda x, rng: (x[:1], 0)}, "proposals must have shape"),
        ({"proposal": lambda x, rng: (x, np.nan)}, "NaN"),
        ({"temperatures": [2, 4]}, "start at 1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        metropolis(normal, **{"x0": np.zeros((2, 2)), "n_draws": 10, **options})
