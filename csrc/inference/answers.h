/* From the tile of the top layer to what the user asked for. */
#pragma once

#include "inference/fire.h"
#include "inference/sums.h"

static void write_targets(Block block, const real *tile, int64_t n, Answers answers)
{
    double *restrict out = (double *)answers.values + block.start * n;
    for (int64_t j = 0; j < n; j++, tile += block.width) {
        const double size = 1 / answers.scale[j], shift = answers.shift[j];
        for (int64_t r = 0; r < block.n_rows; r++)
            out[r * n + j] = tile[r] * size + shift;
    }
}

static void write_shares(Block block, const real *tile, int64_t n, double *restrict out)
{
    double factors[PANEL] = {0};
    for (int64_t j = 0; j < n; j++)
        for (int64_t r = 0; r < block.width; r++)
            factors[r] += tile[j * block.width + r];
    for (int64_t r = 0; r < block.width; r++)
        factors[r] = 1 / factors[r];
    for (int64_t r = 0; r < block.n_rows; r++)
        for (int64_t j = 0; j < n; j++)
            out[(block.start + r) * n + j] = tile[j * block.width + r] * factors[r];
}

/* Each of a lone unit's two chances keeps its digits, however small it is. */
static void write_chances(Block block, const real *fields, double *out)
{
    _Alignas(64) real odds[PANEL];
    EACH_LANE_OF (block, r)
        vstore(odds + r, vexp(-vload(fields + r)));
    out += 2 * block.start;
    for (int64_t r = 0; r < block.n_rows; r++) {
        const double chance = 1 / (1 + (double)odds[r]);
        out[2 * r] = odds[r] * chance, out[2 * r + 1] = chance;
    }
}

static void write_winners(Block block, const real *fields, int64_t n, int64_t *out)
{
    _Alignas(64) real winners[PANEL];
    EACH_LANE_OF (block, r) {
        vreal largest = vload(fields + r), winner = {0};
        if (n == 1)
            winner = vselect((vmask)(largest > 0), vsplat((real)1), winner);
        for (int64_t j = 1; j < n; j++) {
            vreal field = vload(fields + j * block.width + r);
            winner = vselect((vmask)(field > largest), vsplat((real)j), winner);
            largest = vmax(field, largest);
        }
        vstore(winners + r, winner);
    }
    for (int64_t r = 0; r < block.n_rows; r++)
        out[block.start + r] = (int32_t)winners[r];
}

static void write_errors(const InputView *inputs, Block block, const real *outputs, double *out)
{
    _Alignas(64) real columns[RUN * PANEL];
    const int64_t n = inputs->rows.n_columns;
    double errors[PANEL] = {0};
    int64_t next[PANEL];
    for (int64_t first = 0; first < n; first += RUN) {
        read_columns(inputs, block, (Range){first, MIN(first + RUN, n)}, next, columns);
        for (int64_t j = first; j < MIN(first + RUN, n); j++) {
            const real *wanted = columns + (j - first) * block.width;
            const double weight = inputs->scale ? 1 / (inputs->scale[j] * inputs->scale[j]) : 1;
            EACH_LANE_OF (block, r) {
                vreal gap = vload(outputs + j * block.width + r) - vload(wanted + r);
                add_widened(errors + r, gap * gap, weight);
            }
        }
    }
    memcpy(out + block.start, errors, block.n_rows * sizeof *out);
}

typedef struct {
    const PlainLayer *layers;
    int n_layers;
    const InputView *inputs;
    Answers answers;
    int64_t widest[2]; /* of the even and of the odd layers, which take turns with two tiles */
    Queue queue;
} Job;

/* From the sums of the top layer. Returns whether its fields are finite. */
static bool write_answers(const Job *job, Block block, real *tile)
{
    const PlainLayer *top = job->layers + job->n_layers - 1;
    const Answers answers = job->answers;
    const bool by_fields =
        answers.kind == WINNERS || (answers.kind == PROBABILITIES && top->n_units == 1);
    if (!fire(by_fields ? IDENTITY : top->activation, top, block, tile))
        return false;
    switch (answers.kind) {
    case OUTPUTS: write_rows(block, tile, top->n_units, answers.values); break;
    case TARGETS: write_targets(block, tile, top->n_units, answers); break;
    case WINNERS: write_winners(block, tile, top->n_units, answers.values); break;
    case ERRORS: write_errors(job->inputs, block, tile, answers.values); break;
    default:
        if (by_fields)
            write_chances(block, tile, answers.values);
        else
            write_shares(block, tile, top->n_units, answers.values);
    }
    return true;
}
