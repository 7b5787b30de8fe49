"""Fast Boltzmann machines, deep belief networks and their relatives.

The public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

from fastrbm._core.lazy import on_first_use

__version__ = "0.1.0"

_MODULES = {
    "_core.diagnostics": ["MixingWarning"],
    "_core.estimate": ["Estimate"],
    "_core.model_file": ["load", "save"],
    "boltzmann": [
        "DBM",
        "DBN",
        "RBM",
        "DBNClassifier",
        "DBNRegressor",
        "DeepAutoencoder",
        "AnnealedEstimate",
        "Comparison",
    ],
    "feedforward": [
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
    ],
    "som": ["SOM"],
    "spins": ["BoltzmannMachine", "Hopfield", "Ising", "ModernHopfield", "anneal"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_find = on_first_use(__name__, _HOMES)
_PACKAGES = ["datasets", "io", "montecarlo", "plot", "sequences"]

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    return _find(name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES, "__version__"]
