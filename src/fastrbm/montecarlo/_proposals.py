"""The user's own proposals, as functions from points to (proposals, Hastings corrections)."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_shaped
from fastrbm._native.chains import one_per_point
from fastrbm._native.variates import BLOCK


@dataclass
class OwnCode:
    """The user's code with its generator. A copy has its own generator, and shares the code."""

    code: Any
    generator: np.random.Generator

    def __deepcopy__(self, memo: Any) -> Any:
        twin = copy.copy(self)
        twin.generator = copy.deepcopy(self.generator)
        return twin


class HastingsProposal(OwnCode):
    """`code(points, rng)` gives proposals and log q(point | proposal) - log q(proposal | point)."""

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        result = self.code(points, self.generator)
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError("proposal must return (proposals, log_ratio); 0 if it is symmetric.")
        proposals, log_ratios = result
        if np.ndim(log_ratios) == 0:
            log_ratios = np.full(len(points), log_ratios)
        log_ratios = one_per_point(log_ratios, len(points))
        if np.isnan(log_ratios).any():
            raise ValueError("The log_ratio that proposal returned contains NaN.")
        return check_shaped("The proposals", proposals, points.shape), log_ratios


@dataclass
class SymmetricMove(OwnCode):
    """`code(states, rng)` gives new states. It sees them in their own type."""

    dtype: np.dtype

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = self.code(points.astype(self.dtype, copy=False), self.generator)
        return check_shaped("What move returns", states, points.shape), np.zeros(len(points))


class IndependenceProposal(OwnCode):
    """Proposals from the `Distribution` in `code`, wherever the chains are."""

    # The proposals to come, (step, chain, dim), and the last step's points and proposals, each
    # with their log q. Nearly every point is one of the last two, and needs no call of `logpdf`.
    ahead: tuple[np.ndarray, np.ndarray] = (np.empty(0), np.empty(0))
    known: tuple[tuple[np.ndarray, np.ndarray], ...] = ()

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(self.ahead[0]):
            n_steps = max(1, BLOCK // points.size)
            block = self.code.draw(n_steps * len(points), points.shape[1], self.generator)
            log_q = self.code.log_density(block)
            self.ahead = block.reshape(n_steps, *points.shape), log_q.reshape(n_steps, -1)
        proposals, log_proposals = self.ahead[0][0], self.ahead[1][0]
        self.ahead = self.ahead[0][1:], self.ahead[1][1:]

        log_points = np.full(len(points), np.nan)
        for earlier, log_earlier in self.known:
            np.copyto(log_points, log_earlier, where=(points == earlier).all(axis=1))
        if (new := np.isnan(log_points)).any():
            log_points[new] = self.code.log_density(points[new])
        self.known = (points, log_points), (proposals, log_proposals)
        return proposals, log_points - log_proposals
