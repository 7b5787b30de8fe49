"""Samples of a machine's visible layer, with a check of whether they can be trusted."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from fastrbm._core.diagnostics import MixingWarning, r_hat
from fastrbm._core.slices import Advance
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.mixing import N_AXES, Watch
from fastrbm.boltzmann.sources import blocks, take
from fastrbm.boltzmann.tempering import Ladders
from fastrbm.boltzmann.units import Units, variance_near

MAX_CHAINS = 2048  # in tempered ladders; plain chains are one to a sample
N_WATCHED, N_LOOKS = 64, 40
MAX_R_HAT = 1.2
MAX_MISFIT = 0.02  # the mean squared error of the units' means, over their variance


def count_ladders(n_samples: int, n_rungs: int) -> int:
    """At least 16, which fill a group of streams, and can be compared."""
    return max(16, n_samples if n_rungs == 1 else min(n_samples, MAX_CHAINS // n_rungs))


def warm_up(ladders: Ladders, n_sweeps: int, advance: Advance) -> None:
    """Anneal, and then even out the rungs."""
    for part, length in enumerate(_parts(n_sweeps, 4)):
        (ladders.sweep if part else ladders.anneal)(length)
        ladders.betas = ladders.even_betas()
        advance(length)


def check_mixing(
    ladders: Ladders, n_sweeps: int, units: Units, data_mean: np.ndarray | None, advance: Advance
) -> None:
    """Sweep on, and warn if the ladders disagree with each other, or with the training data.

    They are compared along the axes on which they differ most at first: where clusters lie apart.
    """
    visible = ladders.chains.visible
    states = take(visible, ladders.holders[0, :N_WATCHED]).astype(np.float32)
    states -= states.sum(axis=0) / len(states)
    with single_thread_blas():
        watch = Watch(visible, _widest_axes(states), len(states), N_LOOKS)
    for length in _parts(n_sweeps, N_LOOKS):
        ladders.sweep(length)
        watch.look(ladders.holders[0, :N_WATCHED])
        advance(length)
    disagreement = r_hat(watch.draws).max()
    if not disagreement <= MAX_R_HAT:
        message = (
            f"The chains did not mix: R-hat is {disagreement:.2f}, above {MAX_R_HAT}. The shares "
            "of clusters among the samples may be wrong. Raise n_steps or n_temperatures."
        )
    elif data_mean is not None and _misfit(watch.means, data_mean, units) > MAX_MISFIT:
        message = (
            "The means of the samples differ from those of the training data. The chains did not "
            "mix, here or in training, or training was too short. Try method='pt' or more epochs."
        )
    else:
        return
    warnings.warn(message, MixingWarning, stacklevel=3)


def draws(ladders: Ladders, n_samples: int, thin: int) -> Iterator[np.ndarray]:
    """Blocks of states of the cold rung, which moves on by `thin` sweeps whenever it is used up."""
    visible, n_ladders = ladders.chains.visible, ladders.holders.shape[1]
    for n_done in range(0, n_samples, n_ladders):
        if n_done:
            ladders.sweep(thin)
        for block in blocks(min(n_ladders, n_samples - n_done), visible.n_columns):
            yield take(visible, ladders.holders[0, block])


def _widest_axes(rows: np.ndarray) -> np.ndarray:
    if len(rows) < rows.shape[1]:  # the smaller product has the same eigenvalues
        return _widest_axes(rows.T) @ rows
    n = rows.shape[1]
    return lapack.ssyevr(rows.T @ rows, range="I", il=max(1, n + 1 - N_AXES), iu=n)[1].T


def _parts(total: int, n_parts: int) -> list[int]:
    lengths = ((part + 1) * total // n_parts - part * total // n_parts for part in range(n_parts))
    return list(filter(None, lengths))


def _misfit(ladder_means: np.ndarray, data_mean: np.ndarray, units: Units) -> float:
    """The part of the error that three standard errors of the ladders' mean do not explain."""
    n, mean = len(ladder_means), ladder_means.sum(axis=0) / len(ladder_means)
    noise = np.square(ladder_means - mean).sum() / (n * (n - 1))
    error = np.square(mean - data_mean).sum() - 9 * noise
    return float(error / (variance_near(units, data_mean) + 1e-3).sum())
