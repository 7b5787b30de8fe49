#include "core/threads.h"
#include "mixing/api.h"
#include "mixing/looks.h"
#include "mixing/ranks.h"

enum { MAX_DIRECT_LAG = 400 }; /* past this, a Fourier transform of the whole is faster */

static void copy_halves(Draws draws, int64_t dim, double *restrict values)
{
    for (int64_t half = 0, n_halves = 2 * draws.n_chains; half < n_halves; half++) {
        const double *from = half_of(draws, half, dim);
        for (int64_t draw = 0; draw < draws.n_draws / 2; draw++)
            values[draw * n_halves + half] = from[draw * draws.draw_stride];
    }
}

static double dot(const double *a, const double *b, int64_t n)
{
    vdouble sums[4] = {{0}};
    int64_t i = 0;
    for (; i + 4 * DOUBLE_LANES <= n; i += 4 * DOUBLE_LANES)
        UNROLLED for (int k = 0; k < 4; k++) sums[k] +=
            vload(a + i + k * DOUBLE_LANES) * vload(b + i + k * DOUBLE_LANES);
    for (; i < n; i += DOUBLE_LANES)
        sums[0] += vload_part(a + i, n - i) * vload_part(b + i, n - i);
    return vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* Measured from its first draw, a chain that never moves has no variance at all. */
INLINE void centre_some(double *values, int64_t n_draws, int64_t n_chains, double origin,
                        double *means, const int width)
{
    vdouble firsts = vload_part(values, width), shifts = {0};
    for (int64_t draw = 0; draw < n_draws; draw++)
        shifts += vload_part(values + draw * n_chains, width) - firsts;
    shifts /= (double)n_draws;
    vstore_part(means, firsts - origin + shifts, width);
    for (double *row = values; row < values + n_draws * n_chains; row += n_chains)
        vstore_part(row, vload_part(row, width) - firsts - shifts, width);
}

static Variances centre(double *values, int64_t n_draws, int64_t n_chains, double *means)
{
    double origin = values[0], mean = 0;
    int64_t n = n_draws * n_chains, first = 0;
    for (; first + DOUBLE_LANES <= n_chains; first += DOUBLE_LANES)
        centre_some(values + first, n_draws, n_chains, origin, means + first, DOUBLE_LANES);
    for (; first < n_chains; first += 2) /* they come in pairs */
        centre_some(values + first, n_draws, n_chains, origin, means + first, 2);
    for (int64_t chain = 0; chain < n_chains; chain++)
        mean += means[chain];
    mean /= n_chains;
    for (int64_t chain = 0; chain < n_chains; chain++)
        means[chain] -= mean;
    double squares = dot(values, values, n), between = dot(means, means, n_chains) / (n_chains - 1);
    return (Variances){squares / (n - n_chains), squares / n + between};
}

static double r_hat(Variances variances)
{
    return variances.total ? sqrt(variances.total / variances.within) : 1;
}

static void split_share(Draws draws, const double *quantiles, Halves halves, double *r_hats,
                        double *scratch)
{
    int64_t n_draws = halves.n_draws, n_chains = halves.n_chains, n = n_draws * n_chains;
    double *means = scratch + omp_get_thread_num() * scratch_words(halves, quantiles);
    Ranks ranks = new_ranks(means + n_chains, quantiles ? n : 0);
    Range dims = my_share(draws.n_dims);
    for (int64_t dim = dims.start; dim < dims.stop; dim++) {
        double *values = halves.values + dim * n, in_spread = 0;
        if (quantiles) {
            find_stays(&ranks, draws, dim);
            sort_stays(&ranks);
            if (r_hats) {
                write_scores(&ranks, fold(&ranks), quantiles, values);
                in_spread = r_hat(centre(values, n_draws, n_chains, means));
            }
            write_scores(&ranks, ranks.sorted, quantiles, values);
        } else
            copy_halves(draws, dim, values);
        halves.variances[dim] = centre(values, n_draws, n_chains, means);
        if (r_hats)
            r_hats[dim] = MAX(in_spread, r_hat(halves.variances[dim]));
    }
}

static void split(Draws draws, const double *quantiles, Halves halves, double *r_hats,
                  double *scratch, int n_threads)
{
    ON_THREADS((int)MIN(n_threads, draws.n_dims),
               split_share(draws, quantiles, halves, r_hats, scratch));
}

static double correlation(Halves halves, const double *lagged_sums, int64_t dim, int64_t lag)
{
    int64_t n = halves.n_draws * halves.n_chains, offset = lag * halves.n_chains;
    const double *values = halves.values + dim * n;
    if (!lag)
        return 1;
    double sum = lagged_sums ? lagged_sums[dim * halves.n_draws + lag]
                             : dot(values, values + offset, n - offset);
    return 1 - (halves.variances[dim].within - sum / n) / halves.variances[dim].total;
}

/* Geyer's rule: the sums of neighbouring lags are positive and falling, and the rest is noise. */
static double effective_size(Halves halves, const double *lagged_sums, int64_t dim)
{
    double size = halves.n_draws * halves.n_chains, time = -1, pair = INFINITY;
    if (!halves.variances[dim].total)
        return size;
    for (int64_t lag = 0; lagged_sums || lag < MAX_DIRECT_LAG; lag += 2) {
        double even = correlation(halves, lagged_sums, dim, lag);
        double sum =
            lag + 4 < halves.n_draws ? even + correlation(halves, lagged_sums, dim, lag + 1) : 0;
        if (!(sum > 0))
            return size / MAX(time + MAX(even, 0), 1 / log10(size));
        pair = MIN(pair, sum);
        time += 2 * pair;
    }
    return NAN;
}

static void fill_sizes(Halves halves, const double *lagged_sums, Range dims, double *sizes)
{
    for (int64_t dim = dims.start; dim < dims.stop; dim++)
        sizes[dim] = effective_size(halves, lagged_sums, dim);
}

static void effective_sizes(Halves halves, const double *lagged_sums, double *sizes, int n_threads)
{
    ON_THREADS((int)MIN(n_threads, halves.n_dims),
               fill_sizes(halves, lagged_sums, my_share(halves.n_dims), sizes));
}

DEFINE_KERNELS(MixingKernels, mixing_kernels) = {split, effective_sizes, look};
