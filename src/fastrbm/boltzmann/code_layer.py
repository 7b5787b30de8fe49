"""The linear code layer of an autoencoder, from the principal components of the layer below."""

import numpy as np
from scipy.special import logit
from sklearn.utils.extmath import randomized_svd

from fastrbm._core.threads import single_thread_blas
from fastrbm.feedforward.inference import Layers

LEAST_SPREAD = 0.01  # a component that varies less is not magnified to variance 1
MARGIN = 0.02  # keeps the fields that the decoder is to give within +-4


def code_layers(means: np.ndarray, n_codes: int, generator: np.random.Generator) -> Layers:
    """The layers into and out of the code, from a sample of the logistic units' means below it.

    Codes are whitened components. The way back is the least-squares fit of the units' fields.
    """
    (n_rows, n_units), centre = means.shape, means.mean(axis=0, dtype=float).astype(np.float32)
    fields, centred = logit(means.clip(MARGIN, 1 - MARGIN)), means - centre
    # Codes beyond the rank of the sample stay random.
    encoder = generator.standard_normal((n_units, n_codes), np.float32) / n_units**0.5
    decoder, rank = np.zeros_like(encoder.T), min(n_codes, n_rows, n_units)
    mean_field, seed = fields.mean(axis=0), int(generator.integers(2**32))
    with single_thread_blas():
        _, lengths, axes = randomized_svd(centred, rank, n_iter=3, random_state=seed)
        encoder[:, :rank] = axes.T / np.maximum(lengths / n_rows**0.5, LEAST_SPREAD)
        decoder[:rank] = (centred @ encoder[:, :rank]).T @ (fields - mean_field) / n_rows
        return [encoder, decoder], [-centre @ encoder, mean_field]
