"""Ladders of temperatures, for annealing and for parallel tempering.

A rung's beta is 1 / temperature. Neighbouring rungs i and j swap their states with probability
min(1, exp((beta_i - beta_j) (E_i - E_j))): the even pairs at one step, the odd pairs at the next.
"""

from typing import Any

import numpy as np

from fastrbm._core.parameters import check_shaped


def check_temperatures(name: str, temperatures: Any) -> np.ndarray:
    """The user's own ladder or schedule, as a float64 vector of positive numbers."""
    ladder = check_shaped(name, temperatures, (None,))
    if ladder.min() < np.finfo(float).tiny:
        raise ValueError(f"{name} must be positive, but one is {ladder.min():g}.")
    return ladder


def respace(betas: np.ndarray, swap_rates: np.ndarray) -> np.ndarray:
    """Move the inner rungs so that all neighbours swap equally often (Syed et al. 2022).

    `swap_rates[i]` is the share of swaps between rungs i and i + 1 that were accepted. Rejection
    rates add up along the ladder like a distance, which the new rungs divide evenly. The ends stay.
    Rungs are interpolated geometrically, or linearly if one has beta 0.
    """
    distance = np.concatenate([[0], np.cumsum(np.maximum(1 - swap_rates, 1e-3))])
    even = np.linspace(0, distance[-1], len(betas))
    if betas.min() == 0:
        return np.interp(even, distance, betas)
    spaced = np.exp(np.interp(even, distance, np.log(betas)))
    spaced[[0, -1]] = betas[[0, -1]]
    return spaced
