/* A barrier for loops that meet every few microseconds. OpenMP's own makes a system call at each
 * meeting, and spins for milliseconds when a thread has lost its core. This one spins for a
 * fraction of one, then offers its core to whoever is late. */
#pragma once

#include <stdatomic.h>

#include "core/threads.h"

#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define sched_yield SwitchToThread
#else
#include <sched.h>
#endif

/* Starts as zeros. */
typedef struct {
    _Alignas(64) _Atomic uint64_t n_arrivals;
} Barrier;

/* Each thread keeps its own `Team`, so that a meeting needs one atomic addition and no reset. The
 * barrier must be zero when the parallel region opens. */
typedef struct {
    Barrier *barrier;
    uint64_t size, rank, expected, patience;
} Team;

static inline Team join_team(Barrier *barrier)
{
    /* With more threads than cores, the late one is sure to be waiting for a core. */
    int size = omp_get_num_threads();
    return (Team){barrier, size, omp_get_thread_num(), 0,
                  size > 1 && size <= omp_get_num_procs() ? 10000 : 0};
}

/* As `my_share`, for a team that may be smaller than OpenMP's. */
static inline Range share_in(const Team *team, int64_t n)
{
    return near_equal_part(n, (int64_t)team->rank, (int64_t)team->size);
}

static inline void meet(Team *team)
{
    if (team->size == 1)
        return;
    _Atomic uint64_t *n_arrivals = &team->barrier->n_arrivals;
    team->expected += team->size;
    atomic_fetch_add_explicit(n_arrivals, 1, memory_order_release);
    for (uint64_t spin = 0; atomic_load_explicit(n_arrivals, memory_order_acquire) < team->expected;
         spin++) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
        if (spin > team->patience)
            sched_yield();
    }
}
