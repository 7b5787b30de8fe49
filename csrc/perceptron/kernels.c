/* Rosenblatt's rule. Each correction depends on the last, so one
 * thread makes them all. */
#include "core/memory.h"
#include "core/row_vectors.h"
#include "core/threads.h"
#include "perceptron/api.h"

enum { MOST_DOTS = 6 };

/* A row, as the user holds it, times each of n rows of weights that lie `stride` apart. The
 * caller `skips` from row to row, or takes them in order. */
INLINE void dot_stored(const RowView *rows, int64_t row, const double *weights, int64_t stride,
                       const bool skips, const int n, double *dots)
{
#define EACH_DOT UNROLLED for (int k = 0; k < n; k++)
    int64_t start = row_start(rows, row), length = row_length(rows, row), i = 0;
    if (rows->starts) {
        double even[MOST_DOTS] = {0}, odd[MOST_DOTS] = {0};
#define TERM(i) (values[i] * weights[k * stride + rows->columns[i]])
        WITH_VALUES(rows, {
            for (i = start; i + 1 < start + length; i += 2)
                EACH_DOT even[k] += TERM(i), odd[k] += TERM(i + 1);
            if (length % 2)
                EACH_DOT even[k] += TERM(i);
        });
#undef TERM
        EACH_DOT dots[k] = even[k] + odd[k];
        return;
    }
    vdouble sums[2][MOST_DOTS] = {{{0}}}; /* two chains wait half as long as one */
#define ADD_VECTOR(chain, n_values)                                                                \
    do {                                                                                           \
        vdouble x = skips && length < 512 ? pick_doubles(rows, start + i, n_values)                \
                                          : load_doubles(rows, start + i, n_values);               \
        EACH_DOT sums[chain][k] += x * vload(weights + k * stride + i);                            \
        i += DOUBLE_LANES;                                                                         \
    } while (0)
    while (i + 2 * DOUBLE_LANES <= length)
        UNROLLED for (int chain = 0; chain < 2; chain++) ADD_VECTOR(chain, DOUBLE_LANES);
    UNROLLED for (int chain = 0; chain < 2; chain++) if (i < length) ADD_VECTOR(chain, length - i);
    EACH_DOT dots[k] = vsum(sums[0][k] + sums[1][k]);
#undef ADD_VECTOR
#undef EACH_DOT
}

INLINE double *bias_of(UnitRows units, int64_t unit)
{
    return units.values + (unit + 1) * units.stride - 1;
}

INLINE void find_fields(const RowView *rows, int64_t row, const bool skips, UnitRows units,
                        double *fields)
{
    int64_t unit = 0;
    UNROLLED for (int n = MOST_DOTS; n > 0; n--) for (; unit + n <= units.n_units; unit += n)
    {
        double dots[MOST_DOTS];
        dot_stored(rows, row, units.values + unit * units.stride, units.stride, skips, n, dots);
        UNROLLED for (int k = 0; k < n; k++) fields[unit + k] = dots[k] + *bias_of(units, unit + k);
    }
}

INLINE int64_t choose(const double *fields, int64_t n_units)
{
    if (n_units == 1)
        return *fields > 0;
    int64_t winner = 0;
    double largest = *fields;
    for (int64_t unit = 1; unit < n_units; unit++) {
        winner = fields[unit] > largest ? unit : winner;
        largest = MAX(largest, fields[unit]);
    }
    return winner;
}

/* The rule acts on z = (x - shift) * scale, and the weights on x itself: they gain rate * z *
 * scale, and the bias makes up for what that does to the shift. `room` holds a row. */
INLINE void nudge(const RowSource *inputs, int64_t row, UnitRows units, int64_t unit, double rate,
                  double bias_rate, double *room)
{
    if (unit < 0 || unit >= units.n_units)
        return;
    const double *shift = inputs->shift, *scale = inputs->scale;
    double *weights = units.values + unit * units.stride;
    RowView view = *inputs->rows;
    int64_t start = row_start(&view, row), n = inputs->n_columns;
    *bias_of(units, unit) += bias_rate;
    if (view.starts && !shift) {
        WITH_VALUES(
            &view, for (int64_t k = start; k < view.starts[row + 1]; k++) {
                int32_t i = view.columns[k];
                weights[i] += rate * values[k] * (scale ? scale[i] * scale[i] : 1);
            });
        return;
    }
    if (view.starts) {
        read_row(&view, row, room);
        view = (RowView){ROWS_FLOAT64, .values = room}, start = 0;
    }
    vdouble offsets = {0};
    for (int64_t i = 0; i < n && !scale; i += DOUBLE_LANES)
        vstore(weights + i, vload(weights + i) + rate * pick_doubles(&view, start + i, n - i));
    for (int64_t i = 0; i < n && scale; i += DOUBLE_LANES) {
        vdouble centre = shift ? vload_part(shift + i, n - i) : (vdouble){0};
        vdouble factor = vload_part(scale + i, n - i);
        vdouble gain = (pick_doubles(&view, start + i, n - i) - centre) * factor * rate * factor;
        vstore(weights + i, vload(weights + i) + gain);
        offsets += gain * centre;
    }
    *bias_of(units, unit) -= vsum(offsets);
}

