/* Each unit's conditional is a logistic regression on the others, so a panel of units is a task. */
#define DOUBLE_PRECISION
#include "core/memory.h"
#include "core/threads.h"
#include "layer/product.h"
#include "learning/api.h"

enum { STATES = 96 }; /* at a time */

INLINE void read_spins(const int8_t *spins, int64_t n, double *restrict out)
{
#if VECTOR_BYTES == 64
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        __m128i bytes = _mm_maskz_loadu_epi8((1u << MIN(n - i, DOUBLE_LANES)) - 1, spins + i);
        vstore(out + i, (vdouble)_mm512_cvtepi64_pd(_mm512_cvtepi8_epi64(bytes)));
    }
#else
    for (int64_t i = 0; i < n; i++)
        out[i] = spins[i];
#endif
}

/* With x = -2 s f and e = exp(-|x|), a unit's loss is max(x, 0) + log(1 + e), and its slope in f is
 * -2 s logistic(x). One logarithm serves all of the row. The slopes replace the fields. */
INLINE double row_loss(const double *spins, double *fields, const double *share, int n_vectors)
{
    const vdouble zero = {0}, one = vsplat(1.0);
    vdouble loss = zero, product = one;
    EACH_VECTOR
    {
        vdouble sign = -2 * vload(VECTOR_AT(spins)), x = sign * vload(VECTOR_AT(fields));
        vdouble e = vselect(sign != 0, vexp(-vmin(vsplat(300.0), vabs(x))), zero);
        loss += vmax(zero, x), product *= 1 + e;
        if (share)
            vstore(VECTOR_AT(fields), *share * sign * vselect(x > 0, one, e) / (1 + e));
    }
    return vsum(loss + vlog(product));
}

typedef struct {
    double *weights, *biases, *fields; /* of a panel */
    Tile spins;                        /* padded with zeros */
} Room;

static void run_task(const Conditionals *job, int64_t part, int64_t panel, Room room)
{
    int64_t n = job->n_units, first = panel * PANEL, width = panel_width(n, panel);
    Tile weights = {room.weights, width}, fields = {room.fields, width}, spins = room.spins;
    for (int64_t j = 0; j < width; j += DOUBLE_LANES) {
        vstore(room.biases + j, vload_part(job->biases + first + j, n - first - j));
        for (int64_t i = 0; i < n; i++)
            vstore(tile_row(weights, i) + j,
                   vload_part(job->weights + i * n + first + j, n - first - j));
    }
    Range states = near_equal_part(job->n_states, part, job->n_parts);
    for (int64_t start = states.start; start < states.stop; start += STATES) {
        int64_t size = MIN(STATES, states.stop - start);
        for (int64_t r = 0; r < size; r++)
            read_spins(job->spins + (start + r) * n, n, tile_row(spins, r));
        Operand rows = {
            .values = spins.at, .depth = n, .row_stride = spins.stride, .depth_stride = 1};
        multiply(&rows, 0, size, weights, (Tile){room.biases, 0}, fields);
        WITH_VECTORS(width, for (int64_t r = 0; r < size; r++)
                                job->losses[panel * job->n_states + start + r] =
                                row_loss(tile_row(spins, r) + first, tile_row(fields, r),
                                         job->shares ? job->shares + start + r : NULL, n_vectors));
        if (!job->shares)
            continue;
        Tile slopes = {job->slopes + part * (n + 1) * job->stride + first, job->stride};
        Operand columns = {
            .values = spins.at, .depth = size, .row_stride = 1, .depth_stride = spins.stride};
        multiply(&columns, 0, n, fields, slopes, slopes);
        for (int64_t r = 0; r < size; r++)
            for (int64_t j = 0; j < width; j += DOUBLE_LANES)
                vstore(tile_row(slopes, n) + j,
                       vload(tile_row(slopes, n) + j) + vload(tile_row(fields, r) + j));
    }
}

static bool conditionals(const Conditionals *job, int n_threads)
{
    int64_t n = job->n_units, n_panels = count_panels(n);
    bool done = true;
#pragma omp parallel num_threads(n_threads) reduction(&& : done)
    {
        Arena arena = {0};
        Room room = {
            ALLOCATE(&arena, double, n *PANEL),
            ALLOCATE(&arena, double, PANEL),
            ALLOCATE(&arena, double, STATES *PANEL),
            {ALLOCATE(&arena, double, STATES *spread(n)), spread(n)},
        };
        done = !arena.failed;
#pragma omp for schedule(dynamic)
        for (int64_t task = 0; task < job->n_parts * n_panels; task++)
            if (done)
                run_task(job, task / n_panels, task % n_panels, room);
        release(&arena);
    }
    return done;
}

DEFINE_KERNELS(ConditionalKernels, conditional_kernels) = {PANEL, conditionals};
