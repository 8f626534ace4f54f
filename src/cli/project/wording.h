/*
 * What FILE tells a job that the ID leaves out: the order of its keys, whether a 1 is written 1.0,
 * and its own name.
 *
 * Each such input has what the job saw in its name, as in `keys:stack ["mul", "add"]`, and its
 * digest says only whether that still holds. So a key that is added or ignored changes nothing, and
 * a command that has no FILE, such as `expid sweep`, finds the result. The Python client names the
 * orders of keys in the same way.
 */
#pragma once

#include "cli/project/project.h"

/* Adds to `inputs` the order of each mapping at or below `path`, an array of keys into FILE. */
void wording_add_orders(const struct project *project, const json_t *path, json_t *inputs);

/* The same for all of the corpus config. */
void wording_add_corpus_orders(const struct project *project, json_t *inputs);

/* Adds int:PLACE or float:PLACE for each 1 in FILE. Programs take 1 for a count of one, and 1.0 for
 * the whole. */
void wording_add_ones(const struct project *project, json_t *inputs);

/* The digests of keys:REST; of int:PLACE and float:PLACE, which `name` is all of; and of
 * named:PATH, where a PATH that ends in a slash is that of FILE's directory. */
const char *wording_order_digest(const struct project *project, const char *rest);
const char *wording_one_digest(const struct project *project, const char *name);
const char *wording_name_digest(const struct project *project, const char *path);

/* FILE's directory, as named:PATH has it. */
const char *wording_directory(struct scope *scope, const struct project *project);

/* The digests of data:PATH, for the path that --data gives or *.SUFFIX, and of field:KEY. */
const char *wording_data_digest(const struct project *project, const char *path);
const char *wording_field_digest(struct scope *scope, const struct project *project,
                                 const char *key);

/* The digest of given:KEY, which tells only whether the field is there, and holds a text. */
const char *wording_given_digest(const struct project *project, const char *key);

/* Adds key:KEY, which says that FILE has it, for each of a set. */
void wording_add_keys(json_t *keys, json_t *inputs);
const char *wording_key_digest(const struct project *project, const char *key);

/* Adds `spelt:KEY (DIGEST)` for each key of FILE that is not in the set `skipped`. To a program
 * that cuts a value out of the text, 1.10 is not 1.1, and True is not true. */
void wording_add_spellings(const struct project *project, const json_t *skipped, json_t *inputs);
const char *wording_spelling_digest(const struct project *project, const char *rest);

/* Adds comments:DIGEST. To a tool such as grep, a line that is commented out is still there. */
void wording_add_comments(const struct project *project, json_t *inputs);
const char *wording_comments_digest(const struct project *project, const char *rest);

/* Adds `types:DIGEST SKIPPED`, for the values of FILE to which PyYAML gives another type than the
 * ID does, but for those under a key in `skipped`. A mapping is skipped only if its key has true.
 */
void wording_add_types(const struct project *project, json_t *skipped, json_t *inputs);
const char *wording_types_digest(const struct project *project, const char *rest);

/* Adds aliases:DIGEST, for which of FILE's equal mappings and lists are one object. A program that
 * changes one in place changes its aliases too. */
void wording_add_aliases(const struct project *project, json_t *inputs);
const char *wording_aliases_digest(const struct project *project, const char *rest);

/* An array of the values that FILE and the corpus config have under a key, at any depth. Those of
 * wandb_KEY include that of KEY in the section `wandb`. */
json_t *wording_values(struct scope *scope, const struct project *project, const char *key);
