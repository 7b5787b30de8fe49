import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastrbm

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

REPEATS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
ORDER = ["check_methods_sample_order_invariance", "check_methods_subset_invariance"]


def expected_failures(model):
    if isinstance(model, fastrbm.NARX):
        return dict.fromkeys(ORDER, "the rows of a series have an order")
    if isinstance(model, fastrbm.Perceptron) or model.solver in ("adam", "sgd"):
        return dict.fromkeys(REPEATS, "repeating a row adds an update, and weighting it does not")
    return {}


@parametrize_with_checks(
    [
        fastrbm.LinearRegression(),
        fastrbm.PolynomialRegression(),
        fastrbm.LogisticRegression(),
        fastrbm.Perceptron(max_iter=50),
        fastrbm.MLPClassifier(10, solver="adam", learning_rate_init=0.05, max_iter=30),
        fastrbm.MLPRegressor(10, solver="adam", learning_rate_init=0.05, max_iter=30),
        fastrbm.MLPRegressor(2, "tanh", solver="lm", alpha=1.0, max_iter=30),
        fastrbm.NARX(1, known_ahead=True, hidden_layer_sizes=2, n_estimators=2, max_iter=10),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
