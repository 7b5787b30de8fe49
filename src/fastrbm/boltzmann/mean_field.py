"""The hidden layers of a deep Boltzmann machine given a row, approximated by independent units."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.rows import Rows, dense, unread_matrix
from fastrbm._core.seeds import draw_key
from fastrbm._native.inference import Inputs, PlainLayers
from fastrbm._native.meanfield import Solver
from fastrbm.boltzmann.deep_machine import DeepMachine, mean_input
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import blocks, compact, source_of, take
from fastrbm.feedforward.inference import Matrix, propagate, run_rows

USUAL_SWEEPS = 3
GAIN_FROM_ABOVE = 4.0  # of 1 to 4, the quickest to settle on digits and on prototypes alike
NO_BIAS = np.zeros(1)
MARGIN = 2**-23  # keeps a mean from 0 and 1, where its logarithms are infinite


class MeanField:
    """Here `even` stands for the even hidden layers, without the visible one."""

    def __init__(self, machine: DeepMachine, tolerance: float, max_sweeps: int) -> None:
        self.machine, self.tolerance, self.max_sweeps = machine, tolerance, max_sweeps

    def layer_means(self, rows: Rows, layer: int) -> np.ndarray:
        return self._solve(self.machine, rows, (layer,)).means[0]

    def visible_means(self, top: Rows) -> np.ndarray:
        """With the top layer held.

        The layer under it gets most of its evidence from below, where at first there is only the
        mean row. From there it would need tens of sweeps. So it starts as if the evidence from
        below agreed with that from above: the departure of the top from its activity has a gain.
        """
        flipped = self.machine.upside_down
        usual = flipped.biases[1] + mean_input(np.asarray(flipped.activities[0]), flipped.coefs[0])
        lean = np.float32(1 - GAIN_FROM_ABOVE) * usual
        return self._solve(flipped, top, (len(flipped.coefs),), GAIN_FROM_ABOVE, lean).means[0]

    def free_energy(self, rows: Rows) -> np.ndarray:
        """The variational free energy of each row, which is at least the true one."""
        visible = [np.asarray(self.machine.biases[0], float)[:, None]], [NO_BIAS]
        energies = self._solve(self.machine, rows, ()).energies
        energies -= propagate(rows, None, visible, ["identity"], single=False)[:, 0]
        return energies

    def complete(self, rows: Rows, generator: np.random.Generator) -> np.ndarray:
        """States for the joint machine: the rows, drawn if grey, and a draw of the even layers.

        A Gibbs step follows the draw from the mean field. Training on that draw alone would reward
        hidden layers for being independent, and in time it silences the upper ones.
        """
        joint = self.machine.joint()
        states = np.empty((rows.n_rows, len(joint.visible_bias)), bool)
        for block, even in self._even_means(rows):
            visible = dense(rows, block)
            states[block, : rows.n_columns] = (
                visible if rows.is_binary else _draw(visible, generator)
            )
            states[block, rows.n_columns :] = _draw(even, generator)
        (weights, even_bias, odd_bias), hidden = joint.arrays, slice(rows.n_columns, None)
        odd = joint.sample_hidden(compact(source_of(states)), draw_key(generator))
        upper = Machine(weights[hidden].T, odd_bias, even_bias[hidden])
        states[:, hidden] = take(upper.sample_hidden(odd, draw_key(generator)))
        return states

    def sampled_free_energy(
        self, rows: Rows, n_draws: int, generator: np.random.Generator
    ) -> np.ndarray:
        """A closer upper bound, in expectation: the odd layers are summed out, and the even ones
        are drawn from the mean field and weighted by importance."""
        energies, joint = np.empty(rows.n_rows), self.machine.joint()
        for block, even in self._even_means(rows):
            visible, coins = rows.data[block], _Coins(even)
            log_sum = np.full(len(even), -np.inf)
            for _ in range(n_draws):
                states = _draw(even, generator)
                energy = _joint_energy(joint, visible, states) + coins.log_chance(states)
                np.logaddexp(log_sum, -energy, out=log_sum)
            energies[block] = np.log(n_draws) - log_sum
        return energies

    def _even_means(self, rows: Rows) -> Iterator[tuple[slice, np.ndarray]]:
        """Block by block, with the layers side by side."""
        sizes = self.machine.sizes
        for block in blocks(rows.n_rows, rows.n_stored // rows.n_rows + sum(sizes[2::2])):
            part = (
                rows if block.stop - block.start == rows.n_rows else unread_matrix(rows.data[block])
            )
            yield block, np.hstack(self._solve(self.machine, part, range(2, len(sizes), 2)).means)

    def _solve(
        self,
        machine: DeepMachine,
        data: Matrix,
        wanted: Container[int],
        gain: float = 1.0,
        lean: np.ndarray | None = None,
    ) -> Solver:
        (coefs, biases, activities), inputs = machine, Inputs(data)
        layers = PlainLayers(inputs, coefs, biases[1:], ["logistic"] * len(coefs), True)
        solver = Solver(
            inputs, layers, activities, self.tolerance, self.max_sweeps, wanted, gain, lean
        )
        run_rows(solver, inputs.n_rows, (USUAL_SWEEPS + self.max_sweeps / 8) * layers.work)
        return solver


def _joint_energy(joint: Machine, visible: Any, even: np.ndarray) -> np.ndarray:
    if sparse.issparse(visible):
        states = sparse.hstack([visible, sparse.csr_array(even)], format="csr")
    else:
        states = np.hstack([visible, even])
    return joint.free_energy(source_of(states))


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
