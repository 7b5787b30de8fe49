import numpy as np


def family(n_rows, n_sites, n_symbols, seed=0):
    """Codes of descendants of three ancestors, with up to half their sites redrawn."""
    rng = np.random.default_rng(seed)
    ancestors = rng.integers(n_symbols, size=(3, n_sites))[rng.integers(3, size=n_rows)]
    is_redrawn = rng.random((n_rows, n_sites)) < rng.random((n_rows, 1)) ** 2 / 2
    return np.where(is_redrawn, rng.integers(n_symbols, size=ancestors.shape), ancestors)
