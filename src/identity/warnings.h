/* Warnings about what is likely to cause a needless miss or a false hit. Each function adds
 * {"code", "pointer", "detail"} objects to an array, up to WARNINGS_MAX. */
#pragma once

#include "identity/profile/catalog.h"
#include "identity/rules/rules.h"

enum {
    WARNINGS_MAX = 20
};

/* SHA-1 of nothing. */
#define NO_FILES_CONTENT_ID "da39a3ee5e6b4b0d3255bfef95601890afd80709"
#define NO_FILES_WARNING                                                                           \
    "this is the content ID of no files, which CLgen gives to any corpus beneath a dotted "        \
    "directory, whatever it holds"

/* One warning. `place` is in the pass's config. */
void warn_at(const struct pass *pass, const struct place *place, const char *code,
             const char *detail, json_t *warnings);

/* That content ID, or one that is a path, in the corpus node's config. */
void warn_of_content_id(const struct pass *pass, json_t *warnings);

/* A model config, as sent, that has the marks of some profile but is read under `default`. */
void warn_of_framework(const struct pass *pass, const struct catalog *catalog, json_t *warnings);

/* No budget, or one that lies past the end of a schedule that the config states. */
void warn_of_budget(const struct pass *pass, json_t *warnings);

/* A tokenizer or a base model that is named as on a hub, without a revision. */
void warn_of_revisions(const struct pass *pass, json_t *warnings);

/* Numbers written as strings, absolute paths and placeholders, in what the rules have left. */
void warn_of_values(const struct pass *pass, json_t *warnings);
