"""The plain Sobol' sequence, which SciPy knows."""

from functools import cached_property, lru_cache

import numpy as np
from scipy.stats import qmc

from fastrbm._native.variates import BLOCK

BITS = 52


class Sobol:
    """Its first points are kept, since an engine takes longer to start than a small integral."""

    def __init__(self, n_dims: int) -> None:
        self.n_dims, self.first_points = n_dims, _first_points(n_dims)

    def points(self, start: int, stop: int) -> np.ndarray:
        """Stretches must be asked for in order."""
        if stop <= len(self.first_points):
            return self.first_points[start:stop]
        if n_skipped := start - self.engine.num_generated:
            self.engine.random(n_skipped)  # `fast_forward` fails above 32 bits
        return self.engine.random(stop - start)

    @cached_property
    def engine(self) -> qmc.Sobol:
        return _engine(self.n_dims)


def _engine(n_dims: int) -> qmc.Sobol:
    return qmc.Sobol(n_dims, scramble=False, bits=BITS, rng=0)


@lru_cache(maxsize=8)
def _first_points(n_dims: int) -> np.ndarray:
    return _engine(n_dims).random_base2((BLOCK // n_dims).bit_length())
