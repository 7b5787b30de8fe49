"""Plain Numba loops with cached float32 fields, a chain or a probe per thread."""

import numba
import numpy as np


@numba.njit(parallel=True, fastmath=True)
def _fields(weights, spins):
    fields = np.empty_like(spins)
    step = -(-len(spins) // numba.get_num_threads())
    for part in numba.prange(-(-len(spins) // step)):
        rows = slice(part * step, (part + 1) * step)
        np.dot(spins[rows], weights, fields[rows])
    return fields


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
    _settle(weights, spins, _fields(weights, spins))
    return spins


@numba.njit(inline="always")
def _sweep(weights, s, f, first_free):
    for i in range(first_free, len(s)):
        if np.random.random() * (1 + np.exp(2 * s[i] * f[i])) < 1:  # noqa: NPY002
            s[i] = -s[i]
            step = np.float32(2 * s[i])
            for j in range(len(s)):
                f[j] += step * weights[i, j]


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
            _sweep(weights, s, f, 0)
            if sweep > 0 and sweep % thin == 0:
                draws[sweep // thin - 1, chain] = s
    return draws.reshape(-1, n)


@numba.njit(parallel=True, fastmath=True)
def _phase(weights, spins, fields, first_free, n_sweeps):
    for row in numba.prange(len(spins)):
        for _ in range(n_sweeps):
            _sweep(weights, spins[row], fields[row], first_free)


def learn(X, n_hidden, batch_size, n_epochs, n_chains=64, n_sweeps=5, rate=0.01):
    """Persistent contrastive divergence, with as many chains and sweeps as `BoltzmannMachine`."""
    n_visible = X.shape[1]
    n = n_visible + n_hidden
    weights, biases = np.zeros((n, n), np.float32), np.zeros(n, np.float32)
    free = np.ones((n_chains, n), np.float32)
    for batch in n_epochs * np.array_split(X, len(X) // batch_size):
        clamped = np.ones((max(1, n_chains // len(batch)), len(batch), n), np.float32)
        clamped[..., :n_visible] = batch
        clamped = clamped.reshape(-1, n)
        _phase(weights, clamped, _fields(weights, clamped) + biases, n_visible, n_sweeps)
        _phase(weights, free, _fields(weights, free) + biases, 0, n_sweeps)
        weights += rate * (clamped.T @ clamped / len(clamped) - free.T @ free / n_chains)
        biases += rate * (clamped.mean(axis=0) - free.mean(axis=0))
    return weights
