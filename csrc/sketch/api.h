/* A self-organising map's codebook as the kernels hold it: centred, scaled and in fewer digits. */
#pragma once

#include <stdbool.h>

#include "core/dispatch.h"
#include "core/memory.h"
#include "core/rows.h"

enum { EUCLIDEAN, COSINE, MANHATTAN };
enum { PANEL = 16 }; /* floats in the widest vector, and units in a panel */
enum { RUN = 256 };  /* features of wide rows or units that are held at a time */

/* How a row x scores against a unit w: |w|^2 - 2 x.w, or a sum over the gaps x - w. Sums of
 * what is observed pass over missing values. */
enum { BY_PRODUCT, BY_SQUARES, BY_OBSERVED_SQUARES, BY_GAPS, BY_OBSERVED_GAPS };

/* How the points lie. Units are padded to whole panels. */
enum {
    IN_ROWS,   /* units x features */
    IN_PANELS, /* panels x depth x PANEL */
    IN_WORDS,  /* runs x units x words of two 16-bit integers: see sketch/words.h */
};

typedef struct {
    int metric;
    int64_t n_units, n_features;
    const double *units;
} Codebook;

/* Kernels see a row as (x - centre) * scale, whatever its offset and size. */
typedef struct {
    bool normalize; /* x is first brought to length 1 */
    double *centre;
    double scale;
} Frame;

/* A codebook in a frame, as floats or doubles. */
typedef struct {
    Frame frame;
    int method, layout;
    bool sparse;   /* the centre is 0, and only the stored values of CSR rows are read */
    int64_t depth; /* the features, padded to a multiple of 4 unless sparse */
    void *points;  /* the units or, by product, -2 times them */
    float *steps;  /* in words, runs x units: what 1 stands for */
    void *lengths; /* |w|^2 */
    /* If sparse, the points have only the features that the rows use. */
    int32_t *features, *places; /* `depth` of them, rising; and where each feature is among those */
    double *squares;            /* |w|^2 outside the frame */
    double longest;             /* not squared; infinite if a length is not a number */
} Sketch;

typedef struct {
    /* Sets a centre amid the units, and returns a guess of their largest gap from it. */
    double (*place_centre)(const Codebook *codebook, const Frame *frame, bool at_zero);
    /* Lists the features of a sparse sketch, and sets its depth. */
    void (*list_features)(const RowView *rows, int64_t n_units, Sketch *sketch);
    /* Fills in the points and their lengths, for the frame that the sketch has. */
    void (*fill_sketch)(const Codebook *codebook, Sketch *sketch, int n_threads);
    /* The units that panels stand for. */
    void (*read_sketch)(const Sketch *sketch, int64_t n_units, int64_t n_features, double *units,
                        int n_threads);
    /* Dense rows in a frame. Each has room for whole panels. Returns false if out of memory. */
    bool (*frame_rows)(const RowView *rows, Frame frame, void *out, int n_threads);
} SketchKernels;

DECLARE_KERNELS(SketchKernels, sketch_kernels_float)
DECLARE_KERNELS(SketchKernels, sketch_kernels_double)
