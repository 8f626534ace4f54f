#include "identity/sketch.h"

#include "config/tree.h"

enum {
    BITS_PER_FIELD = 4,
    BITS_PER_PART = 128
};

/* Spreads every bit of the input over the output. */
static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
    return hash ^ hash >> 32;
}

static uint64_t mix_bytes(uint64_t hash, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ (unsigned char)bytes.data[i]) * 0x100000001B3U;
    return mix(hash, bytes.size);
}

static uint64_t mix_scalar(uint64_t hash, const json_t *value)
{
    if (!json_is_number(value))
        return mix_bytes(mix(hash, json_typeof(value)), tree_bytes(value));
    const double number = json_number_value(value) + 0.0; /* which makes -0 into 0 */
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return mix(mix(hash, JSON_REAL), bits);
}

/* Flips one bit in each of the sketch's four parts, so that a field never cancels itself out. */
static void flip(struct sketch *sketch, uint64_t field)
{
    for (unsigned part = 0; part < BITS_PER_FIELD; part++, field /= BITS_PER_PART) {
        const unsigned bit = part * BITS_PER_PART + field % BITS_PER_PART;
        sketch->bits[bit / 8] ^= (unsigned char)(1U << bit % 8);
    }
}

/*
 * Adds the fields of `value` to the sketch, and returns a hash of it at `path`. An array counts as
 * one field, since a list that grows is one change. So `sketch` is NULL for the elements of one.
 */
static uint64_t add_value(struct sketch *sketch, uint64_t path, const json_t *value)
{
    uint64_t hash = mix_scalar(path, value);
    if (json_is_object(value)) {
        json_t *object = (json_t *)value;
        for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
            hash += add_value(sketch, mix_bytes(path, bytes_of(json_object_iter_key(at))),
                              json_object_iter_value(at));
        return hash;
    }
    for (size_t i = 0; json_is_array(value) && i < json_array_size(value); i++)
        hash += add_value(NULL, mix(path, i + 1), json_array_get(value, i));
    if (sketch)
        flip(sketch, hash);
    return hash;
}

struct sketch sketch_of(const struct chain *chain)
{
    struct sketch sketch = {0};
    for (enum stage stage = STAGE_CORPUS; stage < STAGE_MODEL; stage++)
        if (chain->stages[stage])
            add_value(&sketch, STAGE_CORPUS + 1, chain->stages[stage]->config);

    const struct node *model = chain->stages[STAGE_MODEL];
    sketch.recipe = add_value(&sketch, STAGE_MODEL + 1, model->config);
    flip(&sketch, mix_bytes(0, bytes_of(model->rules)));

    const char *role;
    json_t *parent;
    json_object_foreach (model->parents, role, parent)
        if (strcmp(role, stage_name(STAGE_ENCODED)) != 0)
            add_value(&sketch, mix_bytes(0, bytes_of(role)), parent);
    return sketch;
}
