/*
 * A provenance holds a config and a command as they were given, and so also the fields that were
 * cleared or ignored. Those are where people keep keys that no secrets rule names, such as
 * `wandb.key`. So a text whose name merely suggests a secret is masked, unless the attempt's nodes
 * hold it anyway: then it counts in the ID, and `expid reproduce` needs it.
 */
#pragma once

#include <jansson.h>

/* Adds each string in a node's config to `stored`, an object that serves as a set. */
void suspects_add_stored(json_t *config, json_t *stored);

/* Masks a part that has been checked, in place. */
void suspects_mask(const json_t *stored, const char *name, json_t *part);
