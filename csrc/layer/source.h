/* Where the rows that enter a layer come from. */
#pragma once

#include <stdbool.h>

#include "core/rows.h"

/* 0/1 states, one bit each, lowest bit first. `stride` is a multiple of 8 bytes, and the bits past
 * the last unit are 0. */
typedef struct {
    uint8_t *at;
    int64_t stride;
} Bits;

typedef struct {
    int64_t n_rows, n_columns;
    Bits bits;                   /* if bits.at is NULL, the rest describes the user's rows */
    const RowView *rows;         /* read as (x - shift) * scale, column by column */
    const double *shift, *scale; /* both NULL, or shift alone, where they would change nothing */
    double density;              /* the share of values that are not 0, as read; 0 if unknown */
    int64_t longest;             /* at least the most of those in one row */
    bool binary;                 /* all values are 0 or 1, and none is scaled */
    bool one_hot; /* the rows hold codes: q in column i reads as a 1 in column q * n_sites + i */
} RowSource;

/* Whether a product is quickest by tables (see tables.h): the rows are many, and often lit. */
static inline bool suits_tables(const RowSource *source)
{
    return source->binary && source->density > 0.2 && source->n_rows >= 48;
}
