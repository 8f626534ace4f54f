/*
 * What can be learnt on this machine about the place where a result lies.
 *
 * That a path is absent here does not show that it is gone: this machine may lack the mount.
 * Marking it missing would then take it from every other launcher too. So it counts as gone only if
 * we can see the storage that held it: the path itself is here but holds no data, or the directory
 * RUN/CLAIM that it lay in is here, which only its own attempt ever made. The Python client has the
 * same rule, and tests/vectors/locations.jsonl holds the two together.
 */
#pragma once

#include "base/scope.h"

/* Whether the URI is an absolute path, and not a URL. */
bool location_is_local(const char *uri);

/*
 * Whether it holds nothing on this machine. A URL is never gone, and nor is a path that we may not
 * look at. A directory of empty files is, since the purge of a scratch disk leaves directories
 * behind.
 */
bool location_is_gone(const char *uri);

enum presence {
    PRESENCE_THERE,   /* as a URL is taken to be */
    PRESENCE_GONE,    /* for everyone */
    PRESENCE_UNKNOWN, /* we cannot read it, but others may */
};

enum presence location_look(const char *uri);

/* The widest place around a location in which we can see nothing, such as a mount point. */
const char *location_unseen_root(struct scope *scope, const char *uri);

/*
 * Sets a result's `uri` to one of its locations that is there, and to a path before a URL. False if
 * there is none. Of those that it passes over, it adds the ones that are gone to the array `gone`,
 * and the places to skip to the array `unseen`. Either may be NULL.
 */
bool location_choose(json_t *result, json_t *gone, json_t *unseen);

/* The bytes in a directory, or -1 if some of it may not be read. */
json_int_t location_size(const char *directory);

#define LOCATION_LOGS "@(*.@(log|out|err|csv|jsonl)|log*|events.out.*)"

/* The content ID of a local path that later jobs may write over, as one that lies or links outside
 * RUN/CLAIM. Else NULL. */
const char *location_digest_if_shared(struct scope *scope, const char *uri);

/* Whether more than logs has been written in a local path since a time, unless that is zero. */
bool location_has_grown(const char *uri, struct timespec since);

/* Whether nothing but logs has been written in a directory since a checkpoint, which was `recorded`
 * at that time, or at an unknown one if it is zero. */
bool location_ends_with(const char *directory, const char *checkpoint, struct timespec recorded);
