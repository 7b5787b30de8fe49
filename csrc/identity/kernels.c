/* Each bit of a vector stands for one target sequence. A table says which targets lack a given
 * symbol at a given site, so one load compares a site of the query with them all. Mismatches are
 * added up in vertical counters: vector k holds bit k of every target's count.
 *
 * The table of a run of sites stays in the nearest cache while a block of queries goes by. A query
 * drops out once it is too far from all targets. Each pair is met once, and counts for both. */
#include "core/memory.h"
#include "identity/encode.h"
#include "spins/bytes.h"

enum { N_TARGETS = 8 * VECTOR_BYTES, RUN_BITS = 5, COUNT_BITS = 11 };

typedef struct {
    vbyte (*table)[RUN]; /* for each symbol */
    vbyte *near;         /* the targets that each query is still near to */
    vbyte *counters;     /* n_bits for each query */
    int32_t *queries;
    int64_t *counts;
    int n_bits;
} Room;

/* Bit t of byte b is for target t VECTOR_BYTES + b. */
static void fill_table(const uint8_t *codes, int64_t n_targets, int64_t n_symbols, Room room)
{
    vbyte by_site[RUN][8];
    if (n_targets < N_TARGETS)
        memset(by_site, 0, sizeof by_site);
    transpose_bytes(codes, n_targets, RUN, RUN, (uint8_t *)by_site, N_TARGETS);
    for (int site = 0; site < RUN; site++) {
        vbyte symbols = {0};
        for (int64_t symbol = 0; symbol < n_symbols; symbol++, symbols += 1) {
            vbyte have = {0};
            UNROLLED for (int t = 7; t >= 0; t--) have +=
                have - (vbyte)(by_site[site][t] == symbols);
            room.table[symbol][site] = ~have;
        }
    }
}

/* A full adder: adds a and b to `digit`, and returns the carry. */
INLINE vbyte add_two(vbyte *digit, vbyte a, vbyte b)
{
    vbyte odd = a ^ b, carry = (a & b) | (odd & *digit);
    *digit ^= odd;
    return carry;
}

/* Adds 2^n_levels vectors to a counter of n_bits, and returns its overflow. With a `query` they are
 * its entries of a table. A carry goes on as soon as it has a fellow, so that few wait. */
INLINE vbyte add_all(const vbyte *counter, int n_bits, int n_levels, const vbyte *inputs,
                     const uint8_t *query, vbyte *out)
{
    vbyte low[RUN_BITS], waiting[RUN_BITS], carry = {0};
    UNROLLED for (int k = 0; k < n_levels; k++) low[k] = counter[k], waiting[k] = carry;
    const int n_inputs = 1 << n_levels;
    UNROLLED for (int i = 0; i < n_inputs; i++)
    {
        carry = (inputs + (query ? (size_t)query[i] * RUN : 0))[i];
        int k = 0;
        UNROLLED for (; k < __builtin_ctz(~i); k++) carry = add_two(low + k, waiting[k], carry);
        if (k < n_levels)
            waiting[k] = carry;
    }
    UNROLLED for (int k = 0; k < n_levels; k++) if (out) out[k] = low[k];
    for (int k = n_levels; k < n_bits; k++) {
        vbyte digit = counter[k];
        if (out)
            out[k] = digit ^ carry;
        carry &= digit;
    }
    return carry;
}

/* Takes the queries through a run of sites, and keeps those that are still near to a target. In
 * the first run all have the counter `start`, and after the last they need none. */
INLINE int64_t pass_run(const uint8_t *codes, int64_t n_queries, const vbyte *start, bool is_last,
                        int n_levels, Room room)
{
    int64_t n_kept = 0;
    for (int64_t q = 0; q < n_queries; q++) {
        int64_t query = room.queries[q];
        vbyte *counter = is_last && start ? NULL : room.counters + query * room.n_bits;
        room.near[query] &= ~add_all(start ? start : counter, room.n_bits, n_levels, room.table[0],
                                     codes + query * RUN, is_last ? NULL : counter);
    }
    for (int64_t q = 0; q < n_queries; q++) {
        room.queries[n_kept] = room.queries[q];
        n_kept += !is_empty(room.near[room.queries[q]]);
    }
    return n_kept;
}

INLINE int count_bits(const vbyte *bits)
{
    int count = 0;
    UNROLLED for (int at = 0; at < VECTOR_BYTES; at += 8) count +=
        __builtin_popcountll(load_word((const char *)bits + at, 8));
    return count;
}

