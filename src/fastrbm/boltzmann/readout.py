"""An output layer by least squares on the top hidden layer, whose rows are never all in memory."""

import numpy as np
from scipy import linalg

from fastrbm._core.rows import unread_matrix
from fastrbm._core.scaling import Scaling
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples
from fastrbm.boltzmann.sources import blocks, take
from fastrbm.feedforward.inference import Layers, propagate

ROWS_PER_UNIT, MIN_ROWS = 5, 10_000  # more rows than this would not improve a starting point
RIDGE = 1e-2  # of a unit's mean variance: small weights leave fine-tuning room to move
CONFIDENCE = 8.0  # turns fitted 0/1 indicators into logits of about the right sharpness


def least_squares_layer(
    hidden: Layers, examples: Examples, n_outputs: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases of the output layer."""
    inputs, n_units = examples.inputs, len(hidden[1][-1])
    assert inputs.rows is not None
    weights = np.ones(inputs.n_rows) if examples.weights is None else examples.weights
    n_rows = max(ROWS_PER_UNIT * n_units, MIN_ROWS)
    rows = np.sort(generator.permutation(np.flatnonzero(weights))[:n_rows])
    shares = weights[rows] / weights[rows].sum()
    targets = _targets(examples.targets, rows, n_outputs)
    target_mean = np.average(targets, axis=0, weights=shares)
    shift = np.zeros(inputs.n_columns) if inputs.shift is None else inputs.shift
    scaling = None if inputs.scale is None else Scaling(shift, inputs.scale)

    gram, cross = np.zeros((n_units, n_units)), np.zeros((n_units, n_outputs))
    origin, mean = np.zeros((2, n_units))
    for block in blocks(len(rows), max(n_units, inputs.rows.n_stored // inputs.n_rows)):
        sample = unread_matrix(inputs.rows.data[rows[block]])
        features = propagate(sample, scaling, hidden, ["logistic"] * len(hidden[0]))
        if block.start == 0:  # near the mean, so that float32 products keep the covariance
            origin = features.mean(axis=0)
        root = np.sqrt(shares[block, None]).astype(np.float32)
        features = (features - origin) * root
        with single_thread_blas():
            gram += features.T @ features
            cross += features.T @ ((targets[block] - target_mean) * root).astype(np.float32)
            mean += (root.T @ features)[0]
    gram -= np.outer(mean, mean)
    gram[np.diag_indices(n_units)] += RIDGE * max(np.trace(gram) / n_units, 1e-3)
    with single_thread_blas():
        solution = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), cross)
        return solution, target_mean - (origin + mean) @ solution


def _targets(targets: Source | np.ndarray, rows: np.ndarray, n_outputs: int) -> np.ndarray:
    if isinstance(targets, Source):
        return take(targets, rows)
    if n_outputs == 1:
        return CONFIDENCE * (2.0 * targets[rows, None] - 1)
    return CONFIDENCE * (targets[rows, None] == np.arange(n_outputs))
