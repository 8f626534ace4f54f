/*
 * The equivalences in force, compiled. Threads share them, so a request copies any value that it
 * keeps. Taking a reference would write to the value, while other threads read it.
 */
#pragma once

#include "identity/compare.h"
#include "reuse/keys/rewriting.h"

/* It declares either that two models' differences are harmless, or that a profile has moved. */
struct equivalence {
    struct id id;
    const char *author;
    const char *reason;

    struct chain sides[2];   /* the models `from` and `to`, with their `taken` */
    const json_t *any_value; /* pointers, as in a request; these three may be NULL */
    const json_t *files;     /* the project's other files when it was declared, by name */
    const json_t *inputs;    /* [{"name", "from", "to"}] */

    /* It says only that the withheld results of `from` are those of `to`. The first release stored
     * them under an ID that lacks some field of `to`, and that field is by no means harmless. */
    bool adopts;

    const char *profiles[2]; /* of a migration, the old and the new; otherwise NULL */

    /* What equivalences_compile finds. */
    const struct model_family *family; /* NULL for a migration, or if it adopts */
    struct id codes[2];
};

/* What has been declared about the models of one corpus. */
struct model_family {
    struct id corpus;
    json_t *wholes; /* as keys, the fields that may hold any value */
    struct rewriting *rewriting;
};

struct equivalences {
    const struct catalog *catalog;
    int64_t revision;          /* changes whenever a key may have */
    struct equivalence *items; /* oldest first */
    size_t count;

    struct model_family *families;
    size_t family_count;
    bool is_incomplete; /* see rewriting_complete */
};

/* Fills in what follows `count`. */
void equivalences_compile(struct scope *scope, struct equivalences *all);

/* NULL if nothing has been declared about the corpus. */
const struct model_family *equivalences_family(const struct equivalences *all,
                                               const struct id *corpus);

/* The migration that moves this model's profile, or NULL. */
const struct equivalence *equivalences_migration(const struct equivalences *all,
                                                 const struct chain *chain);

/*
 * The model as the declared equivalences see it: under the profile that it has been migrated to,
 * and without incidental fields. Only the nodes that differ are new, and those are not sealed. The
 * migrations are appended to `trail`.
 */
struct chain equivalences_prepare(struct scope *scope, const struct equivalences *all,
                                  const struct chain *chain, struct buffer *trail);

/* The field that stands for an equivalence's edited inputs. It is harmless just where they are. */
const char *equivalence_inputs_field(struct scope *scope, const struct equivalence *equivalence);

/* The names, as keys, of the fields that `any_value` points to. */
json_t *equivalence_free_fields(struct scope *scope, const struct equivalence *equivalence);
