/* An arena: many zeroed, cache-aligned buffers with one failure check and one release. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    void *last; /* each block starts with a pointer to the one before */
    char *spare;
    int64_t n_spare;
    bool failed;
} Arena;

/* Small buffers share a block, unless the sanitizer is to see each one's end. */
#ifdef __SANITIZE_ADDRESS__
enum { SHARED_BLOCK = 0 };
#else
enum { SHARED_BLOCK = 4096 };
#endif

static inline char *new_block(Arena *arena, void **block)
{
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    *block = arena->last;
    arena->last = block;
    char *start = (char *)(block + 1);
    return start + (-(uintptr_t)start & 63);
}

__attribute__((noinline, unused)) static void *arena_bytes(Arena *arena, int64_t n_bytes)
{
    enum { EXTRA = 64 + sizeof(void *) };
    if (n_bytes < 0 || n_bytes >= SHARED_BLOCK / 2)
        return new_block(arena, calloc(1, (size_t)n_bytes + EXTRA));
    const int64_t size = (n_bytes / 64 + 1) * 64;
    if (arena->n_spare < size) {
        arena->spare = new_block(arena, malloc(SHARED_BLOCK + EXTRA));
        arena->n_spare = arena->spare ? SHARED_BLOCK : 0;
        if (!arena->spare)
            return NULL;
    }
    arena->n_spare -= size;
    return memset(arena->spare + arena->n_spare, 0, size);
}

/* For what is written before it is read, and may be far larger than the part that is used. */
static inline void *arena_scratch(Arena *arena, int64_t n_bytes)
{
    if (n_bytes < SHARED_BLOCK)
        return arena_bytes(arena, n_bytes);
    return new_block(arena, malloc((size_t)n_bytes + 64 + sizeof(void *)));
}

#define SCRATCH(arena, type, n) ((type *)arena_scratch(arena, (int64_t)(n) * (int64_t)sizeof(type)))
#define ALLOCATE(arena, type, n) ((type *)arena_bytes(arena, (int64_t)(n) * (int64_t)sizeof(type)))

static inline void release(Arena *arena)
{
    while (arena->last) {
        void **block = arena->last;
        arena->last = *block;
        free(block);
    }
    arena->n_spare = 0;
}
