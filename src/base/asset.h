/* Files of the source tree that are compiled into the binary. Makefile.am lists them. */
#pragma once

#include "base/bytes.h"

struct asset {
    const char *path;     /* from the root of the source tree */
    struct bytes content; /* followed by a NUL */
};

/* Sorted by path, and ended by an entry without one. */
extern const struct asset assets[];

/* The first asset after `previous`, or after NULL, whose path begins with `prefix`; or NULL. */
static inline const struct asset *asset_next(const char *prefix, const struct asset *previous)
{
    for (const struct asset *asset = previous ? previous + 1 : assets; asset->path; asset++)
        if (strncmp(asset->path, prefix, strlen(prefix)) == 0)
            return asset;
    return NULL;
}
