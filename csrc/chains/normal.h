/* Gibbs sweeps of a multivariate normal in a box, one chain per lane. */
#pragma once

#include "chains/steps.h"
#include "core/memory.h"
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

/* Up to DOUBLE_LANES chains. If they leave lanes free, a vector of noise serves several steps. */
typedef struct {
    int64_t first, n;
    int64_t n_tries; /* plain normal draws at each coordinate: 2 in a box, since a third is dear */
    vdouble *x, *offsets; /* x - mean */
    vdouble *noise;
} Lanes;

enum { BATCH_NOISE = 16 }; /* vectors drawn at once, or one step's: their latencies overlap */

INLINE int64_t noise_length(int64_t n_dims, int64_t n_tries)
{
    return ROUND_UP(n_dims * n_tries, 2);
}

/* A double takes two streams. Their high word is 0 here, and j + 1 for `draw_truncated` at j. */
static void draw_noise(const Run *run, Lanes lanes, int64_t step, int64_t n_vectors)
{
    const int64_t length = noise_length(run->n_dims, lanes.n_tries);
    vuint streams, ahead;
    for (int word = 0, chain = 0, later = 0; word < LANES; word += 2) {
        streams[word] = 2 * (run->first_chain + lanes.first + chain);
        streams[word + 1] = streams[word] + 1;
        ahead[word] = ahead[word + 1] = later;
        if (++chain == lanes.n)
            chain = 0, later++;
    }
    Random randoms[BATCH_NOISE / 2];
    for (int64_t v = 0; v < n_vectors; v++, step += DOUBLE_LANES / lanes.n)
        randoms[v] = open_lanes(run->key, streams, step, ahead);
    for (int64_t v = 0; v < n_vectors; v++) {
        Random random = randoms[v];
        for (int64_t k = 0; k < length; k += 2)
            random_normals_double(&random, lanes.noise + v * length + k);
    }
}

INLINE vdouble weighted_sum(const double *weights, const vdouble *x, int64_t n)
{
    vdouble sums[4] = {{0}};
    int64_t k = 0;
    for (; k + 4 <= n; k += 4)
        UNROLLED for (int i = 0; i < 4; i++) sums[i] += weights[k + i] * x[k + i];
    UNROLLED for (int i = 0; i < 3; i++) if (k + i < n) sums[i] += weights[k + i] * x[k + i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

INLINE void sweep_lanes(const Run *run, const Conditionals *normal, Lanes lanes, int64_t step,
                        const double *noise)
{
    for (int64_t j = 0, n_dims = run->n_dims; j < n_dims;
         j++, noise += lanes.n_tries * DOUBLE_LANES) {
        double deviation = normal->deviations[j], low = run->low[j], high = run->high[j];
        vdouble centre =
            normal->mean[j] + weighted_sum(normal->weights + j * n_dims, lanes.offsets, n_dims);
        vdouble draw = centre + deviation * vload(noise);
        if (lanes.n_tries == 2)
            draw = vselect((draw < low) | (high < draw),
                           centre + deviation * vload(noise + DOUBLE_LANES), draw);
        uint32_t outside = vless(draw, vsplat(low)) | vless(vsplat(high), draw);
        if ((outside &= (1u << lanes.n) - 1)) {
            uint64_t stream = 2 * (run->first_chain + lanes.first) + ((j + 1) << 32);
            draw = draw_truncated(open_streams(run->key, stream, step), outside,
                                  vblend(outside, lanes.x[j], draw), centre, deviation, low, high);
        }
        lanes.x[j] = draw;
        lanes.offsets[j] = draw - normal->mean[j];
    }
}

INLINE void store_lanes(Lanes lanes, int64_t n_dims, double *to, int64_t stride)
{
    for (int64_t j = 0; j < n_dims; j++)
        for (int64_t lane = 0; lane < lanes.n; lane++)
            to[lane * stride + j] = lanes.x[j][lane];
}

static void sweep_chains(const Run *run, const Conditionals *normal, Lanes lanes)
{
    const int64_t n_dims = run->n_dims, length = noise_length(n_dims, lanes.n_tries);
    const int64_t per_vector = DOUBLE_LANES / lanes.n, n_vectors = MAX(1, BATCH_NOISE / length);
    double *points = normal->points + lanes.first * n_dims;
    for (int64_t j = 0; j < n_dims; j++) {
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            lanes.x[j][lane] = points[MIN(lane, lanes.n - 1) * n_dims + j];
        lanes.offsets[j] = lanes.x[j] - normal->mean[j];
    }
    Recording next = start_recording(run);
    for (int64_t step = run->start; step < run->stop;) {
        draw_noise(run, lanes, step, n_vectors);
        for (int64_t v = 0; v < n_vectors; v++)
            for (int64_t later = 0; later < per_vector && step < run->stop; later++, step++) {
                sweep_lanes(run, normal, lanes, step,
                            (double *)(lanes.noise + v * length) + later * lanes.n);
                int64_t draw = count_step(&next, run);
                if (run->draws && draw >= 0)
                    store_lanes(lanes, n_dims,
                                run->draws + (lanes.first * run->n_draws + draw) * n_dims,
                                run->n_draws * n_dims);
            }
    }
    store_lanes(lanes, n_dims, points, n_dims);
}

static bool sweep_normal(const Run *run, const Conditionals *normal, int n_threads)
{
    int64_t n_dims = run->n_dims, n_tries = normal->is_bounded ? 2 : 1;
    /* Noise is read up to a vector past its end, and threads stay a cache line apart. */
    int64_t stride = 2 * n_dims + MAX(BATCH_NOISE, noise_length(n_dims, n_tries)) + 8;
    Arena arena = {0};
    vdouble *scratch = ALLOCATE(&arena, vdouble, stride * n_threads);
    if (arena.failed)
        return false;
#pragma omp parallel for schedule(dynamic) num_threads(n_threads)
    for (int64_t first = 0; first < run->n_chains; first += DOUBLE_LANES) {
        vdouble *x = scratch + stride * omp_get_thread_num();
        int64_t n = MIN(DOUBLE_LANES, run->n_chains - first);
        sweep_chains(run, normal, (Lanes){first, n, n_tries, x, x + n_dims, x + 2 * n_dims});
    }
    release(&arena);
    return true;
}
