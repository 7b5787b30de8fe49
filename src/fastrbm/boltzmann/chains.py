"""Block Gibbs chains of a fixed machine."""

import numpy as np

from fastrbm._core.slices import Advance, slices
from fastrbm._core.threads import SMALL_JOB, n_threads
from fastrbm._native.layer import Source
from fastrbm._native.rbm import ROW_GROUP, Chains
from fastrbm.boltzmann.sources import put

STAGE_BLOCK = 2**12  # betas that are laid out at a time
AT_ONE = np.tile([1.0, 0.0], (2 * STAGE_BLOCK, 1))


class GibbsChains(Chains):
    """Chains that count their half-steps. Even ones draw `hidden`, and odd ones `visible`.

    Half-step 0 reads the rows given to `start_from`. Without them, the chains begin with half-step
    1, from whatever `hidden` holds. `Machine.chains` makes them.
    """

    work: float  # of one half-step of one chain
    n_done = 1

    def start_from(self, start: Source) -> None:
        super().start_from(start)
        self.n_done = 0

    def hold(self, states: np.ndarray, generator: np.random.Generator) -> None:
        """Clamp the visible units to all but the NaN of these rows. Grey values are drawn, once."""
        self.clamp()
        put(self.clamped, ~np.isnan(states))
        is_bits = self.given.bits is not None
        put(self.given, generator.random(states.shape, np.float32) < states if is_bits else states)

    def anneal(
        self, n_steps: int, first_beta: float, last_beta: float, report: Advance | None = None
    ) -> None:
        """Gibbs steps at evenly spaced betas. Each is followed by the gain of going to the next."""
        share = (last_beta - first_beta) / n_steps
        for start in range(0, n_steps, STAGE_BLOCK):
            stop = min(start + STAGE_BLOCK, n_steps)
            stages = AT_ONE[: 2 * (stop - start)]
            if not first_beta == last_beta == 1:
                stages = np.full(stages.shape, share)
                stages[:, 0] = first_beta + share * np.arange(start, stop).repeat(2)
            self.advance(len(stages), stages, report)

    def advance(
        self, n_half_steps: int, stages: np.ndarray | None = None, report: Advance | None = None
    ) -> None:
        """With a base, `stages` has a (beta, share) for each half-step: see csrc/rbm/api.h."""
        n_chains, steps = self.hidden.n_rows, range(self.n_done, self.n_done + n_half_steps)
        if report is None and 0 < n_chains * n_half_steps * self.work < SMALL_JOB:
            self.run(0, n_chains, steps.start, steps.stop, stages, 1)
        else:
            self._run_in_slices(steps, stages, report)
        self.n_done = steps.stop

    def _run_in_slices(
        self, steps: range, stages: np.ndarray | None, report: Advance | None
    ) -> None:
        block = max(8, int(2**23 / self.work)) * ROW_GROUP  # one half-step of it is short
        for row in range(0, self.hidden.n_rows, block):
            stop = min(row + block, self.hidden.n_rows)
            work = (stop - row) * self.work
            for first, last in slices(len(steps), work):
                part = None if stages is None else stages[first:last]
                threads = n_threads(work * (last - first))
                self.run(row, stop, steps.start + first, steps.start + last, part, threads)
                if report:
                    report((stop - row) * (last - first))
