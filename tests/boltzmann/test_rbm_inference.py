"""What a fixed binary machine computes, against the reference and against enumeration."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

from fastrbm import RBM
from fastrbm._core.enumeration import states
from fastrbm.boltzmann.sources import compact, source_of, take
from tests.boltzmann.machines import probabilities, random_rbm
from tests.reference import rbm as reference
from tests.statistics import follows, state_numbers


@pytest.mark.usefixtures("isa")
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    n_visible=st.integers(1, 35),
    n_hidden=st.integers(1, 140),
    density=st.sampled_from([0.1, 0.5, 1.0]),
    grey=st.booleans(),
    layout=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_kernels_equal_the_reference(n_visible, n_hidden, density, grey, layout):
    rng, rbm = np.random.default_rng(1), random_rbm(n_visible, n_hidden)
    X = (rng.random((9, n_visible)) < density) * (rng.random((9, n_visible)) if grey else 1.0)
    machine, rows = reference.Machine.of(rbm), X.tolist()
    hidden = [reference.hidden_means(machine, row) for row in rows]
    assert_allclose(rbm.transform(layout(X)), hidden, atol=1e-5)
    visible = [reference.visible_means(machine, row) for row in hidden]
    assert_allclose(rbm.inverse_transform(hidden), visible, atol=1e-5)
    assert_allclose(rbm.free_energy(layout(X)), [reference.free_energy(machine, v) for v in rows])
    assert_allclose(rbm.score_samples(layout(X))[0], reference.pseudo_likelihood(machine, rows[0]))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(("n_hidden", "spread"), [(5, 1.0), (150, 0.15)])
def test_gibbs_samples_follow_the_exact_distribution(n_hidden, spread):
    rbm = random_rbm(6, n_hidden, spread)
    numbers = state_numbers(rbm.gibbs(np.zeros((20_000, 6)), 30))
    assert follows(numbers, probabilities(rbm))
    rbm.components_ *= 1.15
    assert not follows(numbers, probabilities(rbm))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize("n_rows", [5, 50])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (67, 131)])
def test_few_rows_read_the_weights_in_place_to_the_same_effect(shape, n_rows, density):
    rng, machine = np.random.default_rng(0), random_rbm(*shape)._machine()
    for each in machine, machine.mirrored:
        size = n_rows, len(each.visible_bias)
        rows = source_of(rng.random(size) * (rng.random(size) < density))
        packed = each.hidden_means(rows, each.upward("packed"))
        assert_allclose(each.hidden_means(rows, each.upward("plain")), packed, atol=1e-5)


@pytest.mark.parametrize("n_rows", [1, 50, 300])
def test_weights_may_lie_in_either_order(n_rows):
    rbm, X = random_rbm(70, 90), np.random.default_rng(0).random((n_rows, 70)) < 0.5
    results = []
    for order in "CF":
        rbm.components_ = np.array(rbm.components_, np.float32, order=order)
        hidden = rbm.transform(X)
        results.append(np.column_stack([hidden, rbm.inverse_transform(hidden), rbm.free_energy(X)]))
    assert_allclose(*results, atol=1e-4)


def test_single_steps_of_one_row_follow_the_exact_distribution():
    rbm, visited = random_rbm(4, 3), [np.zeros((1, 4))]
    for _ in range(15_000):
        visited.append(rbm.gibbs(visited[-1]))
    assert follows(state_numbers(np.vstack(visited[5::5])), probabilities(rbm))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(("n_hidden", "spread"), [(4, 1.0), (40, 0.3)], ids=["in lanes", "listed"])
def test_tempered_clamped_and_annealed_chains_are_exact(n_hidden, spread):
    rbm = random_rbm(7, n_hidden, spread)
    chances = probabilities(rbm)
    assert follows(state_numbers(rbm.sample(10_000, n_steps=50)), chances)
    drawn = rbm.sample(4000, 50, clamp=[None, 1, *[None] * 5])
    assert drawn[:, 1].all()
    assert follows(state_numbers(drawn), chances * states(7)[:, 1])
    annealed = rbm.log_partition("ais", n_runs=50, n_steps=300)
    assert abs(annealed.value - rbm.log_partition("exact").value) < 5 * annealed.stderr


@pytest.mark.usefixtures("isa")
def test_long_lists_of_lit_units_give_the_right_fields():
    rbm = random_rbm(3001, 70, spread=8.0)
    rbm.components_ = rbm.components_.round()  # so that 16 bits hold them
    X = np.random.default_rng(0).random((21, 3001)) < np.linspace(0, 1, 21)[:, None]
    chains = rbm._machine().chains(len(X), 0)
    chains.start_from(compact(source_of(X)))
    chains.advance(1)
    fields = X @ rbm.components_.T + rbm.intercept_hidden_
    is_sure = np.abs(fields) > 17
    assert_array_equal(take(chains.hidden)[is_sure], fields[is_sure] > 0)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_visible", [2, 64])
def test_draws_that_share_a_random_word_are_independent(n_visible):
    rbm = random_rbm(n_visible, 1, spread=0.0)
    rbm.intercept_visible_[:] = -1
    drawn = rbm.gibbs(np.zeros((2**19 // n_visible, n_visible))).reshape(-1, 64)
    correlations = np.corrcoef(drawn.T) - np.eye(64)
    assert np.abs(correlations).max() < 5.5 / len(drawn) ** 0.5


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("weight", [3.0, 20.0, 100.0])
def test_sums_of_large_weights_do_not_wrap(weight):
    rbm = random_rbm(200, 200, 0.0)
    rbm.components_ += weight
    assert rbm.gibbs(np.ones((40, 200)), 20).all()


@pytest.mark.parametrize("shape", [(7, 3), (3, 7)])
def test_the_exact_likelihood_enumerates_either_layer(shape):
    rbm, visible = random_rbm(*shape), states(shape[0])
    likelihood = rbm.log_likelihood(visible)
    assert likelihood.value == pytest.approx(np.log(probabilities(rbm)).mean())
    assert likelihood.stderr == 0


def test_a_machine_too_large_to_enumerate_is_refused():
    with pytest.raises(ValueError, match="at most 25 units"):
        random_rbm(30, 30).log_partition("exact")


@pytest.mark.parametrize("weight", [100.0, -100.0, 1000.0])
def test_a_saturated_hidden_unit_has_an_exact_free_energy(weight):
    rbm = RBM(1)
    rbm.components_, rbm.intercept_hidden_, rbm.intercept_visible_ = [[weight]], [0], [0]
    assert rbm.free_energy([[1]]) == pytest.approx(-np.logaddexp(0, weight), rel=1e-14)
    expected = reference.pseudo_likelihood(reference.Machine([[weight]], [0], [0]), [0])
    assert rbm.score_samples([[0]]) == pytest.approx(expected)


def test_edits_to_the_fitted_arrays_count_at_once():
    X = np.eye(4)
    rbm = RBM(3, n_iter=1).fit(X)
    rbm.transform(X)
    rbm.components_[:] = 2
    assert_allclose(rbm.transform(X)[0], expit(2 + rbm.intercept_hidden_), rtol=1e-6)


def test_draws_differ_between_calls_and_repeat_after_a_refit():
    X = np.random.default_rng(0).random((30, 20)) < 0.5
    rbm = RBM(8, n_iter=2, random_state=42).fit(X)
    first, second = rbm.gibbs(X), rbm.gibbs(X)
    assert (first != second).any()
    rbm.fit(X)
    assert_array_equal([rbm.gibbs(X), rbm.gibbs(X)], [first, second])


@pytest.mark.parametrize("method", ["fit", "partial_fit", "transform", "gibbs", "score_samples"])
def test_unscaled_pixels_are_refused(method):
    rbm = RBM(3, n_iter=1).fit(np.eye(4))
    with pytest.raises(ValueError, match=r"row 0, column 0.*X / 255"):
        getattr(rbm, method)(255 * np.eye(4, dtype=np.uint8))
