import itertools

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logsumexp
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastrbm import DBM, RBM
from fastrbm._core.rows import as_rows, check_rows
from fastrbm.boltzmann.mean_field import GAIN_FROM_ABOVE
from tests.boltzmann.machines import BATCHED_CHECKS
from tests.contract.cases import clusters
from tests.contract.support import cut_short
from tests.reference.deep import mean_field


def random_dbm(sizes, seed=0, spread=1.5, **params):
    rng = np.random.default_rng(seed)
    dbm = DBM(sizes[1:], pretrain_iter=0, n_iter=0, random_state=seed, **params)
    dbm.fit(rng.random((5, sizes[0])))
    pairs = itertools.pairwise(sizes)
    dbm.coefs_ = [rng.normal(0, spread / max(pair) ** 0.5, pair) for pair in pairs]
    dbm.intercepts_ = [rng.normal(0, 1, size) for size in sizes]
    return dbm


def all_states(n_units):
    return np.array(list(itertools.product([0, 1], repeat=n_units)))


def log_weights(dbm):
    """The unnormalised log-probability of each visible state, by summing out layer after layer."""
    layers = [all_states(len(bias)) for bias in dbm.intercepts_]
    message = layers[-1] @ dbm.intercepts_[-1]
    for i in reversed(range(len(dbm.coefs_))):
        pairs = layers[i] @ dbm.coefs_[i] @ layers[i + 1].T
        message = layers[i] @ dbm.intercepts_[i] + logsumexp(pairs + message, axis=1)
    return message


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(1, 70), min_size=3, max_size=5), st.integers(1, 3), st.booleans())
def test_mean_field_is_that_of_the_reference(isa, sizes, n_sweeps, is_grey):
    dbm = random_dbm(sizes, mean_field_iter=n_sweeps, mean_field_tol=0)
    X = np.random.default_rng(1).random((9, sizes[0]))
    X = X if is_grey else X < 0.2
    parameters = [[a.tolist() for a in each] for each in (dbm.coefs_, dbm.intercepts_)]
    expected = mean_field(*parameters, dbm.activities_, X[-1].tolist(), n_sweeps)
    for layer, means in enumerate(expected[1:]):
        assert_allclose(dbm.transform(X, layer)[-1], means, atol=1e-5)


def test_sending_only_changes_ends_near_the_fixed_point_whatever_the_other_rows(isa):
    dbm = random_dbm((30, 150, 133, 70), spread=2, mean_field_tol=1e-3)
    X = np.random.default_rng(1).random((200, 30)) < 0.2
    means = dbm.transform(X)
    assert_array_equal(dbm.transform(X[7:20]), means[7:20])
    assert_allclose(means, dbm.set_params(mean_field_tol=0).transform(X), atol=0.01)


@pytest.mark.parametrize("sizes", [(5, 4, 3), (4, 3, 5, 2), (3, 2, 4, 3, 2)])
def test_the_bounds_close_in_on_the_enumerated_likelihood(sizes):
    dbm, X = random_dbm(sizes, spread=3), all_states(sizes[0])
    exact = log_weights(dbm)
    assert dbm.log_partition().value == pytest.approx(logsumexp(exact), abs=1e-5)
    assert (-dbm.free_energy(X) < exact).all()
    many = np.tile(X, (300, 1))
    loose, closer, close = (dbm.log_likelihood(many, n_draws=n).value for n in (0, 1, 100))
    assert loose < closer < close == pytest.approx(exact.mean() - logsumexp(exact), abs=0.01)


def test_the_annealed_bound_agrees_with_the_enumerated_one_from_both_sides():
    dbm, X = random_dbm((8, 7, 6, 5), spread=3), all_states(8)
    exact = dbm.log_likelihood(X, "exact", n_draws=0).value
    annealed = dbm.log_likelihood(X, "ais", n_draws=0, n_steps=300)
    for side in (annealed, annealed.reverse):
        assert abs(side.value - exact) < 4 * side.stderr < 0.2


def test_the_bound_is_exact_where_the_hidden_layers_are_not_joined():
    dbm = random_dbm((5, 4, 3))
    dbm.coefs_[1][:] = 0
    dbm.intercepts_[2][:2] = 100, -100
    assert_allclose(-dbm.free_energy(all_states(5)), log_weights(dbm), atol=1e-4)


@pytest.mark.parametrize("sizes", [(3, 4, 3), (3, 3, 4, 2)])
def test_samples_follow_the_enumerated_distribution(sizes):
    dbm, n_samples = random_dbm(sizes, spread=3), 4000
    chances = np.exp(log_weights(dbm) - logsumexp(log_weights(dbm)))
    shares = np.bincount(dbm.sample(n_samples, n_steps=100) @ [4, 2, 1], minlength=8) / n_samples
    assert (abs(shares - chances) < 4 * np.sqrt(chances * (1 - chances) / n_samples)).all()


