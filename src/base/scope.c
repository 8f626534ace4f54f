#include "base/scope.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct owned {
    struct owned *older;
    struct owned **link; /* the pointer to this entry, which must be updated if it is moved */
    void *object;
    void (*release)(void *);
    uint64_t size;
    char memory[];
};

static void attach(struct owned *entry)
{
    *entry->link = entry;
    if (entry->older)
        entry->older->link = &entry->older;
}

static struct owned *push(struct scope *scope, size_t size)
{
    struct owned *entry = arena_alloc(&scope->arena, sizeof *entry + size);
    *entry = (struct owned){.older = scope->newest, .link = &scope->newest, .size = size};
    attach(entry);
    return entry;
}

void *scope_alloc(struct scope *scope, size_t size)
{
    return memset(push(scope, size)->memory, 0, size);
}

void *scope_resize(struct scope *scope, void *memory, size_t size)
{
    if (!memory)
        return push(scope, size)->memory;
    struct owned *entry = (struct owned *)((char *)memory - offsetof(struct owned, memory));
    entry = arena_resize(entry, sizeof *entry + entry->size, sizeof *entry + size);
    entry->size = size;
    attach(entry);
    return entry->memory;
}

void *scope_adopt(struct scope *scope, void *object, void (*release)(void *))
{
    if (object) {
        struct owned *entry = push(scope, 0);
        entry->object = object;
        entry->release = release;
    }
    return object;
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *scope_json(struct scope *scope, json_t *value)
{
    return scope_adopt(scope, value, release_json);
}

const char *scope_dump(struct scope *scope, const json_t *value, size_t flags)
{
    json_free_t release;
    json_get_alloc_funcs(NULL, &release);
    return scope_adopt(scope, json_dumps(value, flags), release);
}

char *scope_text(struct scope *scope, struct bytes text)
{
    char *copy = push(scope, text.size + 1)->memory;
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *scope_format(struct scope *scope, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        text = NULL;
    va_end(args);
    return scope_adopt(scope, memory_must_have(text), free);
}

/* Newest first, because later objects may point into earlier ones. */
void scope_close(struct scope *scope)
{
    while (scope->newest) {
        struct owned *entry = scope->newest;
        scope->newest = entry->older;
        if (entry->release)
            entry->release(entry->object);
        arena_free(entry);
    }
    arena_close(&scope->arena);
}
