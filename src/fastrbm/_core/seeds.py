"""From the user's seed to NumPy generators and to the keys of the kernels' random streams."""

import secrets
from collections.abc import Callable

import numpy as np

from fastrbm._native.seeds import Words

Seed = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None


def as_generator(seed: Seed) -> np.random.Generator:
    """A generator for `random_state` or `rng`. One that the user passes in is advanced."""
    if type(seed) is np.random.Generator:
        return seed
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**32, size=4, dtype=np.uint32))
    return np.random.default_rng(seed)


def draw_key(generator: np.random.Generator) -> int:
    """A 64-bit key, which names one family of streams in C."""
    return _key_source(generator)()


def _key_source(generator: np.random.Generator) -> Callable[[], int]:
    bits = generator.bit_generator
    if type(bits) is np.random.PCG64:  # the same, in a fifth of the time
        return bits.random_raw
    return lambda: int(generator.integers(2**64, dtype=np.uint64))


class Keys:
    """`draw` gives the keys of `as_generator(seed)`, which is only made if it is asked for."""

    _words: Words | None = None

    def __init__(self, seed: Seed) -> None:
        if seed is None:
            seed = secrets.randbits(128)
        if type(seed) is int and 0 <= seed < 2**128:
            self._words = Words(seed)
            self.draw: Callable[[], int] = self._words.random_raw
        else:
            self._generator = seed if type(seed) is np.random.Generator else as_generator(seed)
            self.draw = _key_source(self._generator)

    @property
    def generator(self) -> np.random.Generator:
        """It goes on from the keys so far, and later keys come from it."""
        if self._words is not None:
            self._generator = np.random.default_rng(self._words.seed)
            self.draw = _key_source(self._generator)
            for _ in range(self._words.n_drawn):
                self.draw()
            self._words = None
        return self._generator
