/*
 * The journal: what an attempt could not tell the service, kept on disk until it can.
 *
 * An entry is on the disk before the training goes on, and a file is deleted only if nothing was
 * added since it was read for sending. Otherwise a crash, or a second sender, would lose a
 * checkpoint.
 *
 * The Python client reads and writes the same files. docs/reference/formats.md has their format.
 */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* The file of one attempt, which need not exist. */
struct journal {
    const char *path;
    const char *node;
    const char *claim;
};

/* Whether EXPID_OFFLINE is set. */
bool journal_is_offline(void);

/* Where the journals of claims lie, or those of offline launches. The path is absolute. */
const char *journal_directory(struct scope *scope, bool is_offline);

struct journal journal_in(struct scope *scope, const char *directory, const char *node,
                          const char *claim);

/* False if `path` is NULL, or does not have a journal's name. */
bool journal_at(struct scope *scope, const char *path, struct journal *journal);

/* Appends the paths of a directory's journals to an array: all for "", or else those of `node`. */
void journal_list(const char *directory, const char *node, json_t *paths);

bool journal_exists(const struct journal *journal);

/* A new entry, which the scope owns. `of` may be NULL. */
json_t *journal_entry(struct scope *scope, const char *type, const char *of, json_t *body);

/* A copy of a body, with the credentials masked that the service would have masked. */
json_t *journal_masked(struct scope *scope, const json_t *body);

bool journal_append(const struct journal *journal, const json_t *entry, struct error *err);

struct journal_content {
    json_t *entries;
    size_t torn; /* lines that are no entry */
};

/* A file that has gone has no entries. */
bool journal_read(struct scope *scope, const struct journal *journal,
                  struct journal_content *content, struct error *err);

/* The body of its first entry, if the launch was offline; or else NULL. */
json_t *journal_launch(const struct journal_content *content);

/* Deletes the file, unless it has changed since it had that content. */
void journal_delete(const struct journal *journal, const struct journal_content *sent);
