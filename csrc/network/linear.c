/* Lone units: their fields, and Rosenblatt's rule. Each correction depends on the last, so one
 * thread makes them all. */
#define DOUBLE_PRECISION
#include "core/threads.h"
#include "layer/product.h"
#include "network/api.h"

/* Rows read at a time, while the next come from memory. */
INLINE int64_t block_of(const RowSource *inputs)
{
    return MIN(16, 1 + 2048 / (1 + inputs->longest));
}

INLINE double field(const Operand *x, int64_t r, const double *unit, int64_t stride)
{
    return dot_row(x, r, unit) + unit[stride - 1];
}

INLINE int64_t classify(const Operand *x, int64_t r, UnitRows units)
{
    double largest = field(x, r, units.values, units.stride);
    if (units.n_units == 1)
        return largest > 0;
    int64_t winner = 0;
    for (int64_t unit = 1; unit < units.n_units; unit++) {
        double other = field(x, r, units.values + unit * units.stride, units.stride);
        if (other > largest)
            largest = other, winner = unit;
    }
    return winner;
}

INLINE void nudge(const Operand *x, int64_t r, UnitRows units, int64_t unit, double rate,
                  double bias_rate)
{
    if (unit < 0 || unit >= units.n_units)
        return;
    add_row(x, r, rate, units.values + unit * units.stride);
    units.values[(unit + 1) * units.stride - 1] += bias_rate;
}

static bool correct(UnitRows units, const ExampleView *examples, const int64_t *order,
                    int64_t n_rows, double rate, double bias_rate, Pocket *pocket)
{
    const int64_t block = block_of(examples->inputs);
    Arena arena = {0};
    Operand x = new_source_operand(&arena, examples->inputs, block);
    for (int64_t first = 0; first < n_rows && !arena.failed; first += block) {
        load_rows(&x, examples->inputs, order, first, MIN(block, n_rows - first));
        for (int64_t r = 0; r < x.n_rows; r++) {
            int64_t coming = order[MIN(first + r + 2 * block, n_rows - 1)], row = order[first + r];
            if (block > 1) /* the processor finds the rest of a long row by itself */
                prefetch_row(examples->inputs->rows, coming);
            __builtin_prefetch(examples->labels + coming);
            int64_t guess = classify(&x, r, units), label = examples->labels[row];
            if (guess == label) {
                pocket->run++;
                continue;
            }
            if (pocket->run > pocket->longest_run) {
                pocket->longest_run = pocket->run;
                memcpy(pocket->values, units.values, units.n_units * units.stride * sizeof(double));
            }
            pocket->run = 0;
            pocket->n_mistakes++;
            /* With one unit, class 1 is unit 0 and class 0 has none. */
            int64_t unit_less = units.n_units == 1;
            double weight = examples->weights ? examples->weights[row] : 1;
            nudge(&x, r, units, label - unit_less, weight * rate, weight * bias_rate);
            nudge(&x, r, units, guess - unit_less, -weight * rate, -weight * bias_rate);
        }
    }
    release(&arena);
    return !arena.failed;
}

static bool find_errors(UnitRows units, const double *others, const ExampleView *examples,
                        int64_t start, int64_t stop, uint8_t *wrong, int n_threads)
{
    const int64_t block = block_of(examples->inputs);
    UnitRows other_units = {(double *)others, units.n_units, units.stride};
    bool failed = false;
    (void)n_threads;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Arena arena = {0};
        Operand x = new_source_operand(&arena, examples->inputs, block);
        Range mine = my_share(stop - start);
        failed = arena.failed;
        for (int64_t row = start + mine.start; row < start + mine.stop && !failed;) {
            load_rows(&x, examples->inputs, NULL, row, MIN(block, start + mine.stop - row));
            for (int64_t r = 0; r < x.n_rows; r++, row++)
                wrong[row] = (classify(&x, r, units) != examples->labels[row]) |
                             (classify(&x, r, other_units) != examples->labels[row]) << 1;
        }
        release(&arena);
    }
    return !failed;
}

/* The sum of `dot_row`, on a row as the user holds it. */
INLINE double dot_stored(const RowView *rows, int64_t row, const double *weights)
{
    int64_t start = row_start(rows, row), n = row_length(rows, row), i = 0;
    if (rows->starts) {
        double sum = 0;
        WITH_VALUES(rows, for (i = start; i < start + n; i++) sum +=
                          values[i] * weights[rows->columns[i]]);
        return sum;
    }
    vdouble sum = {0};
    for (; i + DOUBLE_LANES <= n; i += DOUBLE_LANES)
        sum += load_doubles(rows, start + i, DOUBLE_LANES) * vload(weights + i);
    if (i < n)
        sum += load_doubles(rows, start + i, n - i) * vload_part(weights + i, n - i);
    return vsum(sum);
}

static bool unit_fields(const RowView *rows, const double *weights, double bias, int64_t start,
                        int64_t stop, bool as_probabilities, double *out, int n_threads)
{
    enum { RUN = 8 * DOUBLE_LANES };
    double zero = 0; /* unless a field is not finite */
    (void)n_threads;
#pragma omp parallel for num_threads(n_threads) reduction(+ : zero)
    for (int64_t first = start; first < stop; first += RUN) {
        const RowView view = *rows;
        const int64_t n = MIN(RUN, stop - first);
        double fields[RUN] = {0};
        vdouble zeros = {0};
        for (int64_t i = 0; i < n; i++)
            fields[i] = dot_stored(&view, first + i, weights) + bias;
        for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
            vdouble field = vload(fields + i);
            zeros += 0 * field;
            if (!as_probabilities) {
                vstore_part(out + first + i, field, n - i);
                continue;
            }
            vdouble odds = vexp(-field), on = 1 / (1 + odds), off = odds * on;
            for (int64_t lane = 0, row = first + i; lane < MIN(DOUBLE_LANES, n - i); lane++, row++)
                out[2 * row] = off[lane], out[2 * row + 1] = on[lane];
        }
        zero += vsum(zeros);
    }
    return zero == 0;
}

DEFINE_KERNELS(LinearKernels, linear_kernels) = {correct, find_errors, unit_fields};
