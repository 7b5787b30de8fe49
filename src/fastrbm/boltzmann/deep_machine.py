"""The parameters of a deep Boltzmann machine, by layer and as one two-sided machine.

No weight joins two even layers (the visible one is layer 0), nor two odd ones. So the whole is one
`Machine`, with the even layers side by side as its visible units and the odd ones as its hidden.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fastrbm.boltzmann.machine import Machine
from fastrbm.feedforward.inference import Layers


class DeepMachine(NamedTuple):
    """`coefs[l]` joins layer l to layer l + 1. `biases` and `activities` start at layer 0.

    A layer's activity is the mean state of its units over the data.
    """

    coefs: Sequence[np.ndarray]
    biases: Sequence[np.ndarray]
    activities: Sequence[np.ndarray]

    @classmethod
    def of_stack(cls, stack: Sequence[Machine], activities: Sequence[np.ndarray]) -> Self:
        """Joins RBMs. Each hidden layer keeps the mean field that it had from the RBM below.

        The upper RBMs get half their weights: each models a layer that the one below models too.
        """
        coefs = [stack[0].weights.copy(), *(each.weights / 2 for each in stack[1:])]
        biases = [stack[0].visible_bias.copy(), stack[0].hidden_bias.copy()]
        for layer, each in enumerate(stack[1:], 1):
            biases[layer] -= mean_input(activities[layer + 1], coefs[layer].T)
            biases.append(each.hidden_bias + mean_input(activities[layer], coefs[layer]))
        return cls(coefs, biases, activities)

    @classmethod
    def nearest(
        cls, joint: Machine, activities: Sequence[np.ndarray], sizes: Sequence[int]
    ) -> Self:
        """From a joint machine and the activities of its two sides.

        Weights between layers that are not neighbours are replaced by the mean input they gave.
        """
        coefs = _blocks(joint.weights, sizes)
        even_bias, odd_bias = joint.visible_bias, joint.hidden_bias
        if len(coefs) > 2:
            coefs = [coef.copy() for coef in coefs]  # so that mean field can read them in place
            stray = joint.weights.copy()
            for block in _blocks(stray, sizes):
                block[:] = 0
            even_bias = even_bias + mean_input(activities[1], stray.T)
            odd_bias = odd_bias + mean_input(activities[0], stray)
        return cls(coefs, by_layer((even_bias, odd_bias), sizes), by_layer(activities, sizes))

    @property
    def sizes(self) -> list[int]:
        return [len(bias) for bias in self.biases]

    @property
    def upside_down(self) -> DeepMachine:
        coefs = [np.asarray(coef).T for coef in reversed(self.coefs)]
        return DeepMachine(coefs, self.biases[::-1], self.activities[::-1])

    def joint(self) -> Machine:
        even_bias, odd_bias = by_side(self.biases)
        weights = np.zeros((len(even_bias), len(odd_bias)), np.float32)
        for block, coef in zip(_blocks(weights, self.sizes), self.coefs, strict=True):
            block[:] = coef
        return Machine(weights, even_bias, odd_bias)

    def feed_forward(self, top_down: bool = False) -> Layers:
        """The layers of one pass upward, in which each takes the one above at its activity.

        With `top_down`, the first takes the layer above as further inputs instead.
        """
        coefs, biases = list(self.coefs), list(self.biases[1:])
        for i, coef in enumerate(self.coefs[1:]):
            if top_down and i == 0:
                coefs[0] = np.vstack([coefs[0], coef.T])
            else:
                biases[i] = biases[i] + mean_input(self.activities[i + 2], coef.T)
        return coefs, biases


def mean_input(activity: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """activity @ weights, without BLAS and its threads."""
    return np.einsum("i,ij->j", activity.astype(np.float32), weights)


def by_side(layers: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A vector for each layer, as one for the even layers and one for the odd."""
    return np.concatenate(layers[::2]), np.concatenate(layers[1::2])


def by_layer(sides: Sequence[np.ndarray], sizes: Sequence[int]) -> list[np.ndarray]:
    return [sides[layer % 2][span] for layer, span in enumerate(_spans(*sizes))]


@lru_cache
def _spans(*sizes: int) -> tuple[slice, ...]:
    """Where each layer lies in its side."""
    starts = [sum(sizes[layer % 2 : layer : 2]) for layer in range(len(sizes))]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def _blocks(weights: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Views of the joint weights: from each layer to the next."""
    return [
        (weights.T if layer % 2 else weights)[below, above]
        for layer, (below, above) in enumerate(pairwise(_spans(*sizes)))
    ]
