from fastrbm import (
    NARX,
    LinearRegression,
    LogisticRegression,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PolynomialRegression,
)
from tests.contract.cases import ModelCase


def probabilities(model, X):
    return model.predict_proba(X)


def predictions(model, X):
    return model.predict(X)


def fields(model, X):
    return model.decision_function(X)


def error(model, X, y):
    """The share of wrong classes, or of variance unexplained."""
    return 1 - model.score(X, y)


EXACTLY = {"tol": 0}  # max_iter is then the plan, and reaching it is no cause for a warning
ADAM = {"hidden_layer_sizes": (12,), "learning_rate_init": 0.02, "batch_size": 32, "max_iter": 30}
ENDLESS = {"max_iter": 10**9, "n_iter_no_change": 10**9}
WIDE = {"hidden_layer_sizes": (500, 70), "max_iter": 2, "dropout": 0.3, "input_dropout": 0.1}

SMALL = {"hidden_layer_sizes": (3,), "activation": "tanh", "max_iter": 15, "alpha": 0.1}
NO_RATE = {"test_a_huge_learning_rate_is_an_error": "this solver has no rate"}
SGD = {"solver": "sgd", "max_iter": 30}

CASES = [
    ModelCase(MLPClassifier, ADAM | EXACTLY, probabilities, error, 0.03, ENDLESS, WIDE),
    ModelCase(MLPRegressor, ADAM | EXACTLY, predictions, error, 0.1, ENDLESS, WIDE),
    *(
        ModelCase(
            MLPRegressor,
            {**SMALL, **EXACTLY, "solver": solver},
            predictions,
            error,
            0.1,
            large={"max_iter": 3},
            exempt=NO_RATE,
            label=f"MLPRegressor-{solver}",
        )
        for solver in ("lm", "bfgs", "lbfgs")
    ),
    ModelCase(LinearRegression, {}, predictions, error, 1e-6, exempt=NO_RATE),
    ModelCase(
        LinearRegression,
        SGD,
        predictions,
        error,
        0.1,
        {"max_iter": 10**9},
        label="LinearRegression-sgd",
    ),
    ModelCase(
        PolynomialRegression,
        {},
        predictions,
        error,
        1e-6,
        large={"degree": 1},
        exempt={
            **NO_RATE,
            "test_narrow_data_is_not_blown_up": "the matrix of 5,150 terms outgrows the data",
        },
    ),
    ModelCase(LogisticRegression, {}, probabilities, error, 0.01, exempt=NO_RATE),
    ModelCase(Perceptron, {}, fields, error, 0.03),
    ModelCase(
        NARX,
        {
            "lags": 1,
            "known_ahead": True,
            "hidden_layer_sizes": 2,
            "n_estimators": 2,
            "max_iter": 20,
        },
        predictions,
        error,
        0.1,
        {"solver": "adam", "max_iter": 10**9},
        {"max_iter": 2},
        exempt={
            "test_one_row_and_one_feature_give_finite_results": "one step has no past",
            "test_rows_sorted_by_class_do_no_harm": "the rows of a series have an order",
            "test_narrow_data_is_not_blown_up": "the windows are built in float64",
        },
    ),
]
