#include "spins/cached.h"
#include "spins/couplings.h"
#include "spins/energy.h"
#include "spins/lanes.h"

/* The calling thread's share of the teams of `size` chains. False if memory ran out. */
static bool run_teams(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                      int64_t size)
{
    bool in_lanes = graph->form >= FORM_DENSE_LANES;
    Arena arena = {0};
    Team lanes = in_lanes ? new_team(&arena, graph, chains) : (Team){0};
    Room room = new_room(&arena, graph, chains, sweeps);
    Range teams = my_share(CEIL_DIV(chains->n_chains, size));
    for (int64_t team = teams.start; team < teams.stop && !arena.failed; team++) {
        Range members = {team * size, MIN((team + 1) * size, chains->n_chains)};
        if (in_lanes)
            run_lanes(graph, chains, sweeps, members, lanes);
        else
            run_cached(graph, chains, sweeps, members, room);
    }
    release(&arena);
    return !arena.failed;
}

static bool sweep(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                  int n_threads)
{
    /* A chain's path does not depend on its team, so the teams may follow the thread count. */
    int64_t share = CEIL_DIV(chains->n_chains, n_threads);
    int64_t size = graph->form >= FORM_DENSE_LANES
                       ? MIN(ROUND_UP(share, NARROWEST), team_width(graph, graph->form))
                       : CEIL_DIV(share, CEIL_DIV(share, MAX_WALKERS));
    _Atomic bool done = true;
    ON_THREADS((int)MIN(n_threads, CEIL_DIV(chains->n_chains, size)),
               if (!run_teams(graph, chains, sweeps, size)) done = false);
    return done;
}

static void clamp(int8_t *restrict spins, int8_t *restrict held, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        int8_t mark = held[i] ? -1 : 0;
        spins[i] = held[i] | (spins[i] & ~mark), held[i] = mark;
    }
}

/* A stream for each chain, whose word gives 32 of its units their coins. */
static void toss(const ChainView *chains, int64_t n_units, int64_t stride, uint64_t key)
{
    for (int64_t first = 0; first < chains->n_chains; first += LANES) {
        Random random = open_streams(key, chains->first + first, 0);
        for (int64_t start = 0; start < n_units; start += 32) {
            vuint words = random_words(&random);
            for (int lane = 0; lane < MIN(LANES, chains->n_chains - first); lane++) {
                int8_t *spins = chains->spins + (first + lane) * stride + start;
                for (int64_t i = 0, n = MIN(32, n_units - start); i < n; i += 8) {
                    const uint64_t ones = 0x0101010101010101; /* the bit that only 0 lacks */
                    uint64_t old = load_word(spins + i, n - i);
                    uint64_t coins = SET_MARKS[words[lane] >> i & 255] | ones;
                    uint64_t new = old | (coins & (~old & ones) * 255);
                    if (n - i >= 8)
                        memcpy(spins + i, &new, 8);
                    else
                        copy_short(spins + i, &new, n - i, 1, 8);
                }
            }
        }
    }
}

/* Neighbouring rungs trade temperatures with probability exp((1/Ta - 1/Tb) (Ea - Eb)). Even and odd
 * pairs take turns, which carries a chain along the ladder faster than pairs drawn at random. */
static void exchange(const ChainView *chains, int64_t *holders, int64_t n_rungs, double temperature,
                     uint64_t key, int64_t round)
{
    double *heats = chains->heats;
    for (int64_t foot = 0; foot < chains->n_chains; foot += n_rungs) {
        Random random = open_streams(key, (chains->first + foot) << 32, ~round);
        vfloat log_u = {0};
        for (int64_t pair = 0, rung = round % 2; rung + 1 < n_rungs; pair++, rung += 2) {
            if (pair % LANES == 0)
                log_u = vlog(random_uniform(&random));
            int64_t *holder = holders + foot + rung, a = holder[0], b = holder[1];
            double heat = heats[a], gap = (chains->energies[a] - chains->energies[b]) / temperature;
            if (log_u[pair % LANES] < (1 / heat - 1 / heats[b]) * gap) {
                heats[a] = heats[b], heats[b] = heat;
                holder[0] = b, holder[1] = a;
            }
        }
    }
}

DEFINE_KERNELS(SpinKernels, spin_kernels) = {
    .subset_floats = SUBSET_FLOATS,
    .survey = survey,
    .fill_dense = fill_dense,
    .fill_sparse = fill_sparse,
    .fill_patterns = fill_patterns,
    .clamp = clamp,
    .toss = toss,
    .sweep = sweep,
    .exchange = exchange,
    .energies = energies,
    .overlaps = overlaps,
};
