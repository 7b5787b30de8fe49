/* Drawing the states of units from their fields. */
#pragma once

#include "core/random.h"
#include "layer/fixed.h"
#include "rbm/units.h"

/* Rows of a layer's states: bits if its units are discrete, and otherwise values. */
typedef struct {
    Bits bits;
    Tile values;
} States;

static inline States new_states(Arena *arena, Units units, int64_t n_rows)
{
    int64_t stride = spread(units.n_units);
    if (is_discrete(units))
        return (States){.bits = new_bits(arena, n_rows, units.n_units)};
    return (States){.values = {ALLOCATE(arena, float, n_rows *stride), stride}};
}

INLINE States states_from(States states, int64_t row)
{
    if (states.bits.at)
        return (States){.bits = bits_from(states.bits, row)};
    return (States){.values = tile_from(states.values, row, 0)};
}

/* The dot product of n states of the first row, from unit `first`, with n padded `values`. */
INLINE float dot_states(States states, int64_t first, int64_t n, const float *values)
{
    if (states.bits.at)
        return dot_bits(states.bits.at + first / 8, values, n);
    Operand x = dense_operand(tile_from(states.values, 0, first), 1, n);
    return dot_row(&x, 0, values);
}

/* Stores the states of one panel of units. Panels never share a byte. */
INLINE void store_states(Bits states, int64_t row, int64_t panel, uint64_t word)
{
    memcpy(states.at + row * states.stride + panel * (PANEL / 8), &word, PANEL / 8);
}

INLINE uint32_t draw_from_mean(vfloat mean, Random *random)
{
    return vless(random_uniform(random), mean);
}

INLINE vfloat clipped(vfloat x, float most) { return vmax(vsplat(-most), vmin(vsplat(most), x)); }

/* A unit is on if this is below 2^24. That is u < 1 / (1 + e^-field), without the division, for the
 * uniform u that the high bits of the noise make. */
INLINE vfloat binary_trial(vfloat field, vuint noise)
{
    vfloat u = to_float((vint)(noise >> 8 | 1));
    return u * rough_exp(-clipped(field, 60)) + u;
}

/* A random word serves two vectors of units, the second with its halves swapped. Each chance is
 * exact, and the half that decides one draw can sway the other only once in 65,536 times. */
INLINE vuint next_noise(vuint last, Random *random, const int v)
{
    return v % 2 ? rotate_left(last, 16) : random_words(random);
}

INLINE uint64_t draw_binaries(const float *fields, Random *random, const int n_vectors)
{
    uint64_t bits = 0;
    vuint noise = {0};
    EACH_VECTOR
    {
        noise = next_noise(noise, random, v);
        vfloat trial = binary_trial(vload(VECTOR_AT(fields)), noise);
        bits |= (uint64_t)vless(trial, vsplat(0x1p24f)) << v * LANES;
    }
    return bits;
}

/* By rejection: from two normal proposals where the field is positive, and elsewhere from an
 * exponential one at the best rate (Robert 1995). Either way three in four lanes accept. */
static inline vfloat draw_rectified(vfloat field, Random *random)
{
    vfloat zero = {0}, x = zero, mean = 2 / (vsqrt(field * field + 4) + vabs(field));
    uint32_t positive = vless(zero, field);
    for (uint32_t open = real_units(0, LANES); open;) {
        vfloat proposal = zero;
        uint32_t rejected = 0;
        if (open & positive) {
            vfloat noise[2];
            random_normals(random, noise);
            proposal = field + vblend(vless(field + noise[0], zero), noise[1], noise[0]);
            rejected = vless(proposal, zero) & positive;
        }
        if (open & ~positive) {
            vfloat tail = -mean * vlog(random_uniform(random)), miss = tail - mean;
            proposal = vblend(positive, proposal, tail);
            rejected |= vless(vexp(miss * miss / -2), random_uniform(random)) & ~positive;
        }
        x = vblend(open, proposal, x);
        open &= rejected;
    }
    return x;
}

