"""Equilibrium samples of an Ising model, by heat-bath (Gibbs) sweeps."""

import warnings
from typing import Any

import numpy as np

from fastrbm._core.diagnostics import MixingWarning
from fastrbm._core.parameters import check_int, check_real
from fastrbm._core.seeds import Keys, Seed
from fastrbm._core.slices import progress
from fastrbm._native.coding import Tally
from fastrbm.spins.chains import Chains
from fastrbm.spins.ising import (
    Ising,
    check_model,
    minimised_energies,
    model_graph,
    read_clamp,
    read_states,
)
from fastrbm.spins.schedule import energy_gaps

MIN_DRAWS = 32  # of each chain, to judge mixing by; those past the request are not kept
MAX_R_HAT = 1.1


def sample(
    model: Ising,
    n_samples: int,
    temperature: float = 1.0,
    *,
    n_chains: int = 64,
    burn_in: int = 200,
    thin: int = 10,
    n_replicas: int = 1,
    initial_states: Any = None,
    clamp: Any = None,
    rng: Seed = None,
    verbose: int = 0,
) -> np.ndarray:
    """Draw states with probability proportional to ``exp(-energy / temperature)``.

    For a model that is to be maximised, the sign is ``+``.

    Parameters
    ----------
    model : Ising
    n_samples : int
    temperature : float, default=1.0
    n_chains : int, default=64
        Independent chains. Row i comes from chain ``i % n_chains``.
    burn_in, thin : int, default=200, 10
        Sweeps before a chain's first draw, and between its draws.
    n_replicas : int, default=1
        Above 1, each chain is the coldest of a ladder of this many under parallel tempering, which
        carries it between modes.
    initial_states : array-like, optional
        Where the chains start, taken in turn. By default at random.
    clamp : dict or array-like, optional
        Spins to condition on: ``{label: value}``, or a state with NaN where a spin is free.
    rng : int or Generator, optional
    verbose : int, default=0

    Returns
    -------
    float32 ndarray of shape (n_samples, n_spins)
        In the model's coding.

    Warns
    -----
    MixingWarning
        If the chains disagree on the mean of a spin.

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C. Its attribute `result` holds the samples so far.

    Examples
    --------
    >>> states = sample(Ising({(0, 1): -1.0}), 10_000, rng=0)
    >>> round(float(np.mean(states[:, 0] * states[:, 1])), 1)  # tanh(1)
    0.8
    """
    check_model(model)
    n_samples = check_int("n_samples", n_samples)
    temperature = check_real("temperature", temperature, ends="()")
    burn_in, thin = check_int("burn_in", burn_in, 0), check_int("thin", thin)
    n_rungs = check_int("n_replicas", n_replicas, 1, 4096)
    n_chains = check_int("n_chains", n_chains, 1, 2**24 // n_rungs)
    held, key = read_clamp(model, clamp), Keys(rng).draw()
    graph, ladder = model_graph(model, n_chains * n_rungs), None
    if n_rungs > 1:  # even a ferromagnet melts at half its gap
        top = 0.75 * np.quantile(energy_gaps(model, graph, key), 0.9) / temperature
        ladder = np.geomspace(1, max(top, 2), n_rungs)
    starts = None
    if initial_states is not None:
        starts = read_states(model, initial_states, "initial_states")
        starts = starts[np.arange(n_chains * n_rungs) // n_rungs % len(starts)]
    chains = Chains(graph, n_chains * n_rungs, key, 0, starts, held, ladder)

    n_draws = max(MIN_DRAWS, -(-n_samples // n_chains))
    tally = Tally(n_samples, n_chains, model.n_spins, n_draws, model.off_value)
    try:
        for n_sweeps in (burn_in // 2, burn_in - burn_in // 2) if n_rungs > 1 else (burn_in,):
            if n_rungs > 1:  # twice, since the first flips are the largest and round the worst
                chains.state.energies[:] = minimised_energies(model, chains.spins)
            chains.hold(temperature, n_sweeps)
        with progress(n_draws, "Sampling", "draw", verbose) as advance:
            for draws in chains.draws(temperature, n_draws, thin):
                tally.add(draws)
                advance(len(draws))
    except KeyboardInterrupt as interrupt:
        interrupt.result = tally.samples[: tally.n_done * n_chains]  # type: ignore[attr-defined]
        raise
    if stuck := tally.stuck_units(MAX_R_HAT):
        label = model.labels[stuck[0]] if model.labels else stuck[0]
        warnings.warn(
            f"The chains did not mix: R-hat is above {MAX_R_HAT} for {len(stuck)} of "
            f"{model.n_spins} units, such as {label!r}. The samples may give the modes wrong "
            "weights. Raise thin and burn_in, or temper with n_replicas=16.",
            MixingWarning,
            stacklevel=2,
        )
    return tally.samples
