/* The chains of chains.h for a binary machine whose layers fill few vectors. Here a chain lies in
 * each lane, with the states of a layer as the bits of a word. */
#pragma once

#include "rbm/draws.h"

enum { NARROW = 32, GROUP_VECTORS = ROW_GROUP / LANES };

static bool is_narrow(const Chains *chains)
{
    const Units visible = chains->up->inputs, hidden = chains->up->units;
    return visible.kind == BINARY && hidden.kind == BINARY &&
           MAX(visible.n_units, hidden.n_units) <= NARROW &&
           visible.n_units * hidden.n_units <= 40 * LANES &&
           (!chains->start || chains->start->binary);
}

typedef union {
    uint32_t of_row[ROW_GROUP];
    vuint lanes[GROUP_VECTORS];
} Words;

/* A group of chains. */
typedef struct {
    int64_t first_row, n_rows;
    Words visible, hidden;
    vfloat betas[GROUP_VECTORS];
} Group;

static Words read_words(const RowSource *source, const Group *group)
{
    Words words = {0};
    for (int64_t r = 0; r < group->n_rows; r++) {
        uint64_t word;
        read_bits(source, group->first_row + r, (uint8_t *)&word);
        words.of_row[r] = (uint32_t)word;
    }
    return words;
}

static void write_words(const Words *words, const Group *group, Bits out)
{
    for (int64_t r = 0; r < group->n_rows; r++)
        memcpy(bits_from(out, group->first_row + r).at, &words->of_row[r], sizeof(uint32_t));
}

#define EACH_PART UNROLLED for (int v = 0; v < GROUP_VECTORS; v++)

/* Draws a layer, and adds to `energies` each of its states times that unit's field. */
INLINE Words draw_narrow(const Conditional *layer, const Group *group, const vfloat *inputs,
                         float beta, Random random, vfloat energies[GROUP_VECTORS])
{
    const int64_t n_inputs = layer->inputs.n_units, n_units = layer->units.n_units;
    const int64_t to_input = layer->transposed ? 1 : n_units;
    Words states = {0};
    for (int64_t j = 0; j < n_units; j++) {
        const float *weights = layer->plain + (layer->transposed ? j * n_inputs : j);
        vfloat fields[GROUP_VECTORS];
        vuint noise = {0};
        EACH_PART fields[v] = vsplat(layer->bias[j]);
        for (int64_t i = 0; i < n_inputs; i++)
            EACH_PART fields[v] += weights[i * to_input] * inputs[i * GROUP_VECTORS + v];
        EACH_PART
        {
            vfloat field = fields[v];
            if (layer->base)
                field = layer->base[j] + beta * group->betas[v] * field;
            noise = next_noise(noise, &random, v);
            const vint is_on = binary_trial(field, noise) < 0x1p24f;
            states.lanes[v] |= (vuint)is_on & 1u << j;
            energies[v] += fields[v] * (vfloat)(is_on & (vint)vsplat(1.0f));
        }
    }
    return states;
}

static void advance_narrow(const Chains *chains, Group *group, int64_t step, Stage stage)
{
    const Conditional *layer = step % 2 ? chains->down : chains->up;
    const Words *from = step % 2 ? &group->hidden : &group->visible;
    const bool gains = stage.share != 0 && step > 0 && step % 2 == 0;
    vfloat inputs[NARROW * GROUP_VECTORS], energies[GROUP_VECTORS] = {{0}}, marks = {0};
    for (int64_t i = 0; i < layer->inputs.n_units; i++)
        EACH_PART
        {
            inputs[i * GROUP_VECTORS + v] = to_float((vint)(from->lanes[v] >> (int)i & 1));
            if (gains)
                energies[v] += chains->down->bias[i] * inputs[i * GROUP_VECTORS + v];
        }
    const int64_t number = (chains->first_chain + group->first_row) / ROW_GROUP;
    *(step % 2 ? &group->visible : &group->hidden) =
        draw_narrow(layer, group, inputs, (float)stage.beta,
                    unit_streams(chains->key, number, 0, step), energies);
    for (int64_t r = 0; gains && r < group->n_rows; r++)
        chains->gains[group->first_row + r] += stage.share * energies[r / LANES][r % LANES];
    EACH_PART marks += energies[v] * 0; /* a field that is not finite has left its NaN */
    if (vless(vabs(marks), vsplat(1.0f)) != (1u << LANES) - 1)
        *chains->overflowed = true;
}

static void run_narrow(const Chains *chains, Range rows, Range steps, const Stage *stages)
{
    for (int64_t row = rows.start; row < rows.stop; row += ROW_GROUP) {
        Group group = {.first_row = row, .n_rows = MIN(ROW_GROUP, rows.stop - row)};
        Words given = {0}, clamped = {0};
        if (steps.start % 2)
            group.hidden = read_words(chains->hidden, &group);
        else
            group.visible = read_words(steps.start ? chains->visible : chains->start, &group);
        if (chains->given) {
            given = read_words(chains->given, &group);
            clamped = read_words(&(RowSource){.n_columns = 1, .bits = chains->clamped}, &group);
        }
        if (chains->betas)
            memcpy(group.betas, chains->betas + row, group.n_rows * sizeof(float));
        for (int64_t step = steps.start; step < steps.stop; step++) {
            advance_narrow(chains, &group, step, stages ? stages[step - steps.start] : (Stage){0});
            if (step % 2)
                EACH_PART group.visible.lanes[v] ^=
                    (group.visible.lanes[v] ^ given.lanes[v]) & clamped.lanes[v];
        }
        write_words(&group.hidden, &group, chains->hidden->bits);
        if (steps.stop > 1)
            write_words(&group.visible, &group, chains->visible->bits);
    }
}
