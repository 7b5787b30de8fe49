"""Supervised models on one feed-forward network."""

from fastrbm.feedforward.logistic import LogisticRegression
from fastrbm.feedforward.mlp import MLPClassifier, MLPRegressor
from fastrbm.feedforward.perceptron import Perceptron
from fastrbm.feedforward.polynomial import PolynomialRegression
from fastrbm.feedforward.regression import LinearRegression

__all__ = [
    "LinearRegression",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "Perceptron",
    "PolynomialRegression",
]