/* Each target is near to as many queries as have its bit. */
static void count_for_targets(vbyte *near, int64_t n_queries, int64_t n_targets, int64_t *counts)
{
    vbyte counter[COUNT_BITS] = {{0}};
    memset(near + n_queries, 0, 16 * sizeof *near);
    for (int64_t q = 0; q < n_queries; q += 16)
        add_all(counter, COUNT_BITS, 4, near + q, NULL, counter);
    for (int64_t first = 0, t = 0; first < n_targets && n_queries; first += VECTOR_BYTES, t++) {
        vbyte bytes[2] = {{0}};
        UNROLLED for (int k = COUNT_BITS - 1; k >= 0; k--) bytes[k / 8] +=
            bytes[k / 8] + (counter[k] >> (uint8_t)t & 1);
        for (int64_t b = 0; b < MIN(VECTOR_BYTES, n_targets - first); b++)
            counts[first + b] += bytes[0][b] + 256 * bytes[1][b];
    }
}

static void compare(const Alignment *alignment, int64_t n_allowed, Range queries, Range targets,
                    Room room)
{
    int64_t n_queries = queries.stop - queries.start, n_targets = targets.stop - targets.start;
    vbyte start[64], all = {0}; /* the counters overflow at the first mismatch too many */
    for (int k = 0; k < room.n_bits; k++)
        start[k] = all - (uint8_t)(~n_allowed >> k & 1);
    for (int b = 0; b < VECTOR_BYTES; b++)
        all[b] = (uint8_t)((1 << CEIL_DIV(n_targets - b, VECTOR_BYTES)) - 1);
    for (int32_t q = 0; q < n_queries; q++)
        room.queries[q] = q, room.near[q] = all;
    for (int64_t site = 0; site < alignment->n_sites && n_queries; site += RUN) {
        const uint8_t *codes = alignment->codes + site * alignment->n_sequences;
        int64_t n_left = alignment->n_sites - site;
        fill_table(codes + targets.start * RUN, n_targets, alignment->n_symbols, room);
        codes += queries.start * RUN;
        const vbyte *first = site ? NULL : start;
        n_queries = n_left <= RUN / 2 ? pass_run(codes, n_queries, first, true, RUN_BITS - 1, room)
                    : n_left <= RUN   ? pass_run(codes, n_queries, first, true, RUN_BITS, room)
                                      : pass_run(codes, n_queries, first, false, RUN_BITS, room);
    }
    int64_t n_own = 0; /* queries that are targets too, and so meet each other twice */
    for (int64_t q = 0; q < n_queries; q++) {
        int64_t query = queries.start + room.queries[q];
        room.counts[query] += count_bits(room.near + room.queries[q]);
        room.near[q] = room.near[room.queries[q]];
        n_own += query < targets.stop;
    }
    count_for_targets(room.near + n_own, n_queries - n_own, n_targets, room.counts + targets.start);
}

/* The last queries have the most to do. They go first, so that no slice of tasks runs over. */
static bool run_tasks(const Alignment *alignment, const Comparison *job, _Atomic int64_t *next)
{
    int64_t n = alignment->n_sequences, n_blocks = CEIL_DIV(n, N_TARGETS), size = job->n_queries;
    int n_bits = 64 - __builtin_clzll(job->n_allowed | 1 << (alignment->n_sites > RUN / 2 ? 4 : 3));
    Arena arena = {0};
    Room room = {
        (vbyte(*)[RUN])ALLOCATE(&arena, vbyte, alignment->n_symbols * RUN),
        ALLOCATE(&arena, vbyte, size + 16),
        ALLOCATE(&arena, vbyte, alignment->n_sites > RUN ? size * n_bits : 1),
        ALLOCATE(&arena, int32_t, size),
        ALLOCATE(&arena, int64_t, n),
        n_bits,
    };
    for (int64_t task; !arena.failed && (task = (*next)++) < job->last_task;) {
        int64_t first = task % n_blocks * N_TARGETS, last = n - task / n_blocks * size;
        if (first < last)
            compare(alignment, job->n_allowed, (Range){MAX(first, last - size), last},
                    (Range){first, MIN(first + N_TARGETS, n)}, room);
    }
    for (int64_t i = 0; i < n && !arena.failed; i++)
        if (room.counts[i])
            __atomic_fetch_add(job->counts + i, room.counts[i], __ATOMIC_RELAXED);
    release(&arena);
    return !arena.failed;
}

static bool count_neighbours(const Alignment *alignment, const Comparison *job, int n_threads)
{
    _Atomic int64_t next = job->first_task;
    RETURN_ON_THREADS(n_threads, run_tasks(alignment, job, &next));
}

DEFINE_KERNELS(IdentityKernels, identity_kernels) = {N_TARGETS, encode, count_neighbours};
