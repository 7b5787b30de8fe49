"""The linear congruential generator, for teaching. Nothing else in fastrbm uses it."""

import copy
import math

import numpy as np

from fastrbm._core.parameters import check_int
from fastrbm._native.variates import fill_congruential
from fastrbm.montecarlo._sources import BLOCK

MAX_MODULUS = 2**1024
MAX_FACTORING_STEPS = 2**21  # a second or two; factors up to about 2^40 are found


class LCG:
    """x <- (multiplier x + increment) mod modulus. The defaults are Park and Miller's.

    Attributes
    ----------
    state : int
        The last number given out; at first the seed.

    Examples
    --------
    >>> lcg = LCG(seed=0, multiplier=5, increment=3, modulus=8)
    >>> lcg.integers(9), lcg.period(), lcg.has_full_period()
    (array([3, 2, 5, 4, 7, 6, 1, 0, 3], dtype=uint64), 8, True)
    """

    def __init__(
        self, seed: int = 1, multiplier: int = 16807, increment: int = 0, modulus: int = 2**31 - 1
    ) -> None:
        self.modulus = check_int("modulus", modulus, 2, MAX_MODULUS)
        self.multiplier = check_int("multiplier", multiplier, 0, self.modulus - 1)
        self.increment = check_int("increment", increment, 0, self.modulus - 1)
        # Without an increment, 0 would be followed by 0 for ever.
        self.state = check_int("seed", seed, int(increment == 0), self.modulus - 1)

    def integers(self, n: int) -> np.ndarray:
        """The next `n` states: uint64, or Python integers if the modulus is above 2^64."""
        n = check_int("n", n, 0, 2**40)
        return self._fill(np.empty(n, np.uint64 if self.modulus <= 2**64 else object))

    def random(self, n: int) -> np.ndarray:
        """The next `n` states over the modulus, in [0, 1)."""
        if self.modulus < 2**32 or 2**52 % self.modulus == 0:
            return self._fill(np.empty(check_int("n", n, 0, 2**40)))
        states = self.integers(n)
        shares = states / (self.modulus if states.dtype == object else float(self.modulus))
        return np.minimum(shares.astype(float, copy=False), 1 - 2.0**-53)  # they can round up to 1

    def jumped(self, n_steps: int) -> LCG:
        """A copy that is `n_steps` ahead, reached in about log2(n_steps) operations."""
        ahead = copy.copy(self)
        ahead.state = self._after(check_int("n_steps", n_steps, 0, MAX_MODULUS))
        return ahead

    def streams(self, n_streams: int) -> list[LCG]:
        """Generators that each give over period / (2 n_streams) numbers before they overlap.

        They are not evenly spaced: at round fractions of the period, streams would
        be shifted copies of each other. Parts of one sequence are still not truly independent.
        """
        period = self.period()
        share = period // check_int("n_streams", n_streams, 1, period)
        spacing = min(share, int(share * 2654435769 >> 32) | 1)  # the golden section of a share
        return [self.jumped(index * spacing) for index in range(n_streams)]

    def period(self) -> int:
        """The length of the cycle that the generator ends up in, by number theory."""
        # Modulo a prime power p^e, the period divides p^e (p - 1), and the cycle starts by step e.
        primes = _prime_factors(self.modulus)
        period = self.modulus * math.prod(prime - 1 for prime in primes)
        on_cycle = self.jumped(self.modulus.bit_length())
        for prime in primes.union(*(_prime_factors(prime - 1) for prime in primes)):
            while period % prime == 0 and on_cycle._after(period // prime) == on_cycle.state:
                period //= prime
        return period

    def has_full_period(self) -> bool:
        """Whether every state is visited; without an increment, every state but 0."""
        return self.period() == self.modulus - (self.increment == 0)

    def __repr__(self) -> str:
        return (
            f"LCG(seed={self.state}, multiplier={self.multiplier}, "
            f"increment={self.increment}, modulus={self.modulus})"
        )

    def _fill(self, out: np.ndarray) -> np.ndarray:
        """With the next states or, if it is of floats, with their shares of the modulus."""
        multiplier, increment, modulus = self.multiplier, self.increment, self.modulus
        state = self.state
        for start in range(0, len(out), BLOCK):
            block = out[start : start + BLOCK]
            if modulus < 2**32 or 2**64 % modulus == 0:  # 64 bits suffice, or overflow does no harm
                state = fill_congruential(multiplier, increment, modulus, state, block)
            else:
                block[:] = [state := (multiplier * state + increment) % modulus for _ in block]
        self.state = state
        return out

    def _after(self, n: int) -> int:
        """n steps as one: the multiplier a^n, and the increment c (1 + a + ... + a^(n - 1))."""
        a, modulus = self.multiplier, self.modulus
        series = n if a == 1 else (pow(a, n, abs(a - 1) * modulus) - 1) // (a - 1)
        return (pow(a, n, modulus) * self.state + self.increment * series) % modulus


def _prime_factors(n: int) -> set[int]:
    primes = set()
    for divisor in range(2, 1000):
        while n % divisor == 0:
            primes.add(divisor)
            n //= divisor
    if n == 1:
        return primes
    if _is_prime(n):
        return primes | {n}
    divisor = _divisor(n)
    return primes | _prime_factors(divisor) | _prime_factors(n // divisor)


def _is_prime(n: int) -> bool:
    """Miller and Rabin's test of an odd n above 64. It is certain below 3e24."""
    twos = ((n - 1) & (1 - n)).bit_length() - 1
    return all(
        pow(base, (n - 1) >> twos, n) == 1
        or any(pow(base, (n - 1) >> shift, n) == n - 1 for shift in range(1, twos + 1))
        for base in range(2, 64)
    )


def _divisor(n: int) -> int:
    """A proper divisor of a composite number, by Pollard's rho."""
    constant, slow, fast = 1, 2, 2
    for _ in range(MAX_FACTORING_STEPS):
        slow = (slow * slow + constant) % n
        fast = ((fast * fast + constant) ** 2 + constant) % n
        divisor = math.gcd(slow - fast, n)
        if divisor == n:
            constant, slow, fast = constant + 1, 2, 2
        elif divisor > 1:
            return divisor
    raise ValueError(f"The period needs the prime factors of {n}, which are too large to find.")
