"""Where training starts."""

import math

import numpy as np

from fastrbm._native.runtime import fill_uniform
from fastrbm.boltzmann.coding import Coding
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.missing import with_means
from fastrbm.boltzmann.sources import source_of, take
from fastrbm.boltzmann.training import Run, State
from fastrbm.boltzmann.units import BINARY, Units, is_discrete

START_SPREAD = 3.0  # over sqrt(units); much less, and learning lingers at the symmetric start
CONTINUOUS = 0.4  # of that, for each continuous layer: two of them need weights of a norm below 1
START_ACTIVE = 50  # hidden units that are on at first, at most: sparse states are quick to sum


def first_machine(
    visible: Units, mean: np.ndarray, hidden: Units, n_hidden: int, run: Run
) -> Machine:
    """Small random weights, and the biases of independent units with the data's means."""
    weights = np.empty((len(mean), n_hidden), np.float32)
    n_continuous = sum(not is_discrete(units) for units in (visible, hidden))
    width = START_SPREAD * CONTINUOUS**n_continuous * (12 / sum(weights.shape)) ** 0.5
    fill_uniform(weights, width, run.key)
    field = np.zeros(n_hidden)
    if hidden is BINARY:
        active = min(0.5, 2 / n_hidden**0.5, START_ACTIVE / n_hidden)
        field += math.log(active / (1 - active))
    visible_bias = visible.field_near(mean, run.n_rows)
    visible_bias = visible_bias - np.einsum("ij,j->i", weights, hidden.mean(field).astype("f4"))
    hidden_bias = field - np.einsum("i,ij->j", mean.astype("f4"), weights)
    return Machine(weights, visible_bias.astype("f4"), hidden_bias.astype("f4"), visible, hidden)


def first_state(
    machine: Machine, coding: Coding, mean: np.ndarray, n_chains: int, run: Run
) -> State:
    """The chains start from rows of the data."""
    numbers = run.batches.rows[run.generator(0, 4).integers(len(run.batches.rows), size=n_chains)]
    rows = source_of(with_means(run.data.states(coding, numbers), mean))
    up = machine.upward()
    chains = take(machine.sample_hidden(rows, run.key, up)).astype(np.float32)
    hidden_mean = machine.hidden_means(rows, up).mean(axis=0)
    return State(machine, coding, mean.astype(np.float32), hidden_mean, chains)