INLINE vfloat draw_continuous(int kind, vfloat field, Random *random)
{
    if (kind == RECTIFIED)
        return draw_rectified(field, random);
    vfloat noise[2];
    random_normals(random, noise);
    return field + noise[0];
}

/* The running sums of the categories' weights, for a vector of sites. Returns the last. */
INLINE vfloat sum_categories(Units units, const float *fields, int64_t site, vfloat *sums)
{
    vfloat total = {0};
    for (int64_t q = 0, at = site; at < units.n_units; q++, at += units.n_sites) {
        vfloat field = at + LANES <= units.n_units ? vload(fields + at)
                                                   : vload_part(fields + at, units.n_units - at);
        sums[q] = total += rough_exp(clipped(field, 60));
    }
    if (!(vless(total, vsplat(1e-15f)) | vless(vsplat(1e25f), total)))
        return total;
    /* Rarely, the clipping may have mattered. Then the fields are measured from their largest. */
    load_categories(units, fields, site, sums);
    total = (vfloat){0};
    for (int64_t q = 0; q < count_categories(units); q++)
        sums[q] = total += rough_exp(sums[q]);
    return total;
}

static void draw_categories(Units units, const float *fields, Random *random, uint8_t *states)
{
    int64_t n_categories = count_categories(units);
    vfloat sums[n_categories];
    memset(states, 0, bits_stride(units.n_units));
    for (int64_t site = 0; site < units.n_sites; site += LANES) {
        vfloat chosen = sum_categories(units, fields, site, sums) * random_uniform(random);
        vfloat skipped[2] = {{0}}; /* units; the even and the odd categories count apart */
        for (int64_t q = 0; q + 1 < n_categories; q += 2)
            UNROLLED for (int k = 0; k < 2; k++) if (q + k + 1 < n_categories) skipped[k] =
                vblend(vless(sums[q + k], chosen), skipped[k] + (float)units.n_sites, skipped[k]);
        vuint unit = (vuint)(__builtin_convertvector(skipped[0] + skipped[1], vint) +
                             lane_numbers() + (int32_t)site);
        for (int lane = 0; lane < MIN(LANES, units.n_sites - site); lane++)
            states[unit[lane] >> 3] |= 1 << (unit[lane] & 7);
    }
}

/* Draws the n units from `first`, which starts a panel, in each row. `fields` holds theirs alone.
 * Categorical units must be drawn all at once. */
static void draw_units(Units units, Tile fields, int64_t n_rows, int64_t first, int64_t n,
                       Random random, States out)
{
    if (units.kind == CATEGORICAL)
        for (int64_t r = 0; r < n_rows; r++)
            draw_categories(units, tile_row(fields, r), &random, bits_from(out.bits, r).at);
    else if (units.kind == BINARY)
        for (int64_t j = 0; j < n; j += PANEL) {
            int64_t width = MIN(PANEL, n - j);
            uint64_t mask = ~(uint64_t)0 >> (64 - width);
            WITH_VECTORS(
                padded(width), for (int64_t r = 0; r < n_rows; r++) {
                    uint64_t word = draw_binaries(tile_row(fields, r) + j, &random, n_vectors);
                    store_states(out.bits, r, (first + j) / PANEL, word & mask);
                });
        }
    else
        for (int64_t r = 0; r < n_rows; r++)
            for (int64_t j = 0; j < n; j += LANES)
                vstore_part(tile_row(out.values, r) + first + j,
                            draw_continuous(units.kind, vload(tile_row(fields, r) + j), &random),
                            n - j);
}

/* The streams of the units from `first` in one group of rows. */
INLINE Random unit_streams(uint64_t key, int64_t group, int64_t first, int64_t step)
{
    return open_streams(key, (uint64_t)group << 32 | (uint64_t)first, step);
}
