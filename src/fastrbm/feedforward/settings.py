"""How a network is trained, and where its training stands."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_choice, check_int, check_real
from fastrbm._core.saveable import Saveable

SOLVERS = ("auto", "sgd", "adam", "bfgs", "lbfgs", "lm", "evolution")
SCHEDULES = ("constant", "linear", "invscaling", "adaptive")


@dataclass
class Settings:
    """The checked training parameters, which `MLPClassifier` describes."""

    solver: str = "adam"
    max_iter: int = 200
    tol: float = 1e-4
    alpha: float = 0.0
    weight_decay: float = 0.0
    batch_size: Any = "auto"
    shuffle: bool = True
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    dropout: float = 0.0
    input_dropout: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    max_fun: int = 15000
    n_init: int = 1
    verbose: int = 0
    title: str = "Training"  # of the progress bar
    rate_name: str = "learning_rate_init"  # what the user knows the rate as
    fit_intercept: bool = True  # may be false only where there is no hidden layer
    watches_change: bool = False  # a smooth loss has stalled only if it neither falls nor rises
    bayesian: bool = False  # Levenberg-Marquardt chooses alpha
    input_penalties: np.ndarray | None = None  # a factor of alpha for each input's weights

    @classmethod
    def of(cls, model: object, **overrides: Any) -> Settings:
        """From those of the model's parameters that have the name of a setting."""
        names = cls.__dataclass_fields__
        given = {name: value for name, value in vars(model).items() if name in names}
        return cls(**given | overrides)

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("learning_rate", self.learning_rate, SCHEDULES)
        check_real(self.rate_name, self.learning_rate_init, ends="()")
        check_real("epsilon", self.epsilon, 1e-30)
        check_real("validation_fraction", self.validation_fraction, 0, 1, "()")
        check_real("momentum", self.momentum, 0, 1)
        for name in ("max_iter", "n_iter_no_change", "max_fun", "n_init"):
            check_int(name, getattr(self, name))
        for name in ("tol", "alpha", "weight_decay", "power_t"):
            check_real(name, getattr(self, name))
        for name in ("beta_1", "beta_2", "dropout", "input_dropout"):
            check_real(name, getattr(self, name), 0, 1, "[)")
        for name in ("shuffle", "nesterovs_momentum", "early_stopping", "fit_intercept"):
            check_choice(name, getattr(self, name), (True, False))
        if self.batch_size not in ("auto", "full"):
            check_int("batch_size", self.batch_size)


@dataclass(eq=False)
class Run(Saveable):
    """What a training run has done, and all that it needs to go on, but for the parameters."""

    generator: np.random.Generator
    losses: list[float] = field(default_factory=list)  # one for each iteration
    validation_losses: list[float] = field(default_factory=list)
    n_updates: int = 0
    solver: str = ""
    moments: list[np.ndarray] = field(default_factory=list)  # flat, as the parameters are
    slowdown: float = 1.0  # of the adaptive schedule
    alpha: float = 0.0  # the penalty in force
    converged: bool = False

    def copy(self) -> Run:
        """One that can go on, and fail, without touching this one's record."""
        return replace(self, losses=list(self.losses))
