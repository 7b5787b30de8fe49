import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastrbm import DBN, DBNClassifier, DBNRegressor
from fastrbm._core.rows import as_rows
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples
from fastrbm.boltzmann import readout
from fastrbm.datasets import load_mnist
from tests.boltzmann.machines import BATCHED_CHECKS
from tests.contract.cases import clusters
from tests.contract.support import cut_short

DIGITS, LABELS = load_digits(return_X_y=True)


def test_the_defaults_classify_digits_as_they_come():
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(DBNClassifier(random_state=0), DIGITS, LABELS, cv=folds).mean() >= 0.97


@pytest.mark.slow
def test_pretraining_makes_up_for_few_labels_on_mnist(public_data):
    X, y, X_test, y_test = load_mnist(public_data("mnist"))
    errors = []
    for n_epochs in (20, 0):
        model = DBNClassifier((500, 500, 2000), pretrain_iter=n_epochs, random_state=0)
        errors.append(1 - model.fit(X[:1000], y[:1000], X_unlabeled=X[1000:]).score(X_test, y_test))
    print(f"With pre-training {errors[0]:.2%}, without {errors[1]:.2%}")
    assert errors[0] <= min(0.075, errors[1] - 0.02)


def test_the_output_layer_is_the_weighted_ridge_solution():
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((3000, 9)), rng.normal(size=(3000, 2)), rng.random(3000)
    layer = rng.normal(size=(9, 6)), rng.normal(size=6)
    examples = Examples(Source.of_rows(as_rows(X)), Source.of_rows(as_rows(y)), weights)
    coef, intercept = readout.least_squares_layer(([layer[0]], [layer[1]]), examples, 2, rng)
    features = expit(X @ layer[0] + layer[1])
    penalty = readout.RIDGE * np.cov(features.T, aweights=weights, ddof=0).diagonal().mean()
    ridge = Ridge(penalty).fit(features, y, weights / weights.sum())
    assert_allclose(coef.T, ridge.coef_, atol=1e-4)
    assert_allclose(intercept, ridge.intercept_, atol=1e-4)


def test_unlabelled_rows_are_pretrained_on():
    model = DBNClassifier((20,), pretrain_iter=1, max_iter=1)
    model.fit(DIGITS[:50], LABELS[:50], X_unlabeled=2 * DIGITS[50:])
    assert model.rbms_[0].n_rows_seen_ == len(DIGITS)
    assert model.input_scaling_.apply(2 * DIGITS).max() == 1


@pytest.mark.parametrize("sizes", [(30,), (30, 20), (30, 20, 20)])
def test_samples_resemble_the_data(sizes):
    X = 255 * clusters(600)[0]
    samples = DBN(sizes, pretrain_iter=40, random_state=0).fit(X).sample(100, 200)
    prototypes = [np.median(X[clusters(600)[1] == label], axis=0) for label in range(3)]
    distances = np.abs(samples[:, None] - prototypes).mean(axis=2).min(axis=1)
    assert distances.mean() < 0.15 * 255  # the data: 0.08; independent pixels: over 0.25


@pytest.mark.usefixtures("always_threaded")
@pytest.mark.parametrize("visible", ["binary", "gaussian"])
@pytest.mark.parametrize("n_rows", [1, 60, 2000])
def test_features_are_the_means_of_the_rbms_in_turn(n_rows, visible):
    X = 5 * sparse.random_array((2000, 3001), density=0.002, format="csr", rng=0)
    model = DBN((37, 9), visible=visible, pretrain_iter=1, random_state=0).fit(X[:300].toarray())
    rows = X[:n_rows].toarray()
    expected = model.input_scaling_.apply(rows)
    for weights, biases in zip(*model._recognition_layers(), strict=True):
        expected = expit(expected @ weights + biases)
    for layout in rows, X[:n_rows]:
        assert_allclose(model.transform(layout), expected, atol=1e-4)
    model.rbms_[1].components_[0] = np.nan
    with pytest.raises(ValueError, match=r"rbms_\[1\].components_"):
        model.transform(X[:n_rows])


def test_ctrl_c_in_pretraining_keeps_the_layers_so_far():
    model = DBNClassifier((20, 10), pretrain_iter=10**9)
    cut_short(lambda: model.fit(DIGITS, LABELS))
    assert len(model.rbms_) == 1
    assert model.rbms_[0].n_updates_ > 0
    assert_allclose(model.predict_proba(DIGITS), 0.1)


SMALL = {"hidden_layer_sizes": (30,), "pretrain_iter": 3}


@parametrize_with_checks(
    [DBN(**SMALL), DBNClassifier(**SMALL, max_iter=5), DBNRegressor(**SMALL, max_iter=5)],
    expected_failed_checks=lambda _: BATCHED_CHECKS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::fastrbm.MixingWarning")
def test_a_gaussian_first_layer_learns_from_measurements():
    X, y = load_wine(return_X_y=True)
    options = {"visible": "gaussian", "pretrain_iter": 100, "random_state": 0}
    assert DBNClassifier((64, 32), **options).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93
    dbn = DBN((64, 32), **options).fit(X)
    errors = (dbn.inverse_transform(dbn.transform(X)) - X) / X.std(axis=0)
    assert np.square(errors).mean() < 0.6
    drawn = dbn.sample(50, 200)
    assert ((drawn > X.min(axis=0)) & (drawn < X.max(axis=0))).mean() > 0.95


def test_the_layers_of_a_stack_stay_binary():
    with pytest.raises(ValueError, match="unit types"):
        DBN(rbm_params={"hidden": "relu"}).fit(np.eye(3))


@pytest.mark.parametrize(("visible", "scale"), [("binary", 1), ("binary", 16), ("gaussian", 16)])
def test_the_way_down_is_that_of_the_rbms(visible, scale):
    X = np.random.default_rng(0).random((70, 19)) * scale
    dbn = DBN((33, 9, 5), visible=visible, pretrain_iter=2, random_state=0).fit(X)
    means = top = dbn.transform(X)
    for rbm in reversed(dbn.rbms_):
        means = rbm.inverse_transform(means)
    assert_allclose(dbn.inverse_transform(top), dbn.input_scaling_.undo(means), atol=1e-5 * scale)
    with pytest.raises(ValueError, match="top layer has 5 units"):
        dbn.inverse_transform(top[:, 1:])
