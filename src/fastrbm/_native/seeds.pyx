"""The raw words of `numpy.random.default_rng(seed)`, which takes longer to make than a small job."""

from libc.stdint cimport uint32_t, uint64_t


cdef extern from *:
    ctypedef unsigned long long uint128_t "__uint128_t"


cdef inline uint128_t joined(uint64_t high, uint64_t low) noexcept:
    return <uint128_t> high << 64 | low


cdef inline uint32_t hashed(uint32_t word, uint32_t *factor, uint32_t growth) noexcept:
    word ^= factor[0]
    factor[0] *= growth
    word *= factor[0]
    return word ^ word >> 16


cdef class Words:
    """PCG64 (O'Neill 2014) as `SeedSequence` starts it, for a seed below 2^128."""

    cdef uint128_t state, increment
    cdef readonly object seed
    cdef readonly uint64_t n_drawn

    def __cinit__(self, seed):
        cdef uint128_t entropy = joined(seed >> 64, seed & 0xFFFFFFFFFFFFFFFF)
        cdef uint32_t[4] pool
        cdef uint32_t factor = 0x43B0D7E5u, word
        cdef int i, j
        for i in range(4):
            pool[i] = hashed(<uint32_t> (entropy >> 32 * i), &factor, 0x931E8875u)
        for i in range(4):
            for j in range(4):
                if i != j:
                    word = 0xCA01F9DDu * pool[j] - 0x4973F715u * hashed(pool[i], &factor, 0x931E8875u)
                    pool[j] = word ^ word >> 16
        cdef uint64_t[4] start = [0, 0, 0, 0]
        factor = 0x8B51F9DDu
        for i in range(8):
            start[i // 2] |= <uint64_t> hashed(pool[i % 4], &factor, 0x58F38DEDu) << 32 * (i % 2)
        self.seed, self.increment = seed, joined(start[2], start[3]) << 1 | 1
        self.state = self.increment + joined(start[0], start[1])
        self.step()

    cdef void step(self) noexcept:
        self.state = self.state * joined(0x2360ED051FC65DA4u, 0x4385DF649FCCF645u) + self.increment

    def random_raw(self):
        self.step()
        self.n_drawn += 1
        cdef uint64_t folded = <uint64_t> (self.state >> 64) ^ <uint64_t> self.state
        cdef int turn = <int> (self.state >> 122)
        return folded >> turn | folded << (-turn & 63)