/* Runs the statement with `rows` a copy of the inputs. For two classes of real rows, which take a
 * few cycles each, the compiler also knows their type and the number of units; of bytes, their
 * type. */
#define WITH_ROWS(examples, units, ...)                                                            \
    do {                                                                                           \
        const RowView rows = *(examples)->inputs->rows;                                            \
        if (units.n_units == 1 && rows.type == ROWS_FLOAT64 && !rows.starts) {                     \
            __VA_ARGS__;                                                                           \
        } else if (units.n_units == 1 && rows.type == ROWS_FLOAT32 && !rows.starts) {              \
            __VA_ARGS__;                                                                           \
        } else if (units.n_units == 1 && rows.type == ROWS_FLOAT64) {                              \
            __VA_ARGS__;                                                                           \
        } else if (rows.type == ROWS_UINT8 && !rows.starts) {                                      \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

INLINE bool correct_rows(const RowView rows, UnitRows units, const ExampleView *examples,
                         const int64_t *order, int64_t n_rows, double rate, double bias_rate,
                         Pocket *pocket)
{
    const int64_t size = units.n_units * units.stride;
    const int64_t ahead = MIN(48, 2048 / (1 + examples->inputs->longest));
    Arena arena = {0};
    double *fields = ALLOCATE(&arena, double, units.n_units);
    double *room = ALLOCATE(&arena, double, rows.starts ? rows.n_columns : 0);
    for (int64_t at = 0; at < n_rows && !arena.failed; at++) {
        int64_t row = order[at], coming = order[MIN(at + ahead, n_rows - 1)];
        if (ahead) /* the processor finds the rest of a long row by itself */
            prefetch_row(&rows, coming);
        if (rows.starts) {
            __builtin_prefetch(rows.columns + rows.starts[coming]);
            __builtin_prefetch(rows.columns + rows.starts[coming + 1]);
        }
        __builtin_prefetch(examples->labels + coming);
        find_fields(&rows, row, true, units, fields);
        int64_t guess = choose(fields, units.n_units), label = examples->labels[row];
        if (guess == label) {
            pocket->run++;
            continue;
        }
        if (pocket->run > pocket->longest_run) {
            pocket->longest_run = pocket->run;
            memcpy(units.values + size, units.values, size * sizeof(double));
        }
        pocket->run = 0;
        double weight = examples->weights ? examples->weights[row] : 1;
        if (units.n_units == 1) {
            weight *= label - guess;
            label = 0;
        } else {
            nudge(examples->inputs, row, units, guess, -weight * rate, -weight * bias_rate, room);
        }
        nudge(examples->inputs, row, units, label, weight * rate, weight * bias_rate, room);
    }
    release(&arena);
    return !arena.failed;
}

static bool correct(UnitRows units, const ExampleView *examples, const int64_t *order,
                    int64_t n_rows, double rate, double bias_rate, Pocket *pocket)
{
    WITH_ROWS(examples, units,
              return correct_rows(rows, units, examples, order, n_rows, rate, bias_rate, pocket));
}

INLINE void judge_rows(const RowView rows, UnitRows units, const int32_t *labels, Range range,
                       const bool with_pocket, double *restrict fields, uint8_t *restrict wrong)
{
    const int64_t n = units.n_units;
    for (int64_t row = range.start; row < range.stop; row++) {
        find_fields(&rows, row, false, (UnitRows){units.values, n << with_pocket, units.stride},
                    fields);
        wrong[row] = (choose(fields, n) != labels[row]) +
                     2 * (with_pocket && choose(fields + n, n) != labels[row]);
    }
}

static bool judge_part(UnitRows units, const ExampleView *examples, Range part, bool with_pocket,
                       uint8_t *wrong)
{
    Arena arena = {0};
    double *fields = ALLOCATE(&arena, double, 2 * units.n_units);
    const int32_t *labels = examples->labels;
    if (fields && with_pocket)
        WITH_ROWS(examples, units, judge_rows(rows, units, labels, part, true, fields, wrong));
    else if (fields)
        WITH_ROWS(examples, units, judge_rows(rows, units, labels, part, false, fields, wrong));
    release(&arena);
    return !arena.failed;
}

static bool find_errors(UnitRows units, const ExampleView *examples, int64_t start, int64_t stop,
                        bool with_pocket, uint8_t *wrong, int n_threads)
{
    RETURN_ON_THREADS(n_threads,
                      judge_part(units, examples, my_part(start, stop), with_pocket, wrong));
}

static double share(const ExampleView *examples, const uint8_t *wrong, int bit)
{
    const int64_t n_rows = examples->inputs->n_rows;
    if (!examples->weights) {
        int64_t count = 0;
        for (int64_t row = 0; row < n_rows; row++)
            count += wrong[row] >> bit & 1;
        return (double)count / n_rows;
    }
    double part = 0, whole = 0;
    for (int64_t row = 0; row < n_rows; row++) {
        part += examples->weights[row] * (wrong[row] >> bit & 1);
        whole += examples->weights[row];
    }
    return part / whole;
}

DEFINE_KERNELS(PerceptronKernels, perceptron_kernels) = {correct, find_errors, share};
