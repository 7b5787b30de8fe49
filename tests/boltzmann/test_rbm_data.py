"""The kinds of data that an RBM takes: spins, symbols, measurements, and rows with gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrbm import RBM, load, save
from tests.boltzmann.machines import VISIBLE_TYPES, Exact, typed_rbm
from tests.contract.cases import clusters
from tests.statistics import follows

BITS = clusters()[0]
LETTERS = np.array(list("ACGT"))[(BITS[:, :10] + 2 * BITS[:, 10:20]).astype(int)]
WORDS = ["".join(row) for row in LETTERS]


def fitted(X, n_hidden=6, **params):
    return RBM(n_hidden, **{"n_iter": 3, "random_state": 0} | params).fit(X)


@pytest.mark.parametrize(
    ("X", "visible"),
    [(BITS, "binary"), (BITS / 2, "binary"), (2 * BITS - 1, "spin"), (WORDS, "categorical")],
)
def test_auto_records_its_choice(X, visible):
    assert fitted(X).visible_ == visible


@pytest.mark.parametrize("X", [BITS * 3, BITS - 1, BITS - 0.5])
def test_auto_refuses_to_guess(X):
    with pytest.raises(ValueError, match=r"Scale them.*name a type"):
        fitted(X)


@pytest.mark.parametrize("hidden", ["binary", "spin"])
def test_bits_and_spins_give_the_same_distribution(hidden):
    spins = (2 * BITS - 1).astype(np.int8)
    plain, spun = fitted(BITS), fitted(spins, hidden=hidden)
    assert_allclose(spun.score_samples(spins), plain.score_samples(BITS), rtol=1e-6)
    assert spun.log_likelihood(spins).value == pytest.approx(plain.log_likelihood(BITS).value)
    assert_array_equal(spun.gibbs(spins), 2 * plain.gibbs(BITS).astype(int) - 1)
    with pytest.raises(ValueError, match=r"-1 and \+1.*row 0"):
        spun.transform(BITS)


@pytest.mark.parametrize(
    "X",
    [
        LETTERS,
        LETTERS.astype("S1"),
        LETTERS.astype(object),
        LETTERS.tolist(),
        np.array(WORDS, "U30"),
        pd.Series(WORDS),
        pd.DataFrame(LETTERS).add_prefix("site"),
        pd.DataFrame(LETTERS).astype("category"),
        np.char.add("base ", LETTERS),
        np.searchsorted(list("ACGT"), LETTERS) * 10 - 5,
    ],
    ids=range(10),
)
def test_every_way_to_write_symbols_gives_the_same_machine(X):
    rbm = fitted(X, visible="categorical")
    assert_array_equal(rbm.free_energy(X), fitted(WORDS).free_energy(WORDS))
    assert np.isin(rbm.gibbs(X), rbm.categories_).all()


@pytest.mark.parametrize(
    ("X", "params", "cause"),
    [
        (["ACG", "AC"], {}, "Row 1 has 2 letters"),
        (WORDS, {"categories": "ACG"}, "'T' at row"),
        (WORDS, {"categories": "AACGT"}, "twice"),
        (BITS / 2, {}, "whole numbers"),
        (np.arange(5000).reshape(-1, 2), {}, "too many"),
        ([["A", 1], ["C", 2]], {}, "mixes"),
        ([["A", None], ["C", None]], {}, "Column 1"),
    ],
)
def test_what_is_no_table_of_symbols_is_refused(X, params, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(X, visible="categorical", **params)


def test_a_category_that_training_never_saw_has_a_finite_high_energy():
    rows = [WORDS[0], "-" + WORDS[0][1:]]
    named = fitted(WORDS, categories="ACGT-").free_energy(rows)
    with pytest.warns(UserWarning, match="'-' at row 1, column 0"):
        unnamed = fitted(WORDS).free_energy(rows)
    assert np.isfinite([named, unnamed]).all()
    assert named[1] > named[0] + 2
    assert unnamed[1] >= unnamed[0]
    with pytest.raises(ValueError, match="not among the categories"):
        fitted(WORDS).partial_fit(rows)


def test_a_change_of_gauge_changes_no_probability():
    rbm, rng = fitted(WORDS), np.random.default_rng(0)
    before = rbm.log_likelihood(WORDS).value, rbm.score_samples(WORDS), rbm.transform(WORDS)
    shifts = rng.normal(size=(6, 10))
    rbm.components_ = rbm.components_ + shifts.repeat(4, axis=1)
    rbm.intercept_hidden_ = rbm.intercept_hidden_ - shifts.sum(axis=1)
    rbm.intercept_visible_ = rbm.intercept_visible_ + rng.normal(size=10).repeat(4)
    after = rbm.log_likelihood(WORDS).value, rbm.score_samples(WORDS), rbm.transform(WORDS)
    for old, new in zip(before, after, strict=True):
        assert_allclose(new, old, atol=1e-4)


def test_gaussian_units_learn_the_noise_of_each_column():
    rng, noise = np.random.default_rng(0), np.array([0.2, 0.3, 0.5, 0.4]) * [1, 1, 1000, 1e-3]
    X = (rng.random((5000, 1)) < 0.5) * np.array([2, -2, 2000, 2e-3])
    X += rng.normal(size=X.shape) * noise
    assert_allclose(fitted(X, 4, visible="gaussian", n_iter=100).visible_std_, noise, rtol=0.1)
    fixed = fitted(X, visible="gaussian", noise_floor=1)
    assert_allclose(fixed.visible_std_, X.std(axis=0))


def test_gaussian_rows_of_weight_zero_are_as_if_absent():
    weights, rbm = np.arange(300) >= 100, RBM(6, visible="gaussian", n_iter=1, random_state=0)
    absent = rbm.fit(BITS[weights]).free_energy(BITS)
    rbm.fit(np.where(weights[:, None], BITS, 7.0), sample_weight=weights)
    assert_allclose(rbm.free_energy(BITS), absent, atol=1e-3)


def with_gaps(X, share=0.3):
    X = X.astype(object if X.dtype.kind == "U" else float)
    X[np.random.default_rng(0).random(X.shape) < share] = None
    return X


@pytest.mark.parametrize(
    ("X", "visible"),
    [
        (BITS, "binary"),
        (2 * BITS - 1, "spin"),
        (LETTERS, "categorical"),
        (BITS + np.random.default_rng(0).normal(0, 0.3, BITS.shape), "gaussian"),
    ],
    ids=VISIBLE_TYPES,
)
def test_rows_with_gaps_teach_almost_as_much(X, visible, tmp_path):
    gapped = with_gaps(X)
    blank, whole, rbm = (
        fitted(rows, visible=visible, n_iter=n) for rows, n in [(X, 0), (X, 30), (gapped, 30)]
    )
    assert rbm.score(X) - blank.score(X) > 0.85 * (whole.score(X) - blank.score(X))
    assert np.abs(rbm.transform(gapped) - rbm.transform(X)).mean() < 0.08
    save(rbm, tmp_path / "rbm.npz")
    filled, seen = load(tmp_path / "rbm.npz").impute(gapped), ~pd.isna(gapped)
    assert_array_equal(filled[seen], X[seen])
    close = filled == X if visible == "categorical" else np.abs(filled - X) < 0.6
    assert close[~seen].mean() > 0.75
    with pytest.raises(ValueError, match=r"NaN at row 0.*impute"):
        rbm.score_samples(gapped)


@pytest.mark.parametrize("visible", VISIBLE_TYPES)
@pytest.mark.parametrize("hidden", ["binary", "relu"])
def test_clamped_draws_and_means_follow_the_conditional_distribution(visible, hidden):
    rbm = typed_rbm(visible, hidden, strength=1.3)
    exact = Exact(rbm)
    row = exact.draw(1)[0].astype(object)
    row[1:] = None
    chances = exact.probabilities * (exact.values[:, 0] == row[0])
    rows = np.tile(row, (4000, 1))
    for drawn in (rbm.sample(4000, 100, clamp=row), rbm.impute(rows, 20, draw=True)):
        assert_array_equal(drawn[:, 0], rows[:, 0])
        assert follows(exact.numbers(drawn), chances)
    if visible != "categorical":
        error = rbm.impute(rows[:500]).mean(axis=0) - chances @ exact.values / chances.sum()
        assert np.abs(error / getattr(rbm, "visible_std_", 1)).max() < 0.02
