/* From options and a config file to the body of a request, for every command that takes one. */
#pragma once

#include "cli/command.h"
#include "identity/profile/catalog.h"

/* --profile, --content-id, --data, --corpus, --parent, --ignore and --request. */
extern const struct command_option request_options[];

/*
 * Makes {"profile", "corpus", "model", "parents"}. `path` is a model config, or with --request a
 * whole request, to which the other options add; NULL leaves the model out. Parents are as typed.
 * A profile that is given as a file goes by the file's name, less its extension.
 */
bool request_load(const struct invocation *call, const char *path, json_t **request,
                  struct error *err);

/* The same, but content with a request that says nothing of its data. */
bool request_assemble(const struct invocation *call, const char *path, json_t **request,
                      struct error *err);

/* The part of that which a node's request takes too. */
bool request_add_profile_and_parents(const struct invocation *call, json_t *request,
                                     struct error *err);

/*
 * A node's request for each config of another kind that the model's file wraps, as CLgen's
 * instances do a sampler. `request` was made from that file. The array may be empty.
 */
bool request_companions(const struct invocation *call, const char *path, const json_t *request,
                        json_t **nodes, struct error *err);

/* The built-in profiles, and each file that --profile names. The last --profile is the one used. */
bool request_catalog(const struct invocation *call, const struct catalog **catalog,
                     struct error *err);

/* The documents of those files, by name. The object may be empty. */
bool request_profile_files(const struct invocation *call, json_t **documents, struct error *err);
