"""The hidden layers of a deep Boltzmann machine given a row, approximated by independent units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.rows import Rows, dense
from fastrbm._core.seeds import draw_key
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source
from fastrbm._native.meanfield import Solver
from fastrbm.boltzmann.deep_machine import DeepMachine, by_side, mean_input
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import BLOCK_VALUES, compact, source_of, take

MARGIN = 2**-23  # keeps a mean from 0 and 1, where its logarithms are infinite


class MeanField:
    """A packed machine. Here `even` stands for the even hidden layers, without the visible one."""

    def __init__(self, machine: DeepMachine, tolerance: float, max_sweeps: int) -> None:
        self.joint, self.sizes = machine.joint(), machine.sizes
        weights, even = self.joint.weights, slice(self.sizes[0], None)
        biases = self.joint.visible_bias[even], self.joint.hidden_bias
        guess = mean_input(by_side(machine.activities)[0][even], weights[even])
        threads = n_threads(weights.size / 4)
        self._solver = Solver(weights, *biases, guess, tolerance, max_sweeps, threads)

    def layer_means(self, rows: Rows, layer: int) -> np.ndarray:
        means = np.empty((rows.n_rows, self.sizes[layer]), np.float32)
        first = sum(self.sizes[2 - layer % 2 : layer : 2])
        for block, sides in self._solved(rows):
            means[block] = sides[layer % 2][:, first : first + self.sizes[layer]]
        return means

    def complete(self, rows: Rows, generator: np.random.Generator) -> np.ndarray:
        """States for the joint machine: the rows, drawn if grey, and a draw of the even layers.

        A Gibbs step follows the draw from the mean field. Training on that draw alone would reward
        hidden layers for being independent, and in time it silences the upper ones.
        """
        states = np.empty((rows.n_rows, len(self.joint.visible_bias)), bool)
        for block, (even, _) in self._solved(rows):
            visible = dense(rows, block)
            states[block, : rows.n_columns] = (
                visible if rows.is_binary else _draw(visible, generator)
            )
            states[block, rows.n_columns :] = _draw(even, generator)
        (weights, even_bias, odd_bias), hidden = self.joint.arrays, slice(rows.n_columns, None)
        odd = self.joint.sample_hidden(compact(source_of(states)), draw_key(generator))
        upper = Machine(weights[hidden].T, odd_bias, even_bias[hidden])
        states[:, hidden] = take(upper.sample_hidden(odd, draw_key(generator)))
        return states

    def free_energy(self, rows: Rows) -> np.ndarray:
        """The variational free energy of each row, which is at least the true one."""
        energies = np.empty(rows.n_rows)
        for block, (even, _) in self._solved(rows):
            log_chance = _Coins(even).log_chance(even)  # at the means: minus the entropy
            energies[block] = self._joint_energy(rows.data[block], even) + log_chance
        return energies

    def sampled_free_energy(
        self, rows: Rows, n_draws: int, generator: np.random.Generator
    ) -> np.ndarray:
        """A closer upper bound, in expectation: the odd layers are summed out, and the even ones
        are drawn from the mean field and weighted by importance."""
        energies = np.empty(rows.n_rows)
        for block, (even, _) in self._solved(rows):
            visible, coins = rows.data[block], _Coins(even)
            log_sum = np.full(len(even), -np.inf)
            for _ in range(n_draws):
                states = _draw(even, generator)
                energy = self._joint_energy(visible, states) + coins.log_chance(states)
                np.logaddexp(log_sum, -energy, out=log_sum)
            energies[block] = np.log(n_draws) - log_sum
        return energies

    def _solved(self, rows: Rows) -> Iterator[tuple[slice, tuple[np.ndarray, np.ndarray]]]:
        """Blocks of rows with their even and odd means. Each block's arrays serve the next."""
        source, n_stored = Source.of_rows(rows), rows.n_stored // rows.n_rows
        size = max(16, BLOCK_VALUES // (n_stored + sum(self.sizes[1:])))
        size, work = min(size, rows.n_rows), self.joint.weights.size / 16 + 20 * sum(self.sizes)
        even = np.empty((size, sum(self.sizes[2::2])), np.float32)
        odd = np.empty((size, sum(self.sizes[1::2])), np.float32)
        for first in range(0, rows.n_rows, size):
            n_rows = min(size, rows.n_rows - first)
            for start, stop in slices(n_rows, work):
                part, threads = slice(start, stop), n_threads((stop - start) * work)
                self._solver.solve(source, first + start, even[part], odd[part], threads)
            yield slice(first, first + n_rows), (even[:n_rows], odd[:n_rows])

    def _joint_energy(self, visible: Any, even: np.ndarray) -> np.ndarray:
        if sparse.issparse(visible):
            states = sparse.hstack([visible, sparse.csr_array(even)], format="csr")
        else:
            states = np.hstack([visible, even])
        return self.joint.free_energy(source_of(states))


class _Coins:
    """Rows of independent units with these means, which are kept off 0 and 1 in place."""

    def __init__(self, means: np.ndarray) -> None:
        means.clip(MARGIN, 1 - MARGIN, out=means)
        log_off = np.log(1 - means)
        self.log_odds, self.log_all_off = np.log(means) - log_off, log_off.sum(axis=1, dtype=float)

    def log_chance(self, states: np.ndarray) -> np.ndarray:
        return self.log_all_off + (states * self.log_odds).sum(axis=1, dtype=float)


def _draw(means: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    return generator.random(means.shape, np.float32) < means
