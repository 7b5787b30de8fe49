"""The log-partition function of a machine: exactly, or by annealed importance sampling (AIS)."""

import math
import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from fastrbm._core import enumeration
from fastrbm._core.cluster import spread
from fastrbm._core.diagnostics import MixingWarning
from fastrbm._core.estimate import Estimate
from fastrbm._core.rows import as_rows
from fastrbm._core.seeds import draw_key
from fastrbm._core.slices import Advance, progress
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.layer import Source
from fastrbm._native.rbm import ROW_GROUP
from fastrbm.boltzmann.machine import UNBOUNDED, WEIGHT_SCALE, Fields, Machine
from fastrbm.boltzmann.sources import put, source_of, take
from fastrbm.boltzmann.units import GAUSSIAN, Categorical, Units, count_sites, is_discrete

QUICK_STATES = 2**20  # up to here, enumeration is the default
RUNS_PER_START = 4  # of reverse AIS
LEAST_GAP, WIDEST_GAP = 0.1, 1.0  # nats: see `AnnealedEstimate.agrees`


@dataclass(frozen=True)
class AnnealedEstimate(Estimate):
    """The result of AIS, beside that of reverse AIS.

    AIS tends to give too low a log Z, and so too high a likelihood. Reverse AIS errs the other way,
    so the truth is likely to lie between them.

    Attributes
    ----------
    value, stderr : float
        Of AIS.
    reverse : Estimate
    agrees : bool
        Whether the two differ by no more than 0.1 and three standard errors, and by 1 at most.
    """

    reverse: Estimate = field(kw_only=True)
    agrees: bool = field(kw_only=True)


def converted(log_z: Estimate, sign: int, shift: float) -> Estimate:
    """sign * log Z + shift."""
    value = float(sign * log_z.value + shift)
    if not isinstance(log_z, AnnealedEstimate):
        return Estimate(value, log_z.stderr)
    reverse = converted(log_z.reverse, sign, shift)
    return AnnealedEstimate(value, log_z.stderr, reverse=reverse, agrees=log_z.agrees)


def is_quick_to_sum(machine: Machine) -> bool:
    return _is_gaussian(machine) or min(_count_states(machine)) <= QUICK_STATES


def exact_log_partition(machine: Machine) -> float:
    """Sums one layer out, and enumerates the other, which has the fewer states."""
    if _is_gaussian(machine):
        return _gaussian_log_partition(machine)
    n_visible_states, n_hidden_states = _count_states(machine)
    if n_hidden_states < n_visible_states:
        return exact_log_partition(machine.mirrored)
    if n_visible_states > enumeration.MAX_STATES:
        raise ValueError(
            "An exact likelihood needs a discrete layer of at most "
            f"{enumeration.MAX_STATES.bit_length() - 1} units, or as few states. Use method='ais'."
        )
    machine, units, n_units = machine.row_major, machine.visible, len(machine.visible_bias)

    def log_weight(states: np.ndarray) -> np.ndarray:
        if isinstance(units, Categorical):
            return -machine.free_energy(Source.of_codes(as_rows(states), units.n_categories))
        return -machine.free_energy(source_of(states))

    return enumeration.log_sum(log_weight, count_sites(units, n_units), n_units, units.n_categories)


