"""NumPy generators, and the keys of the kernels' random streams, from the user's seed."""

import secrets

import numpy as np

from libc.stdint cimport uint32_t, uint64_t


cdef extern from *:
    ctypedef unsigned long long uint128_t "__uint128_t"


cdef object Generator = np.random.Generator, PCG64 = np.random.PCG64


cpdef as_generator(seed):
    """A generator for `random_state` or `rng`. One that the user passes in is advanced."""
    if type(seed) is Generator:
        return seed
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(0x100000000, size=4, dtype=np.uint32))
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


cdef class Keys:
    """`draw` gives the keys of `as_generator(seed)`, which takes longer to make than a small job.

    So until the generator is asked for, they come from NumPy's PCG64 (O'Neill 2014) as its
    `SeedSequence` would start it.
    """

    cdef object seed, made
    cdef uint128_t state, increment
    cdef uint64_t n_drawn

    def __cinit__(self, seed):
        self.seed = secrets.randbits(128) if seed is None else seed
        if type(self.seed) is int and not self.seed >> 128:
            self.start(joined(self.seed >> 64, self.seed & 0xFFFFFFFFFFFFFFFF))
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

    cdef void start(self, uint128_t entropy) noexcept:
        cdef uint32_t[4] pool
        cdef uint32_t factor = 0x43B0D7E5u, word
        cdef int i, j
        for i in range(4):
            pool[i] = hashed(<uint32_t> (entropy >> 32 * i), &factor, 0x931E8875u)
        for i in range(4):
            for j in range(4):
                if i != j:
                    word = hashed(pool[i], &factor, 0x931E8875u)
                    word = 0xCA01F9DDu * pool[j] - 0x4973F715u * word
                    pool[j] = word ^ word >> 16
        cdef uint64_t[4] words = [0, 0, 0, 0]
        factor = 0x8B51F9DDu
        for i in range(8):
            words[i // 2] |= <uint64_t> hashed(pool[i % 4], &factor, 0x58F38DEDu) << 32 * (i % 2)
        self.increment = joined(words[2], words[3]) << 1 | 1
        self.state = self.increment + joined(words[0], words[1])
        self.step()

    cdef void step(self) noexcept:
        self.state = self.state * joined(0x2360ED051FC65DA4u, 0x4385DF649FCCF645u) + self.increment
