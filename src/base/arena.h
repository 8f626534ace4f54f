/*
 * Small allocations that cost less than malloc's. A request makes hundreds, mostly in jansson.
 *
 * An arena cuts pieces from one small block after another. A block counts its pieces and goes with
 * the last of them, so a piece may outlive its arena, and any thread may free it.
 *
 * A zeroed `struct arena` is open, and serves one thread at a time. Allocation never fails.
 */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *block;
    size_t used;   /* bytes of that block */
    size_t pieces; /* cut from it */
};

/* Memory that is aligned for a pointer or a double. Without an arena, it comes from malloc. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));

/* Like realloc, for a piece that has `old_size` bytes. */
void *arena_resize(void *piece, size_t old_size, size_t size) __attribute__((returns_nonnull));

void arena_free(void *piece);

/* Lets go of the current block, and leaves the arena open. Its pieces stay valid. */
void arena_close(struct arena *arena);

/* Has jansson allocate through this module. Call it before any value is made. */
void arena_adopt_jansson(void);

/* Names the arena for the values that this thread makes from now on, or NULL for none. */
void arena_use_for_json(struct arena *arena);

/* A malloc that never fails, for memory that nothing else owns. The caller frees it. */
void *memory_alloc(size_t size) __attribute__((returns_nonnull));

/* Ends the process if `memory` is NULL. */
void *memory_must_have(void *memory) __attribute__((returns_nonnull));
