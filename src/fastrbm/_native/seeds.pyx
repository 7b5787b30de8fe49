"""NumPy generators, and the keys of the kernels' random streams, from the user's seed."""

import secrets
from functools import cached_property

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from libc.stdint cimport uint32_t, uint64_t

from fastrbm._native.runtime cimport data_of


cdef extern from *:
    ctypedef unsigned long long uint128_t "__uint128_t"


cdef object Generator = np.random.Generator, PCG64 = np.random.PCG64


cpdef as_generator(seed):
    """A generator for `random_state` or `rng`. One that the user passes in is advanced."""
    if type(seed) is Generator:
        return seed
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(0x100000000, size=4, dtype=np.uint32))
    if seed is None:
        seed = secrets.randbits(128)
    if is_short(seed):
        return Generator(PCG64(ShortSeed(seed)))
    return np.random.default_rng(seed)


cpdef draw_key(generator):
    """A 64-bit key, which names one family of streams in C."""
    bits = generator.bit_generator
    if type(bits) is PCG64:  # the same, in a fifth of the time
        return bits.random_raw()
    return int(generator.integers(0x10000000000000000, dtype=np.uint64))


cdef inline uint128_t joined(uint64_t high, uint64_t low) noexcept:
    return <uint128_t> high << 64 | low


cdef inline uint32_t hashed(uint32_t word, uint32_t *factor, uint32_t growth) noexcept:
    word ^= factor[0]
    factor[0] *= growth
    word *= factor[0]
    return word ^ word >> 16


cdef inline bint is_short(seed) except -1:
    return type(seed) is int and not seed >> 128


cdef int spread_seed(seed, uint64_t *words) except -1:
    """The four words with which NumPy's `SeedSequence` of a short seed starts a PCG64."""
    cdef uint128_t entropy = joined(seed >> 64, seed & 0xFFFFFFFFFFFFFFFF)
    cdef uint32_t[4] pool
    cdef uint32_t factor = 0x43B0D7E5u, word
    cdef int i, j
    for i in range(4):
        words[i], pool[i] = 0, hashed(<uint32_t> (entropy >> 32 * i), &factor, 0x931E8875u)
    for i in range(4):
        for j in range(4):
            if i != j:
                word = hashed(pool[i], &factor, 0x931E8875u)
                word = 0xCA01F9DDu * pool[j] - 0x4973F715u * word
                pool[j] = word ^ word >> 16
    factor = 0x8B51F9DDu
    for i in range(8):
        words[i // 2] |= <uint64_t> hashed(pool[i % 4], &factor, 0x58F38DEDu) << 32 * (i % 2)
    return 0


class ShortSeed(ISpawnableSeedSequence):
    """`SeedSequence(entropy)`, which is made only if more is asked of it than to start a PCG64."""

    def __init__(self, entropy):
        self.entropy = entropy

    @cached_property
    def sequence(self):
        return np.random.SeedSequence(self.entropy)

    def generate_state(self, n_words, dtype=np.uint32):
        if n_words != 4 or dtype is not np.uint64:
            return self.sequence.generate_state(n_words, dtype)
        words = np.empty(4, dtype)
        spread_seed(self.entropy, <uint64_t *> data_of(words))
        return words

    def spawn(self, n_children):
        return self.sequence.spawn(n_children)


cdef class Keys:
    """`draw` gives the keys of `as_generator(seed)`, which takes longer to make than a small job.

    So until the generator is asked for, they come from the steps of its PCG64 (O'Neill 2014).
    """

    cdef object seed, made
    cdef uint128_t state, increment
    cdef uint64_t n_drawn

    def __cinit__(self, seed):
        self.seed = secrets.randbits(128) if seed is None else seed
        if is_short(self.seed):
            self.start()
        else:
            self.made = as_generator(seed)

    @property
    def generator(self):
        """It goes on from the keys so far, and later keys come from it."""
        if self.made is None:
            self.made = as_generator(self.seed)
            for _ in range(self.n_drawn):
                draw_key(self.made)
        return self.made

    def draw(self):
        if self.made is not None:
            return draw_key(self.made)
        self.step()
        self.n_drawn += 1
        cdef uint64_t folded = <uint64_t> (self.state >> 64) ^ <uint64_t> self.state
        cdef int turn = <int> (self.state >> 122)
        return folded >> turn | folded << (-turn & 63)

    cdef int start(self) except -1:
        cdef uint64_t[4] words
        spread_seed(self.seed, words)
        self.increment = joined(words[2], words[3]) << 1 | 1
        self.state = self.increment + joined(words[0], words[1])
        self.step()
        return 0

    cdef void step(self) noexcept:
        self.state = self.state * joined(0x2360ED051FC65DA4u, 0x4385DF649FCCF645u) + self.increment
