"""Machines with given parameters, and their exact distributions."""

import numpy as np
from scipy.special import softmax

from fastrbm import RBM
from fastrbm._core.enumeration import states

BATCHED_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "repeating a row changes the batches, which weighting it does not",
)


def random_rbm(n_visible, n_hidden, spread=1.0, seed=0, **params):
    rng = np.random.default_rng(seed)
    rbm = RBM(n_hidden, random_state=seed, **params)
    rbm.components_ = rng.normal(0, spread, (n_hidden, n_visible)).astype(np.float32)
    rbm.intercept_visible_ = rng.normal(0, 0.5, n_visible).astype(np.float32)
    rbm.intercept_hidden_ = rng.normal(0, 0.5, n_hidden).astype(np.float32)
    return rbm


def probabilities(rbm):
    """Of every visible state of a binary machine, without its kernels."""
    visible = states(rbm.components_.shape[1]).astype(float)
    fields = visible @ rbm.components_.T + rbm.intercept_hidden_
    return softmax(visible @ rbm.intercept_visible_ + np.logaddexp(0, fields).sum(axis=1))
