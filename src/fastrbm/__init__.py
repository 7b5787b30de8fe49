"""Fast Boltzmann machines, deep belief networks and their relatives.

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from types import ModuleType

lazy from fastrbm import datasets, io, montecarlo, sequences  # noqa: F401
lazy from fastrbm._core.diagnostics import MixingWarning
lazy from fastrbm._core.estimate import Estimate
lazy from fastrbm._core.model_file import load, save
lazy from fastrbm.boltzmann import (
    DBM,
    DBN,
    RBM,
    AnnealedEstimate,
    Comparison,
    DBNClassifier,
    DBNRegressor,
    DeepAutoencoder,
)
lazy from fastrbm.feedforward import (
    NARX,
    LinearRegression,
    LogisticRegression,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PolynomialRegression,
    count_alarms,
    kling_gupta,
    nash_sutcliffe,
)
lazy from fastrbm.som import SOM
lazy from fastrbm.spins import BoltzmannMachine, Hopfield, Ising, ModernHopfield, anneal

__version__ = "0.1.0"

__all__ = [
    "DBM",
    "DBN",
    "NARX",
    "RBM",
    "SOM",
    "AnnealedEstimate",
    "BoltzmannMachine",
    "Comparison",
    "DBNClassifier",
    "DBNRegressor",
    "DeepAutoencoder",
    "Estimate",
    "Hopfield",
    "Ising",
    "LinearRegression",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "MixingWarning",
    "ModernHopfield",
    "Perceptron",
    "PolynomialRegression",
    "anneal",
    "count_alarms",
    "kling_gupta",
    "load",
    "nash_sutcliffe",
    "save",
]


def __getattr__(name: str) -> ModuleType:
    if name == "plot":  # `help` would resolve a lazy import, and fail without matplotlib
        return import_module("fastrbm.plot")
    raise AttributeError(f"module 'fastrbm' has no attribute {name!r}")
