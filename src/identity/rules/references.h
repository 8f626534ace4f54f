/* `${...}` in strings, by which OmegaConf and others take a value from elsewhere. Linear time. */
#pragma once

#include "config/place.h"

/* The run of ASCII letters, digits and `_` that begins at `at`. It may be empty. */
struct bytes word_at(struct bytes text, size_t at);

/* Whether a text, or a value that is one, holds a `${`. */
bool references_in(struct bytes text);
bool references_in_value(const json_t *value);

/* Adds each word inside a `${...}` in `text` to `words`, an object that serves as a set. */
void references_collect(struct bytes text, json_t *words);

/* Whether `key` is in that set. A key of several words, such as `log-dir`, needs all of them. */
bool references_name(const json_t *words, const char *key);

/*
 * Calls `is_sought` for each word that the text seems to compute with, until it returns true. That
 * covers the references of other systems too, such as `$@epochs`, `%epochs`, `<epochs>` and
 * `{{epochs}}`, and plain arithmetic, such as `epochs // 2`. Only schedules depend on this, not
 * IDs.
 */
bool references_any_operand(struct bytes text, bool (*is_sought)(void *context, struct bytes word),
                            void *context);

/* What a reference may not begin with, unless the config itself has such a top-level key. */
struct elsewhere {
    bool is_corpus;        /* `corpus.`, whatever keys the config has */
    const json_t *model;   /* its top-level keys, alone or after `model.` */
    const json_t *sibling; /* the top-level keys of this other part of the corpus config */
};

/* Names the outside source, such as "the environment", from which `text` takes a value. NULL if it
 * takes none. `place` is where the text is in `config`. */
const char *references_source(struct bytes text, const struct place *place, const json_t *config,
                              const struct elsewhere *elsewhere);
