"""The weights of a Hopfield network, as a matrix or as the patterns of Hebb's rule."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fastrbm._core.threads import n_threads
from fastrbm._native.spins import ChainState, Couplings, Graph, overlaps
from fastrbm.spins.chains import Chains
from fastrbm.spins.graph import (
    FEW_CHAINS,
    cheapest_form,
    coupling_energies,
    coupling_graph,
    pattern_graph,
)

type Prepared = tuple[Graph, ChainState | None]  # and landmarks, for a probe's first fields


class WeightSynapses:
    """`patterns`, if given, are where probes are expected to end.

    It may serve many calls. What it prepares for them follows the probes so far, and changes no bit
    of a result.
    """

    def __init__(self, weights: Couplings, patterns: np.ndarray | None) -> None:
        self.weights, self.biases = weights, np.zeros(len(weights.matrix))
        self.patterns, self.size = patterns, weights.matrix.size
        self._graphs: dict[str, Graph] = {}
        self._landmarks: ChainState | None = None
        self._n_probes = 0

    def prepared(self, spins: np.ndarray, forms: Sequence[str], temperature: float) -> Prepared:
        n_probes, n_earlier = len(spins), self._n_probes
        self._n_probes += n_probes
        form = cheapest_form(self.weights, n_probes, forms)
        if form != "dense" or temperature:
            return self._graph(form, n_probes), None
        graph = self._graph("in place" if self._n_probes <= FEW_CHAINS else form, n_probes)
        if self.patterns is None:
            return graph, None
        # The fields of all patterns are worth finding for as many probes, or if calls keep coming.
        if graph.form != form or n_probes + 8 * n_earlier < len(self.patterns):
            return graph, _with_fields(graph, _nearest(self.patterns, spins))
        self._landmarks = landmarks = self._landmarks or _with_fields(graph, self.patterns)
        return landmarks.graph, landmarks

    def _graph(self, form: str, n_chains: int) -> Graph:
        if form not in self._graphs:
            self._graphs[form] = coupling_graph(self.weights, self.biases, n_chains, -1, [form])
        return self._graphs[form]

    def fields(self, spins: np.ndarray) -> np.ndarray:
        return spins @ self.weights.matrix

    def energies(self, spins: np.ndarray) -> np.ndarray:
        return -coupling_energies(self.weights.matrix, self.biases, spins)


class PatternSynapses:
    """X'X / n off the diagonal, for -1/+1 patterns X, which is never formed."""

    def __init__(self, patterns: np.ndarray) -> None:
        self.patterns, self.size = patterns, patterns.size

    @cached_property
    def _floats(self) -> np.ndarray:
        """Products are whole numbers, which float32 holds up to 2^24."""
        return self.patterns.astype(np.float32 if self.size < 2**24 else float)

    def prepared(self, spins: np.ndarray, forms: Sequence[str], temperature: float) -> Prepared:
        return pattern_graph(self.patterns, len(spins)), None

    def fields(self, spins: np.ndarray) -> np.ndarray:
        """n times the field on each unit that is 0."""
        return spins @ self._floats.T @ self._floats

    def products(self, spins: np.ndarray) -> Iterator[np.ndarray]:
        """Of runs of states, with each pattern."""
        step = max(64, 2**18 // len(self.patterns))
        for start in range(0, len(spins), step):
            block = np.ascontiguousarray(spins[start : start + step])
            yield overlaps(self.patterns, block, n_threads(len(block) * self.size / 32))

    def energies(self, spins: np.ndarray) -> np.ndarray:
        n_patterns, n_units = self.patterns.shape
        squares = [np.einsum("ij,ij->i", block, block) for block in self.products(spins)]
        return (n_patterns - np.concatenate(squares) / n_units) / 2


type Synapses = WeightSynapses | PatternSynapses


def _nearest(patterns: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """Those patterns that are the nearest to some state, in their order."""
    is_nearest = np.zeros(len(patterns), bool)
    for products in PatternSynapses(patterns).products(spins):
        is_nearest[products.argmax(axis=1)] = True
    return patterns[is_nearest]


def _with_fields(graph: Graph, patterns: np.ndarray) -> ChainState:
    chains = Chains(graph, len(patterns), 0, spins=patterns, held=patterns)
    chains.descend(1)
    return chains.state
