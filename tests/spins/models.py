"""Small models and their exact answers."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from fastrbm import Ising
from fastrbm._core.enumeration import states


def glass(n_spins, seed=0, density=1.0, scale=1.0):
    rng = np.random.default_rng(seed)
    J = np.triu(rng.normal(size=(n_spins, n_spins)) * (rng.random((n_spins,) * 2) < density), 1)
    return Ising(
        scale * (J if density == 1 else sparse.csr_array(J)), scale * rng.normal(size=n_spins)
    )


def all_spins(n_spins):
    return 2.0 * states(n_spins) - 1


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def energies(model, spins):
    spins = np.asarray(spins, float)
    return model.offset + spins @ model.h + ((spins @ dense(model.J)) * spins).sum(axis=1) / 2


def probabilities(model, temperature=1.0):
    return softmax(-energies(model, all_spins(model.n_spins)) / temperature)


def random_patterns(n_patterns, n_units, seed=0):
    return np.random.default_rng(seed).choice(np.int8([-1, 1]), (n_patterns, n_units))


def flipped(patterns, share, seed=1):
    """Copies of the patterns with exactly this share of each one's spins flipped."""
    ranks = np.random.default_rng(seed).random(patterns.shape).argsort(axis=1)
    return np.where(ranks < round(share * patterns.shape[1]), -patterns, patterns)
