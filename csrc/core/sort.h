/* A stable sort of doubles that carry a number with them. */
#pragma once

#include "core/simd.h"

enum { MAX_BUCKET_BITS = 11, FEW_ITEMS = 16 };

typedef struct {
    double value;
    int64_t number;
} Item;

/* An integer that is in the same order as the values. */
INLINE uint64_t key_of(Item item)
{
    int64_t bits;
    memcpy(&bits, &item.value, sizeof bits);
    return bits ^ (bits >> 63 | INT64_MIN);
}

/* Deals the items into buckets by the leading bits in which their keys differ, and each bucket
 * again, until no item is more than FEW_ITEMS from its place. */
static void deal(Item *items, Item *spare, int64_t n)
{
    uint64_t low = UINT64_MAX, high = 0;
    for (int64_t i = 0; i < n; i++) {
        low = MIN(low, key_of(items[i]));
        high = MAX(high, key_of(items[i]));
    }
    if (low == high)
        return;
    int n_bits = MIN(MAX_BUCKET_BITS, 65 - __builtin_clzll(n));
    int shift = MAX(0, 64 - __builtin_clzll(high - low) - n_bits);
    int64_t n_buckets = ((high - low) >> shift) + 1, ends[n_buckets], crowded[n_buckets];
    int64_t n_crowded = 0;
    memset(ends, 0, sizeof ends);
    for (int64_t i = 0; i < n; i++)
        ends[(key_of(items[i]) - low) >> shift]++;
    for (int64_t bucket = 0, start = 0; bucket < n_buckets; bucket++) {
        int64_t size = ends[bucket];
        crowded[n_crowded] = bucket;
        n_crowded += size > FEW_ITEMS;
        ends[bucket] = start;
        start += size;
    }
    for (int64_t i = 0; i < n; i++)
        spare[ends[(key_of(items[i]) - low) >> shift]++] = items[i];
    memcpy(items, spare, n * sizeof *items);
    for (int64_t k = 0; k < n_crowded; k++) {
        int64_t start = crowded[k] ? ends[crowded[k] - 1] : 0;
        deal(items + start, spare, ends[crowded[k]] - start);
    }
}

static void sort_items(Item *items, Item *spare, int64_t n)
{
    deal(items, spare, n);
    for (int64_t i = 1; i < n; i++) {
        Item item = items[i];
        int64_t place = i;
        for (; place > 0 && item.value < items[place - 1].value; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}
