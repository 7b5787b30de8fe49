"""Supervised models on one feed-forward network."""

from fastrbm.feedforward.logistic import LogisticRegression
from fastrbm.feedforward.mlp import MLPClassifier, MLPRegressor
from fastrbm.feedforward.narx import NARX
from fastrbm.feedforward.perceptron import Perceptron
from fastrbm.feedforward.polynomial import PolynomialRegression
from fastrbm.feedforward.regression import LinearRegression
from fastrbm.feedforward.skill import count_alarms, kling_gupta, nash_sutcliffe

__all__ = [
    "NARX",
    "LinearRegression",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "Perceptron",
    "PolynomialRegression",
    "count_alarms",
    "kling_gupta",
    "nash_sutcliffe",
]
