"""From the user's seed to NumPy generators and to the keys of the kernels' random streams."""

import numpy as np

from fastrbm._native.seeds import Keys, as_generator, draw_key

__all__ = ["Keys", "Seed", "as_generator", "draw_key"]

type Seed = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None