@pytest.mark.parametrize("sizes", [(14, 30), (10, 30, 4)])
def test_joint_training_raises_the_bound_past_an_rbm_with_the_same_first_layer(sizes):
    X = load_digits().data > 7
    stack = DBM(sizes, n_iter=0, random_state=0).fit(X).log_likelihood(X).value
    joint = DBM(sizes, n_iter=120, random_state=0).fit(X).log_likelihood(X).value
    assert joint > stack + 0.3
    assert joint > RBM(sizes[0], n_iter=50, random_state=0).fit(X).log_likelihood(X).value


def test_inverted_pixels_give_the_same_bound():
    X = 1.0 * (load_digits().data > 7)
    plain, inverted = (
        DBM((8, 8), random_state=0).fit(rows).log_likelihood(rows).value for rows in (X, 1 - X)
    )
    assert plain == pytest.approx(inverted, abs=0.2)


def test_pixels_up_to_255_are_refused_at_fit_and_later():
    X, y = clusters()
    dbm = DBM((6, 6), n_iter=1)
    later = dbm.transform, dbm.free_energy, dbm.log_likelihood, lambda X: dbm.fine_tune(X, y)
    for method in (*later, dbm.fit):
        dbm.fit(X)
        with pytest.raises(ValueError, match="Scale them"):
            method(255 * X)


@pytest.mark.filterwarnings("ignore::fastrbm.MixingWarning")
def test_samples_differ_from_call_to_call_and_repeat_after_a_refit():
    def two_calls():
        dbm = DBM((6, 6), n_iter=1, random_state=42).fit(clusters()[0])
        return dbm.sample(20), dbm.sample(20)

    first, second = two_calls()
    assert (first != second).any()
    assert_array_equal(two_calls(), (first, second))


def test_one_hidden_layer_and_misshapen_weights_are_refused():
    X = clusters()[0]
    with pytest.raises(ValueError, match="two hidden layers"):
        DBM((5,)).fit(X)
    dbm = DBM((5, 4), n_iter=1).fit(X)
    dbm.coefs_[1] = dbm.coefs_[1].T
    with pytest.raises(ValueError, match=r"coefs_\[1\] must have shape \(5, 4\)"):
        dbm.transform(X)


def test_training_that_is_stopped_in_the_first_rbm_goes_on_with_warm_start():
    X = clusters()[0]
    dbm = DBM((8, 6, 4), pretrain_iter=10**9, warm_start=True, random_state=0)
    cut_short(lambda: dbm.fit(X), n_readings=10)
    assert dbm.transform(X).shape == (300, 4)
    assert dbm.fit(X).log_likelihood(X).value > -8


@pytest.mark.parametrize("top_down", [False, True])
def test_a_fine_tuned_classifier_learns_from_few_labels_and_leaves_the_machine_alone(top_down):
    X, y = load_digits(return_X_y=True)
    dbm = DBM((64, 64), n_iter=5, random_state=0).fit(X / 16)
    before = dbm.transform(X / 16)
    classifier = dbm.fine_tune(X[::6] / 16, y[::6], top_down=top_down)
    assert_array_equal(dbm.transform(X / 16), before)
    dbm.coefs_[0][:] = 0
    assert classifier.score(X[1::6] / 16, y[1::6]) > 0.88


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sizes", [(9, 7, 5), (9, 7, 5, 4)], ids=str)
def test_a_top_down_pass_starts_at_the_mean_field(sizes, layout):
    dbm = random_dbm(sizes, mean_field_iter=300, mean_field_tol=0)
    X = np.random.default_rng(1).random((20, 9))
    inputs = dbm.augment(layout(X))
    assert_allclose(inputs, np.hstack([X, dbm.transform(X, layer=1)]), atol=1e-5)
    coefs, biases = dbm._machine().feed_forward(top_down=True)
    assert_allclose(expit(inputs @ coefs[0] + biases[0]), dbm.transform(X, layer=0), atol=1e-4)


def test_the_way_down_starts_with_a_gain(isa):
    dbm = random_dbm((21, 35, 9), mean_field_iter=1, mean_field_tol=0)
    top = np.random.default_rng(1).random((5, 9))
    (lower, upper), (bias, middle_bias, _), usual = dbm.coefs_, dbm.intercepts_, dbm.activities_
    above = usual[2] + GAIN_FROM_ABOVE * (top - usual[2])
    middle = expit(above @ upper.T + middle_bias + usual[0] @ lower)
    assert_allclose(dbm.inverse_transform(top), expit(middle @ lower.T + bias), atol=1e-5)


def test_the_top_layer_rebuilds_the_clusters():
    X = clusters()[0]
    dbm = DBM((16, 12), random_state=0).fit(X)
    assert np.mean(dbm.inverse_transform(dbm.transform(X)).round() != X) < 0.1


class AnyInputDBM(DBM):
    """Maps the data of scikit-learn's checks into [0, 1]."""

    def _check(self, X, reset=False):
        data = check_rows(self, X, reset=reset).data
        return as_rows(np.tanh(abs(data.toarray() if sparse.issparse(data) else data) * 1.0))


@parametrize_with_checks(
    [AnyInputDBM((4, 3), pretrain_iter=1, n_iter=2)],
    expected_failed_checks=lambda _: BATCHED_CHECKS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
