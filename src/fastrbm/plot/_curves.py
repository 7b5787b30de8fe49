"""How a run went: training, recall, sampling and annealing."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.integrate import trapezoid

from fastrbm._core.parameters import check_choice, check_int
from fastrbm.plot._axes import axes

MAX_LINES = 8  # chains in one picture


def learning_curve(model: Any, measure: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A network's training and validation loss, or one `measure` of a model's `history_`.

    A stack that has no curve of its own gets one for each of its RBMs.
    """
    curves: dict[str, tuple[Any, Any]] = {}
    if measure in (None, "loss") and len(getattr(model, "loss_curve_", ())):
        measure = "loss"
        for name, prefix in [("training", ""), ("validation", "validation_")]:
            if len(losses := getattr(model, f"{prefix}loss_curve_", ())):
                curves[name] = np.arange(1, len(losses) + 1), losses
    else:
        parts = [model] if hasattr(model, "history_") else getattr(model, "rbms_", [])
        for layer, history in enumerate(filter(None, (part.history_ for part in parts)), 1):
            measures = [name for name in history if name not in ("epoch", "learning_rate")]
            measure = check_choice("measure", measure or measures[0], history)
            values = history[measure]
            epochs = history.get("epoch", np.arange(1, len(values) + 1))
            curves[f"layer {layer}"] = epochs, values
    if not curves:
        raise ValueError(f"This {type(model).__name__} has no record of its training.")
    ax = axes(ax)
    for name, (epochs, values) in curves.items():
        ax.plot(epochs, values, marker="." if len(values) < 30 else "", label=name)
    heights = np.concatenate([values for _, values in curves.values()])
    if heights.max() > 30 * heights.min() > 0:
        ax.set_yscale("log")
    if len(curves) > 1:
        ax.legend()
    return _labelled(ax, "epoch", str(measure).replace("_", " "))


def recall_energy(memory: Any, probes: Any, *, ax: Axes | None = None) -> Axes:
    """The energy of each probe of a Hopfield network, at the start and after each sweep."""
    energies = memory.trace(probes).energies
    ax = axes(ax)
    ax.plot(energies.T, marker=".", linewidth=1)
    return _labelled(ax, "sweep", "energy")


def traces(chains: Any, dim: int = 0, *, ax: Axes | None = None) -> Axes:
    """One coordinate along the first 8 chains, of a sampler's result or of its `draws`."""
    draws = _coordinate(chains, dim)[:MAX_LINES]
    ax = axes(ax)
    ax.plot(draws.T, linewidth=0.6, alpha=0.8)
    return _labelled(ax, "draw", f"x[{dim}]")


def density(
    chains: Any,
    dim: int = 0,
    *,
    target: Callable[[np.ndarray], Any] | None = None,
    bins: int = 80,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of one coordinate over all chains, or of a flat array of draws.

    `target` maps an array of values to their density, up to a factor. It is drawn on top, scaled to
    an area of 1 over the range of the draws.
    """
    draws = _coordinate(chains, dim).ravel()
    ax = axes(ax)
    ax.stairs(*np.histogram(draws, bins, density=True), fill=True, alpha=0.6, label="draws")
    if target is not None:
        points = np.linspace(draws.min(), draws.max(), 1000)
        heights = np.ravel(target(points))
        ax.plot(points, heights / trapezoid(heights, points), color="k", label="target")
        ax.legend()
    ax.set(xlabel=f"x[{dim}]", ylabel="density")
    return ax


def annealing(result: Any, *, ax: Axes | None = None) -> Axes:
    """The progress of `montecarlo.minimize` as it cools, or of `anneal` from read to read."""
    ax = axes(ax)
    if hasattr(result, "energies"):
        reads = np.arange(len(result.energies))
        best = (np.maximum if result.maximize else np.minimum).accumulate(result.energies)
        ax.plot(reads, result.energies, ".", label="each read")
        ax.step(reads, best, where="post", color="k", label="best so far")
        ax.legend()
        return _labelled(ax, "read", "objective" if result.maximize else "energy")
    lines = ax.plot(result.temperatures, result.history[:MAX_LINES].T, linewidth=0.7, alpha=0.8)
    level = ax.axhline(result.fun, color="k", linestyle="--", linewidth=1)
    ax.legend([lines[0], level], ["chains", "best found"])
    ax.set(xscale="log", xlabel="temperature", ylabel="energy")
    ax.xaxis.set_inverted(True)
    return ax


def _coordinate(chains: Any, dim: int) -> np.ndarray:
    """Draws of shape (chains, n, dim), (n, dim) or (n,), as (chains, n)."""
    draws = np.asarray(getattr(chains, "draws", chains))
    draws = draws[:, None] if draws.ndim == 1 else draws
    return np.atleast_2d(draws[..., check_int("dim", dim, 0, draws.shape[-1] - 1)])


def _labelled(ax: Axes, steps: str, heights: str) -> Axes:
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.set(xlabel=steps, ylabel=heights)
    return ax
