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

/* Whether `key` is among them, or if it is no single word, every word in it. */
bool references_name(const json_t *words, const char *key);

/* What a reference may not begin with, unless the config itself has such a top-level key. */
struct elsewhere {
    bool is_corpus;        /* `corpus.`, whatever keys the config has */
    const json_t *model;   /* its top-level keys, alone or after `model.` */
    const json_t *sibling; /* the top-level keys of this other part of the corpus config */
};

/* Whence `text`, at `place` in `config`, takes a value from outside it; NULL if it takes none. */
const char *references_source(struct bytes text, const struct place *place, const json_t *config,
                              const struct elsewhere *elsewhere);
