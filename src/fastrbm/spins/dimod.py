"""`anneal` as a dimod sampler. Needs ``pip install fastrbm[dimod]``."""

from collections.abc import Sequence
from typing import Any

import dimod
import numpy as np
from scipy import sparse

from fastrbm._core.parameters import check_choice, check_int, check_shaped
from fastrbm.spins.annealing import anneal
from fastrbm.spins.ising import Ising

SCHEDULE_TYPES = ("linear", "geometric", "custom")


class SimulatedAnnealingSampler(dimod.Sampler, dimod.Initialized):
    """A stand-in for the sampler of this name in dwave-samplers.

    Examples
    --------
    >>> samples = SimulatedAnnealingSampler().sample_ising({"a": 1}, {("a", "b"): -1}, num_reads=4)
    >>> float(samples.first.energy)
    -2.0
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        names = ["beta_range", "num_reads", "num_sweeps", "num_sweeps_per_beta", "seed"]
        names += ["beta_schedule", "initial_states", "initial_states_generator", "time_limit"]
        return {name: [] for name in names} | {"beta_schedule_type": ["beta_schedule_options"]}

    @property
    def properties(self) -> dict[str, Any]:
        return {"beta_schedule_options": SCHEDULE_TYPES}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        beta_range: Sequence[float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str = "geometric",
        seed: int | None = None,
        *,
        beta_schedule: Any = None,
        initial_states: Any = None,
        initial_states_generator: Any = "random",
        time_limit: float | None = None,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """Anneal `bqm`. The parameters are those of dwave-samplers, and `time_limit` in seconds.

        With `beta_range` or `beta_schedule`, a read is the state after the last sweep. Without,
        the schedule is found from the model, and a read is its best state, after a descent.
        """
        self.remove_unknown_kwargs(**unknown)
        variables, starts = list(bqm.variables), None
        if initial_states is not None:
            parsed = self.parse_initial_states(
                bqm, initial_states, initial_states_generator, num_reads, seed
            )
            variables, num_reads = list(parsed.initial_states.variables), parsed.num_reads
            starts = np.where(parsed.initial_states.record.sample > 0, 1, -1)
        betas = _betas(
            beta_schedule_type, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta
        )
        if beta_schedule is not None and betas is not None:
            num_sweeps = len(betas)

        spin_model = bqm if bqm.vartype is dimod.SPIN else bqm.change_vartype(dimod.SPIN, False)
        h, (rows, columns, values), offset = spin_model.to_numpy_vectors(variables)[:3]
        if len(h) ** 2 <= 10_000 + 4 * len(values):
            J = np.zeros((len(h), len(h)))
            J[rows, columns] = J[columns, rows] = values
        else:
            places = np.minimum(rows, columns), np.maximum(rows, columns)
            J = sparse.coo_array((values.astype(float), places), shape=(len(h), len(h)))
        reads = anneal(
            Ising(J, h, float(offset)),
            1 if num_reads is None else num_reads,
            num_sweeps,
            seed,
            schedule=None if betas is None else 1 / np.maximum(betas, 1e-300),
            time_limit=time_limit,
            initial_states=starts,
            keep_best=betas is None,
            descend=betas is None and num_sweeps != 0,
        )
        states = reads.states if bqm.vartype is dimod.SPIN else (reads.states + 1) // 2
        info = {
            "beta_range": [1 / float(reads.schedule[end]) for end in (0, -1)],
            "beta_schedule_type": beta_schedule_type,
        }
        return dimod.SampleSet.from_samples((states, variables), bqm.vartype, reads.energies, info)


def _betas(kind: str, ends: Any, given: Any, n_sweeps: Any, n_repeats: Any) -> np.ndarray | None:
    """The inverse temperatures that the user asks for, or None to have them found."""
    check_choice("beta_schedule_type", kind, SCHEDULE_TYPES)
    n_repeats = check_int("num_sweeps_per_beta", n_repeats)
    if (kind == "custom") != (given is not None):
        raise ValueError("beta_schedule and beta_schedule_type='custom' go together.")
    if given is not None:
        betas = check_shaped("beta_schedule", given, (None,))
        if n_sweeps not in (None, len(betas) * n_repeats):
            raise ValueError("num_sweeps must be None or len(beta_schedule) * num_sweeps_per_beta.")
    elif ends is not None:
        hot, cold = betas = check_shaped("beta_range", ends, (2,))
        if kind == "geometric" and betas.min() <= 0:
            raise ValueError("A geometric beta_range must be positive.")
        if kind == "geometric" and n_repeats == 1:
            return betas
        n_steps = max(
            1, check_int("num_sweeps", 1000 if n_sweeps is None else n_sweeps, 0) // n_repeats
        )
        betas = (np.linspace if kind == "linear" else np.geomspace)(cold, hot, n_steps)[::-1]
    else:
        return None
    if betas.min() < 0:
        raise ValueError("An inverse temperature cannot be negative.")
    return np.repeat(betas, n_repeats)
