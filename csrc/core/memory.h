/* An arena: many zeroed, cache-aligned buffers with one failure check and one release. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct {
    void *last; /* each block starts with a pointer to the one before */
    bool failed;
} Arena;

static inline void *arena_bytes(Arena *arena, int64_t n_bytes)
{
    void **block = calloc(1, (size_t)n_bytes + 64 + sizeof *block);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    *block = arena->last;
    arena->last = block;
    char *start = (char *)(block + 1);
    return start + (-(uintptr_t)start & 63);
}

#define ALLOCATE(arena, type, n) ((type *)arena_bytes(arena, (int64_t)(n) * (int64_t)sizeof(type)))

static inline void release(Arena *arena)
{
    while (arena->last) {
        void **block = arena->last;
        arena->last = *block;
        free(block);
    }
}
