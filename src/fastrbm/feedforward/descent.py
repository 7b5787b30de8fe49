"""Mini-batch training, by SGD with momentum or by Adam."""

import math
from typing import NamedTuple

import numpy as np

from fastrbm._core.epochs import Batches, decay
from fastrbm._core.parameters import DivergenceError
from fastrbm._core.seeds import draw_key
from fastrbm._core.slices import progress, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples
from fastrbm._native.runtime import largest_magnitude
from fastrbm.feedforward.monitor import Monitor
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings

AUTO_BATCH = 200
RUNAWAY = 1e3  # a weight this many times the scale of the problem has saturated its unit


class Step(NamedTuple):
    """The kernel's `Optimizer`."""

    method: str
    beta_1: float
    beta_2: float
    epsilon: float
    alpha: float
    weight_decay: float
    input_dropout: float
    dropout: float
    fit_intercept: bool
    input_penalties: np.ndarray | None
    key: int

    @classmethod
    def of(cls, settings: Settings, key: int) -> Step:
        if settings.solver == "adam":
            method = "adam", settings.beta_1
        else:
            method = "nesterov" if settings.nesterovs_momentum else "momentum", settings.momentum
        return cls._make([*method, *(getattr(settings, name) for name in cls._fields[2:-1]), key])


def descend(
    network: Network, examples: Examples, parameters: np.ndarray, monitor: Monitor, n_epochs: int
) -> None:
    """Train `parameters` in place, going on from where the monitor's run stands."""
    settings, run = monitor.settings, monitor.run
    n_rows = examples.inputs.n_rows
    batch_size = {"auto": AUTO_BATCH, "full": n_rows}.get(settings.batch_size, settings.batch_size)
    batches = Batches(n_rows, batch_size, examples.weights)
    examples = Examples(examples.inputs, examples.targets, batches.weights)
    block = network.block_rows(examples.inputs, batches.largest)
    losses = np.zeros((batches.n_batches, -(-batches.largest // block)))
    work = 3 * block * network.n_parameters + 20 * network.n_parameters
    # A team hands activations from core to core, which is slow where they share no cache.
    threads = n_threads(work / (6 * len(network.sizes)))

    engine = network.engine(parameters, block, trains=True)
    if run.solver != settings.solver:
        run.solver, run.moments, run.n_updates = settings.solver, [], 0
    for number, moment in enumerate(run.moments, 1):
        engine.pack(moment.astype(parameters.dtype, copy=False), number)
    limit = RUNAWAY * max(largest_magnitude(parameters), _target_size(examples))
    ceiling = np.inf
    diverged = DivergenceError.at_rate(settings.rate_name, settings.learning_rate_init)
    try:
        with progress(n_epochs * losses.size, settings.title, "batch", settings.verbose) as advance:
            for order, bounds in batches.epochs(n_epochs, run.generator, settings.shuffle):
                step = Step.of(settings, draw_key(run.generator))
                rates, before = _rates(settings, run, batches), run.n_updates
                for start, stop in slices(losses.size, work / 8, advance):
                    run.n_updates = before + stop // losses.shape[1]
                    engine.train(
                        examples, step, order, bounds, rates, before, losses, start, stop, threads
                    )
                loss = float(losses.sum()) / len(order)
                if not math.isfinite(loss):
                    raise diverged
                if not run.losses:  # no fit should end far above where it began
                    guess = network.sizes[-1] * _target_size(examples) ** 2
                    ceiling = 10 * max(losses[0].sum() / bounds[1], guess)
                if monitor.validation:
                    engine.unpack(parameters)
                monitor.record(loss, parameters)
                if monitor.has_stalled and _should_stop(monitor):
                    run.converged = True
                    break
    finally:
        engine.unpack(parameters)
        n_moments = 2 if settings.solver == "adam" else 1
        run.moments = list(np.empty((n_moments, len(parameters)), parameters.dtype))
        for number, moment in enumerate(run.moments, 1):
            engine.unpack(moment, number)
    if not largest_magnitude(parameters) < limit or run.losses[-1] > ceiling:
        raise diverged


def _rates(settings: Settings, run: Run, batches: Batches) -> np.ndarray:
    """The rate of each batch of the coming epoch."""
    rate, n_done = settings.learning_rate_init * run.slowdown, len(run.losses)
    if settings.learning_rate == "linear":
        epochs = n_done + np.arange(batches.n_batches) / batches.n_batches
        return decay("linear", rate, rate / 100, epochs / settings.max_iter)
    if settings.learning_rate == "invscaling":
        rate /= (n_done * len(batches.rows) + 1) ** settings.power_t
    return np.full(batches.n_batches, rate)


def _should_stop(monitor: Monitor) -> bool:
    """The loss has stalled. The adaptive schedule slows down instead, and a linear one runs on."""
    settings, run = monitor.settings, monitor.run
    if settings.learning_rate == "adaptive" and settings.learning_rate_init * run.slowdown > 1e-6:
        run.slowdown /= 5
        monitor.n_stalled = 0
        return False
    return settings.learning_rate != "linear" or settings.early_stopping


def _target_size(examples: Examples) -> float:
    """1, unless the targets are read as they are and are larger."""
    targets = examples.targets
    if not isinstance(targets, Source) or targets.rows is None or targets.scale is not None:
        return 1.0
    return max(1.0, targets.rows.high, -targets.rows.low)
