"""A fit from start to end: optimisers, penalties, early stopping, and resuming."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from fastrbm import RBM, load
from fastrbm.boltzmann import training
from tests.contract.cases import clusters

DIGITS = np.random.default_rng(0).permutation(load_digits().data) > 8
BITS = clusters()[0]


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
@pytest.mark.parametrize("hidden", ["binary", "relu"])
def test_adaptive_steps_learn_as_well_as_plain_ones(optimizer, hidden):
    plain, adaptive = (
        RBM(30, hidden=hidden, optimizer=name, random_state=0).fit(DIGITS).score(DIGITS)
        for name in ("sgd", optimizer)
    )
    assert adaptive > plain - 0.7


@pytest.mark.usefixtures("isa")
def test_adams_first_step_moves_each_weight_by_the_rate_and_no_mean_field():
    rbm = RBM(70, optimizer="adam", learning_rate=0.01, batch_size=300, n_iter=0).fit(BITS)
    weights, visible_bias, hidden_bias = map(np.copy, rbm._machine().arrays)
    moves = rbm.partial_fit(BITS).components_.T - weights
    assert np.median(np.abs(moves)) == pytest.approx(0.01, rel=1e-3)
    hidden_moves = rbm.intercept_hidden_ - hidden_bias + rbm.visible_mean_ @ moves
    visible_moves = rbm.intercept_visible_ - visible_bias + moves @ rbm.hidden_mean_
    assert max(np.abs(hidden_moves).max(), np.abs(visible_moves).max()) < 0.0101


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("penalty", ["l1", "weight_decay"])
def test_penalties_shrink_the_weights_and_l1_leaves_few(optimizer, penalty):
    free, bound = (
        np.abs(
            RBM(30, optimizer=optimizer, random_state=0, **{penalty: cost}).fit(DIGITS).components_
        )
        for cost in (0, 0.005)
    )
    assert bound.mean() < 0.8 * free.mean()
    assert ((bound < 0.01).mean() > 0.4) == (penalty == "l1")


@pytest.mark.parametrize(
    "params", [{}, {"hidden": "relu"}, {"optimizer": "adam"}, {"visible": "categorical"}], ids=str
)
@pytest.mark.parametrize(("shape", "n_hidden"), [((2000, 150), 32), ((300, 300), 256)])
def test_separate_clusters_do_not_derail_persistent_chains(params, shape, n_hidden):
    X = clusters(*shape)[0]
    entropy = -shape[1] * (0.08 * np.log(0.08) + 0.92 * np.log(0.92))
    assert RBM(n_hidden, random_state=0, **params).fit(X).score(X[:20]) > -1.15 * entropy


def test_early_stopping_keeps_the_best_epoch():
    options = {"n_iter": 1000, "n_iter_no_change": 5, "random_state": 0}
    rbm = RBM(100, early_stopping=True, **options).fit(DIGITS[:60], X_val=DIGITS[60:70])
    scores = rbm.history_["validation_score"]
    assert rbm.n_iter_ == len(scores) == np.argmax(scores) + 1 + 5 < 500
    assert scores[-1] < max(scores) > scores[0]
    rbm.set_params(n_iter=1, learning_rate=1e-9, warm_start=True).fit(
        DIGITS[:60], X_val=DIGITS[60:70]
    )
    assert rbm.history_["validation_score"][-1] == pytest.approx(max(scores))


def test_held_out_rows_are_not_learnt_from():
    rbm = RBM(4, early_stopping=True, validation_fraction=0.25, n_iter=2).fit(BITS)
    assert rbm.n_rows_seen_ == 225
    assert np.isfinite(rbm.history_["validation_score"]).all()


def test_a_warm_start_trains_on():
    rbm = RBM(10, n_iter=2, warm_start=True, random_state=0).fit(DIGITS)
    before = rbm.score(DIGITS)
    assert rbm.set_params(n_iter=5).fit(DIGITS).score(DIGITS) > before
    assert rbm.history_["epoch"] == list(range(1, 8))


class Crash(BaseException):
    pass


GAPPED = np.where(np.random.default_rng(0).random(BITS.shape) < 0.2, np.nan, BITS)


@pytest.mark.parametrize("accident", [KeyboardInterrupt, Crash])
@pytest.mark.parametrize(
    ("X", "params"),
    [
        (BITS, {"momentum": 0.5, "l1": 1e-3, "n_iter": 120}),
        (2 * BITS - 1, {"hidden": "spin", "optimizer": "adam", "method": "cd"}),
        (BITS, {"visible": "categorical", "hidden": "relu", "method": "pt", "n_iter": 3}),
        (GAPPED, {"visible": "gaussian", "batch_size": 2, "n_iter": 4}),
        (BITS, {"early_stopping": True, "n_iter_no_change": 4}),
    ],
    ids=range(5),
)
def test_a_checkpoint_resumes_exactly(X, params, accident, tmp_path, monkeypatch):
    expected, path = RBM(8, random_state=0, **params).fit(X), tmp_path / "checkpoint.npz"
    plain_round, n_rounds = training.Run.round, iter(range(4, -1, -1))

    def failing_round(*arguments):
        if not next(n_rounds):
            raise accident
        return plain_round(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(training.Run, "round", failing_round)
        patch.setattr("fastrbm.boltzmann.rbm.CHECKPOINT_SECONDS", -1 if accident is Crash else 60)
        with pytest.raises(accident):
            RBM(8, random_state=0, **params).fit(X, checkpoint=path)
    resumed = load(path)
    assert 0 < resumed.n_updates_ < expected.n_updates_
    resumed.set_params(warm_start=True).fit(X)
    for name in ("components_", "intercept_visible_", "intercept_hidden_", "h_samples_"):
        assert_array_equal(getattr(resumed, name), getattr(expected, name), name)
    assert resumed.history_ == expected.history_


def test_a_fit_that_fails_leaves_the_model_as_it_was():
    rbm = RBM(4, n_iter=1).fit(BITS)
    before = rbm.transform(BITS)
    with pytest.raises(ValueError, match="Scale"):
        rbm.fit(DIGITS * 3)
    with pytest.raises(ValueError, match="diverged"):
        rbm.set_params(learning_rate=1e6).fit(DIGITS)
    assert_array_equal(rbm.transform(BITS), before)


def test_a_checkpoint_that_cannot_be_written_loses_nothing(tmp_path, monkeypatch):
    rbm = RBM(4, n_iter=1).fit(BITS)
    with pytest.raises(OSError, match="no such folder"):
        rbm.set_params(n_iter=2).fit(BITS, checkpoint=tmp_path / "no such folder" / "rbm.npz")
    assert rbm.n_iter_ == 1

    def fill_the_disk(model, path):
        if model.n_updates_:
            raise OSError("No space left")

    monkeypatch.setattr("fastrbm.boltzmann.rbm.save", fill_the_disk)
    with pytest.raises(OSError, match="space"):
        rbm.fit(BITS, checkpoint=tmp_path / "rbm.npz")
    assert rbm.n_iter_ == 2


@pytest.mark.parametrize(
    ("params", "rates"),
    [
        ({}, [0.15, 0.1, 0.05, 0]),
        ({"learning_rate": 0.1}, [0.1, 0.1, 0.1, 0]),
        ({"learning_rate": 0.1, "schedule": "linear"}, [0.075, 0.05, 0.025, 0]),
        ({"schedule": "exponential"}, 0.2 * 0.01 ** np.linspace(0.25, 1, 4)),
        ({"schedule": "constant"}, [0.2] * 4),
    ],
)
def test_the_rate_follows_its_schedule(params, rates):
    history = RBM(4, n_iter=4, batch_size=1, **params).fit(BITS).history_
    assert history["learning_rate"] == pytest.approx(rates, abs=1e-3)
