/*
 * The names of the inputs that the service will ask about a model, as far as the last launch of it
 * from this project shows. With their digests in the first question, that question is the last.
 *
 * Only names are kept, and each is digested afresh. So a wrong list costs a call, and never gives a
 * wrong verdict. Models share a fixed number of files, so that a sweep cannot fill the cache.
 */
#pragma once

#include "cli/project/project.h"
#include "identity/node.h"

struct asked {
    const char *path; /* NULL if there is no cache, or no model */
    const char *key;
};

struct asked asked_about(struct scope *scope, const struct project *project,
                         const struct id *model);

/* Adds the digest of each remembered name that `inputs` lacks. */
void asked_add_digests(struct asked asked, const struct project *project, json_t *inputs);

/* Remembers the keys of `inputs`, which may be NULL. */
void asked_remember(struct asked asked, const json_t *inputs);
