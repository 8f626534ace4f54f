/*
 * Memory with one owner. What is allocated in a scope, or handed to it, is released when it closes.
 *
 * A zeroed `struct scope` is open. It must not be moved, and serves one thread at a time.
 * Allocation never fails: input is bounded before it is read, so running out ends the process.
 */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

#include <jansson.h>

struct scope {
    struct owned *newest;
    struct arena arena;
};

/* Declares a scope that closes with the enclosing block. */
#define SCOPE(name) __attribute__((cleanup(scope_close))) struct scope name = {0}

#define SCOPE_NEW(scope, type) ((type *)scope_alloc(scope, sizeof(type)))
#define SCOPE_ARRAY(scope, type, count) ((type *)scope_alloc(scope, (count) * sizeof(type)))

/* Zeroed memory. */
void *scope_alloc(struct scope *scope, size_t size) __attribute__((returns_nonnull));

/* Like realloc, for memory from this scope. */
void *scope_resize(struct scope *scope, void *memory, size_t size) __attribute__((returns_nonnull));

/* Hands `object` to the scope and returns it. NULL passes through. */
void *scope_adopt(struct scope *scope, void *object, void (*release)(void *));

/* Hands one reference to `value` to the scope, and returns `value`. */
json_t *scope_json(struct scope *scope, json_t *value);

/* What json_dumps gives, which is NULL if it fails. */
const char *scope_dump(struct scope *scope, const json_t *value, size_t flags);

/* A copy that ends in a NUL. */
char *scope_text(struct scope *scope, struct bytes text);

char *scope_format(struct scope *scope, const char *format, ...) PRINTF_LIKE(2);

/* Releases everything, newest first, and leaves the scope open and empty. */
void scope_close(struct scope *scope);
