/* Files of the source tree that are compiled into the binary. Makefile.am lists them. */
#pragma once

#include "base/bytes.h"

struct asset {
    const char *path;     /* from the root of the source tree */
    struct bytes content; /* followed by a NUL */
};

/* Sorted by path, and ended by an entry without one. */
extern const struct asset assets[];

/* Iterates over the assets whose paths begin with `prefix`. Pass NULL as `previous` to get the
 * first. Returns NULL after the last. */
static inline const struct asset *asset_next(const char *prefix, const struct asset *previous)
{
    for (const struct asset *asset = previous ? previous + 1 : assets; asset->path; asset++)
        if (strncmp(asset->path, prefix, strlen(prefix)) == 0)
            return asset;
    return NULL;
}
