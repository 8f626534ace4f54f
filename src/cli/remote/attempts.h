/* From an ID that a user gives to the results and the attempts behind it. */
#pragma once

#include "cli/remote/remote.h"

/* What an ID, a prefix or a name stands for. Just one member is set. */
struct subject {
    json_t *node;   /* any but a checkpoint */
    json_t *result; /* a checkpoint, with the members of its node too, or an output */
    json_t *claim;
};

bool subject_find(struct remote *remote, const char *id, struct subject *subject,
                  struct error *err);

/* Whether a node is a run or a stage, and so has attempts and results of its own. */
bool subject_is_made(const json_t *node);

/* The array of a list's items. */
bool subject_list(struct remote *remote, const char *pattern, const char *id, json_t **items,
                  struct error *err);

/* The array of the valid results of a run or a stage, with one for each set of inputs. */
bool subject_results(struct remote *remote, const json_t *node, json_t **results,
                     struct error *err);

/* Why a result must not be used, as in "it is invalid", or NULL. */
const char *result_fault(const json_t *result);

/*
 * The provenance of the attempt that a subject stands for, and that attempt's `claim`. For a node
 * it is the newest attempt that finished, or else the newest. Both are NULL if none has recorded
 * any.
 */
bool subject_provenance(struct remote *remote, const struct subject *subject, const char **claim,
                        json_t **provenance, struct error *err);
