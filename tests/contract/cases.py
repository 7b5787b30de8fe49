"""What a model family declares, in tests/FAMILY/contract_cases.py, to be held to the contract."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.base import is_classifier, is_regressor


def clusters(n_rows=300, n_features=21, seed=0):
    """Noisy copies of three 0/1 prototypes, which every model accepts, and which copy each is."""
    prototypes = np.random.default_rng(1).random((3, n_features)) < 0.4
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_rows) % 3)
    return (prototypes[labels] ^ (rng.random((n_rows, n_features)) < 0.08)).astype(float), labels


@dataclass
class ModelCase:
    """An estimator, with small settings under which it learns `clusters()` in a moment."""

    model: type
    params: dict
    output: Callable  # (model, X) -> an array that depends on all that was learnt
    loss: Callable  # (model, X, y) -> a float, lower for a better fit
    slack: float  # how much worse than another a loss may be and still count as "as good"
    endless: dict | None = None  # settings under which fit runs for hours, if there are any
    large: dict = field(default_factory=dict)  # settings that give every thread some work
    real_valued: bool = True  # takes features of any offset and scale
    exempt: dict = field(default_factory=dict)  # {test name: why the method itself rules it out}
    label: str = ""

    def make(self, **params):
        model = self.model(**{**self.params, **params})
        if "random_state" in model.get_params() and "random_state" not in params:
            model.set_params(random_state=0)
        return model

    def data(self, *shape, **options):
        X, labels = clusters(*shape, **options)
        if is_regressor(self.make()):
            return X, labels + X[:, 0]
        return X, labels if is_classifier(self.make()) else None

    def __str__(self):
        return self.label or self.model.__name__


@dataclass
class FunctionCase:
    """A public function, or a method other than fit, that runs a kernel."""

    label: str
    run: Callable  # (seed) -> an array; enough work for several threads
    endless: Callable  # () -> a function that runs for hours
    exempt: dict = field(default_factory=dict)

    def __str__(self):
        return self.label


def collect(kind):
    files = sorted(Path(__file__).parents[1].glob("*/contract_cases*.py"))
    modules = [import_module(f"tests.{file.parent.name}.{file.stem}") for file in files]
    return [case for module in modules for case in module.CASES if isinstance(case, kind)]
