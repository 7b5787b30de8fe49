"""How fast an RBM learns, and how long its chains live. The defaults follow from the data."""

import math
from typing import NamedTuple

import numpy as np

from fastrbm._core.epochs import DECAYS, decay
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.units import is_discrete

SCHEDULES = ("auto", "late", *DECAYS)
LATE = 0.25  # the share of a fit over which a "late" rate falls
STREAM_UPDATES = 1000  # under partial_fit, the rate has fallen by sqrt(2) after this many
SGD_RATE, ADAPTIVE_RATE = 0.2, 0.02  # at most
# Steps are stable below some multiple of 1 / (the largest variance of the data along an axis).
# With these multiples, digits, MNIST and tables of measurements all learn well.
STABLE = {"visible": 0.6, "hidden": 0.2, "both": 0.03}  # by which layer is continuous
PUSH = 12  # nats by which a chain may move the weights of clusters in its life
SHORTEST_LIFE, LONGEST_LIFE = 3, 120  # chains that may live longer need no restarts at all


class Variance(NamedTuple):
    """Of the visible states of some rows."""

    largest: float  # along any axis
    total: float


class Schedule(NamedTuple):
    kind: str
    start: float | None  # None for "auto", here and below
    lifetime: float | None  # of a chain, in updates at the first rate
    is_adaptive: bool
    n_updates: int | None  # None for a stream with no known end

    def shares(self, updates: np.ndarray) -> np.ndarray:
        """The rate of each update, over the first rate."""
        if self.n_updates is None and self.kind != "constant":
            return np.sqrt(STREAM_UPDATES / (STREAM_UPDATES + updates))
        done = updates / (self.n_updates or 1)
        if self.kind == "late" or (self.kind == "auto" and self.start is not None):
            return np.minimum(1, (1 - done) / LATE)
        if self.kind == "exponential":
            return decay("exponential", 1, 0.01, done)
        return decay("constant" if self.kind == "constant" else "linear", 1, 0, done)

    def first_rate(self, machine: Machine, variance: Variance) -> float:
        if self.start is not None:
            return self.start
        discrete = is_discrete(machine.visible), is_discrete(machine.hidden)
        if self.is_adaptive:  # every weight moves by the rate, and their norm may have to stay < 1
            return min(ADAPTIVE_RATE, (1.5 if any(discrete) else 0.03) / machine.weights.size**0.5)
        if all(discrete):
            return SGD_RATE
        stable = STABLE["hidden" if discrete[0] else "visible" if discrete[1] else "both"]
        return stable / max(variance.largest, stable / SGD_RATE, 1)

    def first_lifetime(self, machine: Machine, variance: Variance, n_chains: int) -> float:
        """Chains that are stuck in clusters miss the data's shares by about 1 / sqrt(n_chains).

        Each update then moves the clusters' log-weights by that, times the rate, times the variance
        of each layer along the axis that parts them. Binary hidden units vary by 1/4 at most, and
        are taken to follow that axis as closely as the visible ones do.
        """
        if self.lifetime is not None:
            return self.lifetime
        is_sturdy = is_discrete(machine.hidden) and not self.is_adaptive
        rate = self.first_rate(machine, variance) if is_sturdy else 1.0
        hidden = len(machine.hidden_bias) / 4 * variance.largest / (variance.total or 1)
        push = rate * variance.largest * hidden / n_chains**0.5
        return max(SHORTEST_LIFE, PUSH / push) if push > PUSH / LONGEST_LIFE else math.inf
