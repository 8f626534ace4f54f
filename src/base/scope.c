#include "base/scope.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Each allocation is a block of its own, so that sanitizers see its bounds. */
struct owned {
    struct owned *older;
    struct owned **link; /* the pointer to this entry, which must be updated if realloc moves it */
    void *object;
    void (*release)(void *);
    alignas(max_align_t) char memory[];
};

static void *must_have(void *memory)
{
    if (!memory) {
        fputs("expid: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_alloc(size_t size)
{
    return must_have(malloc(size ? size : 1));
}

static void attach(struct owned *entry)
{
    *entry->link = entry;
    if (entry->older)
        entry->older->link = &entry->older;
}

static struct owned *push(struct scope *scope, size_t size)
{
    struct owned *entry = memory_alloc(sizeof *entry + size);
    *entry = (struct owned){.older = scope->newest, .link = &scope->newest};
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
    entry = must_have(realloc(entry, sizeof *entry + size));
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
    return scope_adopt(scope, must_have(text), free);
}

/* Newest first, because later objects may point into earlier ones. */
void scope_close(struct scope *scope)
{
    while (scope->newest) {
        struct owned *entry = scope->newest;
        scope->newest = entry->older;
        if (entry->release)
            entry->release(entry->object);
        free(entry);
    }
}
