/* OpenMP, or one thread where it is missing. Kernels take `n_threads` from their caller. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef _OPENMP
#include <omp.h>
enum { HAS_OPENMP = 1 };
#else
enum { HAS_OPENMP = 0 };
static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_max_threads(void) { return 1; }
static inline int omp_get_num_procs(void) { return 1; }
#endif

/* Runs the statement on each of so many threads. A team of one would cost a small job's time. */
#define ON_THREADS(n_threads, ...)                                                                 \
    do {                                                                                           \
        if ((n_threads) == 1 && omp_get_num_threads() == 1) {                                      \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            int team_size = (n_threads);                                                           \
            (void)team_size;                                                                       \
            _Pragma("omp parallel num_threads(team_size)") __VA_ARGS__;                            \
        }                                                                                          \
    } while (0)

/* The same for an expression. Returns whether it was true on all of them. */
#define RETURN_ON_THREADS(n_threads, ...)                                                          \
    atomic_bool all_true = true;                                                                   \
    ON_THREADS(n_threads, if (!(__VA_ARGS__)) all_true = false);                                   \
    return all_true

typedef struct {
    int64_t start, stop;
} Range;

/* Part `part` of `n` items cut into `n_parts` near-equal runs. */
static inline Range near_equal_part(int64_t n, int64_t part, int64_t n_parts)
{
    int64_t size = n / n_parts, extra = n % n_parts;
    int64_t start = part * size + (part < extra ? part : extra);
    return (Range){start, start + size + (part < extra)};
}

/* The calling thread's share of `n` items. */
static inline Range my_share(int64_t n)
{
    return near_equal_part(n, omp_get_thread_num(), omp_get_num_threads());
}

/* The same of the items from start to stop. */
static inline Range my_part(int64_t start, int64_t stop)
{
    Range share = my_share(stop - start);
    return (Range){start + share.start, start + share.stop};
}
