/* YAML as OmegaConf 2.3's loader, and then Python's json.dumps, would give it. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/*
 * Reads one document into a tree (config/tree.h) that the scope owns; an empty one is null. No two
 * places share a value. A value with a tag that is not YAML's own becomes {"<tag !name>": value}.
 * An error gives the line, the column and the field, and never quotes a value.
 */
bool yaml_read(struct scope *scope, struct bytes text, json_t **value, struct error *err);

/* The same, but each alias shares the value of its anchor, as it does for PyYAML. */
bool yaml_read_shared(struct scope *scope, struct bytes text, json_t **value, struct error *err);

/* The same, but with the types of PyYAML's own loader. To that, 1e3 is text, and a date that is not
 * in quotes has the tag !!timestamp. A key that is not text, such as 1, becomes "<key 1>". */
bool yaml_read_as_pyyaml(struct scope *scope, struct bytes text, json_t **value, struct error *err);
