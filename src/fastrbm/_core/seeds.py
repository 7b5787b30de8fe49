"""From the user's seed to NumPy generators and to the keys of the kernels' random streams."""

import numpy as np

Seed = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None


def as_generator(seed: Seed) -> np.random.Generator:
    """A generator for `random_state` or `rng`. One that the user passes in is advanced."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**32, size=4, dtype=np.uint32))
    return np.random.default_rng(seed)


def draw_key(generator: np.random.Generator) -> int:
    """A 64-bit key, which names one family of streams in C."""
    if type(generator.bit_generator) is np.random.PCG64:  # the same, in a fifth of the time
        return generator.bit_generator.random_raw()
    return int(generator.integers(2**64, dtype=np.uint64))
