"""Filling in what is missing. Each function takes a block of dense states, with NaN in the gaps."""

import numpy as np

from fastrbm._core.seeds import draw_key
from fastrbm._native.layer import Source
from fastrbm.boltzmann.chains import GibbsChains
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import source_of

MEAN_FIELD_SWEEPS = 15
N_SNAPSHOTS = 25  # of a chain, over which a conditional mean is averaged


def with_means(states: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(states), means, states)


def mean_field(machine: Machine, states: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The hidden means, once they and the means of the gaps agree with each other."""
    mirrored = machine.mirrored
    up, down = machine.upward(), mirrored.upward()
    hidden = machine.hidden_means(source_of(with_means(states, guess)), up)
    for _ in range(MEAN_FIELD_SWEEPS):
        guess = mirrored.hidden_means(source_of(hidden), down)
        hidden = machine.hidden_means(source_of(with_means(states, guess)), up)
    return hidden


def draw_gaps(
    machine: Machine,
    states: np.ndarray,
    guess: np.ndarray,
    n_steps: int,
    generator: np.random.Generator,
) -> Source:
    """The rows after `n_steps` of Gibbs sampling of their gaps."""
    chains = _clamped_chains(machine, states, guess, generator)
    chains.advance(2 * n_steps)
    return chains.visible


def average_gaps(
    machine: Machine,
    states: np.ndarray,
    guess: np.ndarray,
    n_steps: int,
    generator: np.random.Generator,
) -> np.ndarray:
    """The means of the visible units given the rest, over the last three quarters of the steps."""
    chains, mirrored = _clamped_chains(machine, states, guess, generator), machine.mirrored
    stops = np.unique(np.linspace(n_steps // 4, n_steps, N_SNAPSHOTS).astype(int))
    down, total = mirrored.upward(), np.zeros_like(states)
    for stop in stops:
        chains.advance(2 * stop + 1 - chains.n_done)
        total += mirrored.hidden_means(chains.hidden, down)
    return total / len(stops)


def _clamped_chains(
    machine: Machine, states: np.ndarray, guess: np.ndarray, generator: np.random.Generator
) -> GibbsChains:
    chains = machine.chains(len(states), draw_key(generator))
    chains.hold(states, generator)
    chains.start_from(source_of(with_means(states, guess)))
    return chains
