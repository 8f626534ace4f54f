/* TOML 1.0 to a tree. A date or a time becomes its text, as Python's isoformat() spells it. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* The scope owns the tree. */
bool toml_read(struct scope *scope, struct bytes text, json_t **value, struct error *err);
