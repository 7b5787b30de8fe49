"""One fit: the split for early stopping, the solver, and the restarts."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastrbm._core.parameters import DivergenceError
from fastrbm._core.seeds import as_generator, draw_key
from fastrbm._native.network import Examples
from fastrbm.feedforward.descent import descend
from fastrbm.feedforward.full_batch import Search
from fastrbm.feedforward.monitor import Monitor
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.objective import Objective
from fastrbm.feedforward.settings import Run, Settings

type Keep = Callable[[np.ndarray, Run], None]


def train(
    network: Network,
    examples: Examples,
    start: Callable[[], np.ndarray],
    settings: Settings,
    generator: np.random.Generator,
    keep: Keep,
) -> Run:
    """Train `n_init` times from `start()`, and hand the best parameters and their run to `keep`.

    After Ctrl-C, `keep` gets the best finished run or, if there is none, the unfinished one.
    """
    parameters = start()
    validation = None
    if settings.early_stopping:
        held_out = _hold_out(examples, settings.validation_fraction, generator)
        validation = Objective(network, examples, parameters.dtype, held_out)
        weights = np.ones(examples.inputs.n_rows) if examples.weights is None else examples.weights
        weights = weights.copy()
        weights[held_out] = 0
        examples = Examples(examples.inputs, examples.targets, weights)
    best_loss, best_run = np.inf, None
    for attempt in range(settings.n_init):
        parameters = start() if attempt else parameters
        run = Run(as_generator(draw_key(generator)), alpha=settings.alpha)
        monitor = Monitor(settings, run, validation)
        try:
            _solve(network, examples, parameters, monitor)
        except KeyboardInterrupt:
            if not attempt:
                keep(parameters, run)
            raise
        loss = 0.0
        if settings.n_init > 1:
            loss = (validation or Objective(network, examples, parameters.dtype)).loss(parameters)
        if loss < best_loss:
            best_loss, best_run = loss, run
            keep(parameters, run)
    if best_run is None:
        raise DivergenceError.at_rate(settings.rate_name, settings.learning_rate_init)
    return best_run


def warn_if_unfinished(settings: Settings, run: Run, stacklevel: int = 3) -> None:
    """Say so if `max_iter` cut short a solver that had a rule for stopping."""
    if not (run.converged or settings.learning_rate == "linear" or settings.tol == 0):
        warnings.warn(
            f"The loss was still falling after max_iter={settings.max_iter} iterations.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )


def _solve(network: Network, examples: Examples, parameters: np.ndarray, monitor: Monitor) -> None:
    try:
        if monitor.settings.solver in ("sgd", "adam"):
            descend(network, examples, parameters, monitor, monitor.settings.max_iter)
        else:
            Search(network, examples, parameters, monitor).solve()
    finally:
        if monitor.best_parameters is not None:
            parameters[:] = monitor.best_parameters


def _hold_out(examples: Examples, fraction: float, generator: np.random.Generator) -> np.ndarray:
    """Random rows among those that count; of labelled rows, the same share of each class."""
    weights = examples.weights
    rows = np.arange(examples.inputs.n_rows) if weights is None else np.flatnonzero(weights)
    if len(rows) < 2:
        raise ValueError("early_stopping needs more than 1 sample.")
    rows = generator.permutation(rows)
    if isinstance(examples.targets, np.ndarray):
        rows = rows[np.argsort(examples.targets[rows], kind="stable")]
    n_held = min(max(1, round(fraction * len(rows))), len(rows) - 1)
    return np.sort(rows[(2 * np.arange(n_held) + 1) * len(rows) // (2 * n_held)])
