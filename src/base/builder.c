#include "base/builder.h"

#include <assert.h>

static json_t *innermost(const struct builder *builder)
{
    return builder->open[builder->depth - 1];
}

void builder_add(struct builder *builder, const char *key, json_t *value)
{
    if (!value)
        builder->has_failed = true;
    else if (builder->depth == 0)
        builder->root = scope_json(builder->scope, value);
    else if (key)
        json_object_set_new_nocheck(innermost(builder), key, value);
    else
        json_array_append_new(innermost(builder), value);
}

void builder_open(struct builder *builder, const char *key, json_t *container)
{
    assert(builder->depth < BUILDER_MAX_DEPTH);
    builder_add(builder, key, container);
    builder->open[builder->depth++] = container;
}

void builder_close(struct builder *builder)
{
    builder->depth--;
}

/* Every stored number is a double, and a large one would overflow jansson's integers. */
static json_t *parse(struct bytes json)
{
    return json_loadb(json.data, json.size,
                      JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

void builder_add_stored(struct builder *builder, const char *key, struct bytes json)
{
    builder_add(builder, key, parse(json));
}

void builder_add_stored_members(struct builder *builder, struct bytes object)
{
    builder->has_failed |= json_object_update_new(innermost(builder), parse(object)) != 0;
}