def annealed_log_partition(
    machine: Machine,
    base: Fields,
    starts: np.ndarray,
    n_runs: int,
    n_steps: int,
    generator: np.random.Generator,
    client: Any = None,
    verbose: int = 0,
) -> AnnealedEstimate:
    """AIS from `base` (Neal 2001), and reverse AIS from visible `starts` (Burda et al. 2015).

    The chains run on weights that 16 bits hold exactly. One more importance weight, at the end of
    each forward run, leads from that machine to the true one.
    """
    rounded = machine
    if machine.can_be_rounded:
        rounded = machine._replace(weights=np.round(machine.weights * WEIGHT_SCALE) / WEIGHT_SCALE)
    n_starts = max(2, n_runs // RUNS_PER_START)
    chosen = starts[np.resize(generator.permutation(len(starts)), n_starts)]
    chosen = np.repeat(chosen, RUNS_PER_START, axis=0)
    n_half_steps = 2 * n_steps * (n_runs + len(chosen))
    with progress(n_half_steps, "AIS", "draw", verbose) as advance:
        runs = _Runs(rounded, base, n_steps, advance if client is None else None)
        ahead = partial(runs.forward, machine.weights - rounded.weights, draw_key(generator))
        back = partial(runs.backward, chosen, draw_key(generator))
        tick = None if client is None else lambda n_done: advance(2 * n_steps * n_done)
        gains, corrections = np.hstack(spread(client, ahead, n_runs, tick, ROW_GROUP))
        losses = np.hstack(spread(client, back, len(chosen), tick, ROW_GROUP))
    if not (np.isfinite(gains).all() and np.isfinite(losses).all()):
        raise ValueError(UNBOUNDED)

    log_z = machine.constant + sum(
        units.log_normalizer(fields.astype(float)).sum()
        for units, fields in zip((machine.visible, machine.hidden), base, strict=True)
    )
    log_mean = _log_mean_exp(gains + corrections)
    stderr = np.exp(gains + corrections - log_mean).std(ddof=1) / math.sqrt(n_runs)
    each = log_mean - _log_mean_exp(gains) - _log_mean_exp(losses.reshape(n_starts, -1))
    reverse = Estimate(float(log_z + each.mean()), float(each.std(ddof=1) / math.sqrt(n_starts)))
    gap = abs(each.mean() - log_mean)
    agrees = bool(gap <= min(LEAST_GAP + 3 * math.hypot(stderr, reverse.stderr), WIDEST_GAP))
    if not agrees:
        message = f"AIS and reverse AIS disagree by {gap:.2f} nats. Raise n_steps."
        warnings.warn(message, MixingWarning, stacklevel=4)
    return AnnealedEstimate(float(log_z + log_mean), float(stderr), reverse=reverse, agrees=agrees)


@dataclass
class _Runs:
    """Runs number `start` to `stop`, which give the same weights wherever they are made."""

    machine: Machine
    base: Fields
    n_steps: int
    advance: Advance | None

    def forward(self, rest: np.ndarray, key: int, start: int, stop: int) -> np.ndarray:
        """The log-weights, and what the `rest` of the weights adds to them."""
        chains = self.machine.chains(stop - start, key, self.base, first_chain=start)
        chains.anneal(self.n_steps, 0, 1, self.advance)
        visible, hidden = take(chains.visible), take(chains.hidden)
        corrections = [
            rest[v != 0].sum(axis=0, dtype=float)[h != 0].sum()
            for v, h in zip(visible, hidden, strict=True)
        ]
        return np.array([chains.gains, corrections])

    def backward(self, starts: np.ndarray, key: int, start: int, stop: int) -> np.ndarray:
        chains = self.machine.chains(stop - start, key, self.base, first_chain=start)
        rows = Source.of_values(stop - start, starts.shape[1])
        put(rows, starts[start:stop])
        chains.start_from(rows)
        chains.advance(1, np.array([[1.0, 0.0]]))
        chains.anneal(self.n_steps, 1, 0, self.advance)
        return chains.gains


def _log_mean_exp(logs: np.ndarray) -> np.ndarray:
    return logsumexp(logs, axis=-1) - math.log(logs.shape[-1])


def _count_states(machine: Machine) -> tuple[float, float]:
    def count(units: Units, n_units: int) -> float:
        return units.n_categories ** count_sites(units, n_units) if is_discrete(units) else math.inf

    n_visible, n_hidden = machine.weights.shape
    return count(machine.visible, n_visible), count(machine.hidden, n_hidden)


def _is_gaussian(machine: Machine) -> bool:
    return machine.visible.kind == machine.hidden.kind == "gaussian"


def _gaussian_log_partition(machine: Machine) -> float:
    """With the visible layer integrated out, the hidden one has the precision 1 - W'W."""
    weights, visible_bias, hidden_bias = (array.astype(float) for array in machine.arrays)
    with single_thread_blas():
        precisions, axes = np.linalg.eigh(np.eye(len(hidden_bias)) - weights.T @ weights)
        fields = (hidden_bias + visible_bias @ weights) @ axes
    if precisions.min() <= 0:
        raise ValueError(UNBOUNDED)
    hidden = GAUSSIAN.log_normalizer(fields / np.sqrt(precisions)) - np.log(precisions) / 2
    return machine.constant + GAUSSIAN.log_normalizer(visible_bias).sum() + hidden.sum()
