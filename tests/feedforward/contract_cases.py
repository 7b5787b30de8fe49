from fastrbm import MLPClassifier, MLPRegressor
from tests.contract.cases import ModelCase


def probabilities(model, X):
    return model.predict_proba(X)


def predictions(model, X):
    return model.predict(X)


def error(model, X, y):
    """The share of wrong classes, or of variance unexplained."""
    return 1 - model.score(X, y)


ADAM = {"hidden_layer_sizes": (12,), "learning_rate_init": 0.02, "batch_size": 32, "max_iter": 30}
ENDLESS = {"max_iter": 10**9, "n_iter_no_change": 10**9}
WIDE = {"hidden_layer_sizes": (500, 70), "max_iter": 2, "dropout": 0.3, "input_dropout": 0.1}

CASES = [
    ModelCase(MLPClassifier, ADAM, probabilities, error, 0.03, ENDLESS, WIDE),
    ModelCase(MLPRegressor, ADAM, predictions, error, 0.1, ENDLESS, WIDE),
]
