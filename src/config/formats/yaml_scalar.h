/* The types of YAML's scalars: PyYAML's version 1.1, with OmegaConf's floats and no dates. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

enum scalar_type {
    SCALAR_STR,
    SCALAR_NULL,
    SCALAR_BOOL,
    SCALAR_INT,
    SCALAR_FLOAT,
    SCALAR_MERGE, /* the key `<<`; anywhere else it is text */
};

/* The type of a scalar with neither quotes nor a tag. Here and below, a NUL follows `text`. */
enum scalar_type yaml_scalar_type(struct bytes text);

/* A new reference. Fails on a number that overflows, or on text that does not fit the type. */
bool yaml_scalar_value(enum scalar_type type, struct bytes text, json_t **value, struct error *err);

/* What json.dumps makes of such a value as a key. */
struct bytes yaml_scalar_key(struct scope *scope, enum scalar_type type, const json_t *value);
