/* Gibbs sweeps of a multivariate normal in a box, one chain per lane. */
#pragma once

#include "chains/api.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/threads.h"

enum { MAX_ATTEMPTS = 200 }; /* each succeeds about half the time or more */

/* Redraws the `open` lanes of x from the normal cut to [low, high], by rejection (Robert 1995).
 * With the near bound at `a` deviations from the centre, the envelope is flat over a narrow
 * interval, exponential over a tail, and otherwise the normal itself. The first two measure from
 * the near bound, which keeps their digits far out in a tail. */
static vdouble draw_truncated(Random random, uint32_t open, vdouble x, vdouble centre,
                              double deviation, double low, double high)
{
    vlong flipped = high - centre < centre - low;
    vdouble near = vselect(flipped, vsplat(high), vsplat(low));
    vdouble unit = vselect(flipped, vsplat(-deviation), vsplat(deviation));
    vdouble a = (near - centre) / unit, length = vsplat((high - low) / deviation);
    vdouble peak = vmax(a, vsplat(0.0)), rate = (peak + vsqrt(peak * peak + 4)) / 2;
    vlong tail = a > 0, flat = length * rate < vselect(tail, vsplat(1.5), vsplat(2.5));

    for (int attempt = 0; open && attempt < MAX_ATTEMPTS; attempt++) {
        vdouble normals[2], u = random_uniform_double(&random);
        random_normals_double(&random, normals);
        vdouble exponential = -log_double(u);
        vdouble beyond = vselect(flat, u * length, exponential / rate);
        /* Twice the logarithm of envelope / density. */
        vdouble flat_excess = (beyond + (a - peak)) * (beyond + (a + peak));
        vdouble tail_excess = (exponential - 1) * (exponential - 1) / (rate * rate);
        vdouble excess = vselect(flat, flat_excess, vselect(tail, tail_excess, vsplat(0.0)));
        vdouble draw = vselect(flat | tail, near + unit * beyond, centre + unit * normals[0]);

        uint32_t accepted = open & vless(excess, -2 * log_double(random_uniform_double(&random)));
        accepted &= ~vless(draw, vsplat(low)) & ~vless(vsplat(high), draw);
        x = vblend(accepted, draw, x);
        open &= ~accepted;
    }
    return x;
}

/* `offsets` is x - mean. A double takes two streams, and the streams' high word is 0 for the first
 * try at all coordinates, and j + 1 for the further tries at coordinate j. */
INLINE void sweep_lanes(const Run *run, const Conditionals *normal, int64_t first, int64_t step,
                        vdouble *x, vdouble *offsets)
{
    int64_t n_dims = run->n_dims;
    uint64_t stream = 2 * (run->first_chain + first);
    Random random = open_streams(run->key, stream, step);
    vdouble normals[2] = {{0}};
    for (int64_t j = 0; j < n_dims; j++) {
        if (j % 2 == 0)
            random_normals_double(&random, normals);
        const double *weights = normal->weights + j * n_dims;
        vdouble even = {0}, odd = {0};
        for (int64_t k = 0; k + 1 < n_dims; k += 2) {
            even += weights[k] * offsets[k];
            odd += weights[k + 1] * offsets[k + 1];
        }
        if (n_dims % 2)
            even += weights[n_dims - 1] * offsets[n_dims - 1];
        vdouble centre = normal->mean[j] + (even + odd);
        vdouble draw = centre + normal->deviations[j] * normals[j % 2];
        uint32_t outside = vless(draw, vsplat(run->low[j])) | vless(vsplat(run->high[j]), draw);
        x[j] = vblend(outside, x[j], draw);
        if (outside)
            x[j] = draw_truncated(open_streams(run->key, stream + ((j + 1) << 32), step), outside,
                                  x[j], centre, normal->deviations[j], run->low[j], run->high[j]);
        offsets[j] = x[j] - normal->mean[j];
    }
}

static void sweep_chains(const Run *run, const Conditionals *normal, int64_t first, vdouble *x,
                         vdouble *offsets)
{
    int64_t n_dims = run->n_dims, n = MIN(DOUBLE_LANES, run->n_chains - first);
    for (int64_t j = 0; j < n_dims; j++) {
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            x[j][lane] = normal->points[(first + MIN(lane, n - 1)) * n_dims + j];
        offsets[j] = x[j] - normal->mean[j];
    }
    for (int64_t step = run->start; step < run->stop; step++) {
        sweep_lanes(run, normal, first, step, x, offsets);
        int64_t draw = run->draws ? draw_after(run, step) : -1;
        for (int lane = 0; draw >= 0 && lane < n; lane++)
            for (int64_t j = 0; j < n_dims; j++)
                run->draws[((first + lane) * run->n_draws + draw) * n_dims + j] = x[j][lane];
    }
    for (int lane = 0; lane < n; lane++)
        for (int64_t j = 0; j < n_dims; j++)
            normal->points[(first + lane) * n_dims + j] = x[j][lane];
}

static bool sweep_normal(const Run *run, const Conditionals *normal, int n_threads)
{
    Arena arena = {0};
    vdouble *scratch = ALLOCATE(&arena, vdouble, 2 * run->n_dims * n_threads);
    if (arena.failed)
        return false;
#pragma omp parallel for schedule(dynamic) num_threads(n_threads)
    for (int64_t first = 0; first < run->n_chains; first += DOUBLE_LANES) {
        vdouble *x = scratch + 2 * run->n_dims * omp_get_thread_num();
        sweep_chains(run, normal, first, x, x + run->n_dims);
    }
    release(&arena);
    return true;
}
