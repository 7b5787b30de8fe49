import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastrbm import DeepAutoencoder
from fastrbm.datasets import load_mnist
from tests.boltzmann.machines import BATCHED_CHECKS
from tests.contract.support import cut_short

DIGITS = load_digits().data


@pytest.fixture(scope="module")
def model():
    return DeepAutoencoder((100, 50, 4), random_state=0).fit(DIGITS[::2])


def test_it_rebuilds_unseen_rows_better_than_pca(model):
    pca, unseen = PCA(4).fit(DIGITS[::2]), DIGITS[1::2]
    linear_error = np.square(pca.inverse_transform(pca.transform(unseen)) - unseen).sum(1).mean()
    assert -model.score(unseen) < 0.75 * linear_error


def test_the_methods_are_the_layers_written_out(model):
    values = [model.input_scaling_.apply(DIGITS)]
    for number, layer in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        fields = values[-1] @ layer[0] + layer[1]
        values.append(fields if number == 2 else expit(fields))
    rebuilt = model.input_scaling_.undo(values[-1])
    assert_allclose(model.transform(DIGITS), values[3], atol=1e-4)
    assert_allclose(model.inverse_transform(values[3]), rebuilt, atol=1e-3)
    for rows in (DIGITS, sparse.csr_array(DIGITS), DIGITS.astype(np.uint8)):
        errors = model.reconstruction_error(rows)
        assert_allclose(errors, np.square(rebuilt - DIGITS).sum(axis=1), rtol=1e-4)
    assert list(model.get_feature_names_out()) == [f"deepautoencoder{i}" for i in range(4)]


def test_pretraining_alone_explains_most_of_the_variance():
    start = DeepAutoencoder((100, 12), max_iter=1, learning_rate_init=1e-9, random_state=0)
    assert -start.fit(DIGITS).score(DIGITS) < 0.5 * DIGITS.var(axis=0).sum()


@pytest.mark.parametrize("sizes", [4, (30, 4), (10, 20)])
def test_columns_of_any_scale_are_all_rebuilt(sizes):
    X = load_wine().data
    model = DeepAutoencoder(sizes, max_iter=100, random_state=0).fit(X)
    errors = model.inverse_transform(model.transform(X)) - X
    assert (errors.std(axis=0) < 0.9 * X.std(axis=0)).all()


def test_codes_of_the_wrong_width_are_refused(model):
    with pytest.raises(ValueError, match="3 columns, but a code has 4"):
        model.inverse_transform(np.zeros((2, 3)))


def test_training_that_is_stopped_in_the_first_rbm_goes_on_with_warm_start():
    model = DeepAutoencoder((30, 20, 5), pretrain_iter=10**9, max_iter=5, warm_start=True)
    cut_short(lambda: model.fit(DIGITS))
    assert model.score(DIGITS) < model.fit(DIGITS).score(DIGITS)
    with pytest.raises(ValueError, match="outside the range of the first fit"):
        model.fit(16 * DIGITS)


@parametrize_with_checks(
    [DeepAutoencoder((6, 2), pretrain_iter=1, max_iter=2)],
    expected_failed_checks=lambda _: BATCHED_CHECKS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_mnist(public_data):
    split = load_mnist(public_data("mnist"))
    model = DeepAutoencoder((1000, 500, 250, 30), max_iter=50, weight_decay=0.01, random_state=0)
    error = -model.fit(split.X_train / np.float32(255)).score(split.X_test / np.float32(255))
    print(f"squared error per test image: {error:.2f}")
    assert error <= 3.0
