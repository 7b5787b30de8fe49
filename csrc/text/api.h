/* The letters of a FASTA record. */
#pragma once

#include <stdint.h>

#include "core/dispatch.h"

enum { SPARE_LETTERS = 64 }; /* that may be written past the last */

typedef struct {
    const uint8_t *at, *end;
    const uint8_t
        *table; /* the letter for each byte, or 0; capitals and `-` stand for themselves */
    uint32_t *out;
    uint32_t every; /* gets the bits of each letter that comes from the table */
} Reader;

typedef struct {
    /* Reads whole lines, up to one that starts with `>`. */
    void (*read_letters)(Reader *reader);
} TextKernels;

DECLARE_KERNELS(TextKernels, text_kernels)
