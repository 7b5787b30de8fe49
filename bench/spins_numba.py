"""Plain Numba loops with cached float32 fields, a chain or a probe per thread."""

import numba
import numpy as np


@numba.njit(parallel=True, fastmath=True)
def _settle(weights, spins, fields):
    for row in numba.prange(len(spins)):
        s, f, moved = spins[row], fields[row], True
        while moved:
            moved = False
            for i in range(len(s)):
                if s[i] * f[i] < 0:
                    s[i], moved = -s[i], True
                    step = np.float32(2 * s[i])
                    for j in range(len(s)):
                        f[j] += step * weights[i, j]


def recall(weights, probes):
    spins = probes.astype(np.float32)
    _settle(weights, spins, spins @ weights)
    return spins


@numba.njit(parallel=True, fastmath=True)
def gibbs(weights, biases, n_chains, n_draws, burn_in, thin):
    n = len(biases)
    draws = np.empty((n_draws, n_chains, n), np.float32)
    for chain in numba.prange(n_chains):
        s, f = np.empty(n, np.float32), biases.copy()
        for i in range(n):
            s[i] = 1 if np.random.random() < 0.5 else -1  # noqa: NPY002
            for j in range(n):
                f[j] += s[i] * weights[i, j]
        for sweep in range(1 - burn_in, n_draws * thin + 1):
            for i in range(n):
                if np.random.random() * (1 + np.exp(2 * s[i] * f[i])) < 1:  # noqa: NPY002
                    s[i] = -s[i]
                    step = np.float32(2 * s[i])
                    for j in range(n):
                        f[j] += step * weights[i, j]
            if sweep > 0 and sweep % thin == 0:
                draws[sweep // thin - 1, chain] = s
    return draws.reshape(-1, n)
