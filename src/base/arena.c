#include "base/arena.h"

#include <jansson.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* AddressSanitizer sees the bounds only of whole allocations, so under it each piece is one. */
#if defined __SANITIZE_ADDRESS__ || __has_feature(address_sanitizer)
#define CUTS_PIECES 0
#else
#define CUTS_PIECES 1
#endif

/* Blocks are small because one piece that lives long keeps its whole block, and because malloc is
 * quickest up to this size. */
enum {
    BLOCK_SIZE = 1024,
    LARGEST_PIECE = 384
};

/*
 * Counting each piece as it is cut would take an atomic operation. So `holders` starts at
 * BLOCK_SIZE, which is more than the pieces can be, and the arena takes off the surplus when it
 * moves on.
 */
struct arena_block {
    atomic_uint_fast64_t holders;
};

/* What precedes each piece. */
union header {
    struct arena_block *block; /* NULL for a piece that is an allocation of its own */
    uint64_t alignment;
};

void *memory_must_have(void *memory)
{
    if (!memory) {
        fputs("expid: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_alloc(size_t size)
{
    return memory_must_have(malloc(size ? size : 1));
}

static void release(struct arena_block *block, size_t holders)
{
    if (atomic_fetch_sub_explicit(&block->holders, holders, memory_order_acq_rel) == holders)
        free(block);
}

void arena_close(struct arena *arena)
{
    if (arena->block)
        release(arena->block, BLOCK_SIZE - arena->pieces);
    *arena = (struct arena){0};
}

static void begin_block(struct arena *arena)
{
    arena_close(arena);
    arena->block = memory_alloc(BLOCK_SIZE);
    arena->used = sizeof *arena->block;
    atomic_init(&arena->block->holders, BLOCK_SIZE);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    union header *header;
    if (!CUTS_PIECES || !arena || size > LARGEST_PIECE) {
        header = memory_alloc(sizeof *header + size);
        header->block = NULL;
        return header + 1;
    }

    const size_t room = sizeof *header * (1 + (size + sizeof *header - 1) / sizeof *header);
    if (!arena->block || arena->used + room > BLOCK_SIZE)
        begin_block(arena);
    header = (union header *)((char *)arena->block + arena->used);
    header->block = arena->block;
    arena->used += room;
    arena->pieces++;
    return header + 1;
}

void *arena_resize(void *piece, size_t old_size, size_t size)
{
    union header *header = (union header *)piece - 1;
    if (!header->block) {
        header = memory_must_have(realloc(header, sizeof *header + size));
        return header + 1;
    }
    void *moved = memcpy(arena_alloc(NULL, size), piece, old_size < size ? old_size : size);
    arena_free(piece);
    return moved;
}

void arena_free(void *piece)
{
    if (!piece)
        return;
    union header *header = (union header *)piece - 1;
    if (header->block)
        release(header->block, 1);
    else
        free(header);
}

/* jansson's hooks take no context. */
static _Thread_local struct arena *json_arena;

static void *alloc_for_json(size_t size)
{
    return arena_alloc(json_arena, size);
}

void arena_adopt_jansson(void)
{
    json_set_alloc_funcs(alloc_for_json, arena_free);
}

void arena_use_for_json(struct arena *arena)
{
    json_arena = arena;
}
