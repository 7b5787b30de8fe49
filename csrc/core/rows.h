/* The user's data as it lies in memory, dense or CSR. Kernels read it a row at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { ROWS_UINT8, ROWS_FLOAT32, ROWS_FLOAT64 };

typedef struct {
    int type;
    int64_t n_rows, n_columns;
    const void *values;
    int64_t stride;         /* dense: values from one row to the next */
    const int64_t *starts;  /* CSR: where each row starts; NULL if dense */
    const int32_t *columns; /* CSR: in range and rising within a row */
} RowView;

/* Where a row's stored values start, and how many there are. */
static inline int64_t row_start(const RowView *rows, int64_t row)
{
    return rows->starts ? rows->starts[row] : row * rows->stride;
}

static inline int64_t row_length(const RowView *rows, int64_t row)
{
    return rows->starts ? rows->starts[row + 1] - rows->starts[row] : rows->n_columns;
}

static inline const char *row_bytes(const RowView *rows, int64_t row, int64_t *n_bytes)
{
    int64_t size = rows->type == ROWS_UINT8 ? 1 : rows->type == ROWS_FLOAT32 ? 4 : 8;
    *n_bytes = row_length(rows, row) * size;
    return (const char *)rows->values + row_start(rows, row) * size;
}

/* Shuffled rows come from main memory: ask for one a little before it is read. Unless this
 * is inlined early, GCC takes it for a function without effect and drops the call. */
static inline __attribute__((always_inline)) void prefetch_row(const RowView *rows, int64_t row)
{
    int64_t n_bytes;
    const char *bytes = row_bytes(rows, row, &n_bytes);
    for (int64_t at = 0; at < n_bytes; at += 64)
        __builtin_prefetch(bytes + at, 0, 2);
    __builtin_prefetch(bytes + n_bytes - 1, 0, 2); /* a row need not start on a cache line */
}

/* Runs the statement with `values` pointing at the stored values, in their own type. */
#define WITH_VALUES(rows, ...)                                                                     \
    do {                                                                                           \
        if ((rows)->type == ROWS_UINT8) {                                                          \
            const uint8_t *restrict values = (rows)->values;                                       \
            __VA_ARGS__;                                                                           \
        } else if ((rows)->type == ROWS_FLOAT32) {                                                 \
            const float *restrict values = (rows)->values;                                         \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            const double *restrict values = (rows)->values;                                        \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

/* Runs the statement with `view` a copy of the rows whose type the compiler knows. */
#define WITH_TYPE(rows, ...)                                                                       \
    _Pragma("GCC unroll 3") for (int type = ROWS_UINT8; type <= ROWS_FLOAT64;                      \
                                 type++) if ((rows)->type == type)                                 \
    {                                                                                              \
        RowView view = *(rows);                                                                    \
        view.type = type;                                                                          \
        __VA_ARGS__;                                                                               \
    }

/* Whether a load of n values may run on past the end of any dense row before `stop`. It stays
 * within the data, and is quicker than one that is cut short. */
static inline bool may_run_on(const RowView *rows, int64_t stop, int64_t n)
{
    return stop < rows->n_rows && (rows->n_rows - stop) * rows->stride >= n;
}

#define DEFINE_READERS(real)                                                                       \
    static inline void read_values_##real(const RowView *rows, int64_t start, int64_t n,           \
                                          real *restrict out)                                      \
    {                                                                                              \
        WITH_VALUES(rows, for (int64_t i = 0; i < n; i++) out[i] = (real)values[start + i]);       \
    }                                                                                              \
    static inline void read_row_##real(const RowView *rows, int64_t row, real *restrict out)       \
    {                                                                                              \
        int64_t start = row_start(rows, row), stop = start + row_length(rows, row);                \
        if (!rows->starts) {                                                                       \
            read_values_##real(rows, start, rows->n_columns, out);                                 \
            return;                                                                                \
        }                                                                                          \
        memset(out, 0, rows->n_columns * sizeof *out);                                             \
        WITH_VALUES(rows, for (int64_t i = start; i < stop; i++) out[rows->columns[i]] =           \
                              (real)values[i]);                                                    \
    }
DEFINE_READERS(float)
DEFINE_READERS(double)

/* n stored values from `start`, as floats or doubles. */
#define read_values(rows, start, n, out)                                                           \
    _Generic(*(out), float : read_values_float, double : read_values_double)(rows, start, n, out)
/* One whole row, zeros included. */
#define read_row(rows, row, out)                                                                   \
    _Generic(*(out), float : read_row_float, double : read_row_double)(rows, row, out)
