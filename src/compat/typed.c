/*
 * IDs for the typed values of TensorFlow Federated. The digest covers the type's canonical JSON
 * and then the value's bytes, which that type makes unambiguous. Both are frozen.
 */
#include "compat/schemes.h"
#include "config/canonical.h"
#include "config/formats/proto/scalar.h"
#include "config/members.h"
#include "config/tree.h"

#include <math.h>

enum {
    MOST_DIMENSIONS = 64,
    COUNT_BITS = 64,
};

enum family {
    FAMILY_BOOL,
    FAMILY_SIGNED,
    FAMILY_UNSIGNED,
    FAMILY_REAL,
    FAMILY_STRING,
};

static const struct dtype {
    const char *name;
    enum family family;
    unsigned bits;
} dtypes[] = {
    {"bool", FAMILY_BOOL, 8},        {"int8", FAMILY_SIGNED, 8},
    {"int16", FAMILY_SIGNED, 16},    {"int32", FAMILY_SIGNED, 32},
    {"int64", FAMILY_SIGNED, 64},    {"uint8", FAMILY_UNSIGNED, 8},
    {"uint16", FAMILY_UNSIGNED, 16}, {"uint32", FAMILY_UNSIGNED, 32},
    {"uint64", FAMILY_UNSIGNED, 64}, {"float32", FAMILY_REAL, 32},
    {"float64", FAMILY_REAL, 64},    {"string", FAMILY_STRING, 0},
};

static const struct dtype *dtype_of(const json_t *type)
{
    const struct bytes name = tree_bytes(json_object_get(type, "dtype"));
    for (size_t i = 0; i < ARRAY_LEN(dtypes); i++)
        if (bytes_are(name, dtypes[i].name))
            return &dtypes[i];
    return NULL;
}

static bool check_type(json_t *type, const struct place *place, struct error *err);

static bool check_tensor(const json_t *type, const struct place *place, struct error *err)
{
    static const struct member members[] = {
        {"dtype", MEMBER_STRING | MEMBER_REQUIRED}, {"shape", MEMBER_ARRAY | MEMBER_REQUIRED}, {0}};
    if (!members_check(type, members, place, err))
        return false;
    if (!dtype_of(type))
        return error_at(err, PLACE_KEY(place, "dtype"),
                        "must be bool, int8 to int64, uint8 to uint64, float32, float64 or string");
    const json_t *shape = json_object_get(type, "shape");
    const struct place *at = PLACE_KEY(place, "shape");
    if (json_array_size(shape) > MOST_DIMENSIONS)
        return error_at(err, at, "has more than %d dimensions", MOST_DIMENSIONS);
    for (size_t i = 0; i < json_array_size(shape); i++)
        if (!member_check(json_array_get(shape, i), MEMBER_COUNT | MEMBER_REQUIRED,
                          PLACE_INDEX(at, i), err))
            return false;
    return true;
}

/* Gives a field without a name the name null, so that the type has one spelling. */
static bool check_struct(const json_t *type, const struct place *place, struct error *err)
{
    static const struct member members[] = {{"struct", MEMBER_ARRAY | MEMBER_REQUIRED}, {0}};
    static const struct member of_field[] = {
        {"name", MEMBER_TEXT}, {"type", MEMBER_OBJECT | MEMBER_REQUIRED}, {0}};
    if (!members_check(type, members, place, err))
        return false;

    SCOPE(scratch);
    json_t *names = scope_json(&scratch, json_object());
    const struct place *fields = PLACE_KEY(place, "struct");
    size_t index;
    json_t *field;
    json_array_foreach (json_object_get(type, "struct"), index, field) {
        const struct place *at = PLACE_INDEX(fields, index);
        if (!members_check(field, of_field, at, err) ||
            !check_type(json_object_get(field, "type"), PLACE_KEY(at, "type"), err))
            return false;
        const char *name = member_text(field, "name");
        if (!name)
            json_object_set_new(field, "name", json_null());
        else if (json_object_get(names, name))
            return error_at(err, PLACE_KEY(at, "name"), "an earlier field has this name");
        else
            json_object_set_new(names, name, json_true());
    }
    return true;
}

static bool check_federated(const json_t *type, const struct place *place, struct error *err)
{
    static const struct member members[] = {{"federated", MEMBER_OBJECT | MEMBER_REQUIRED},
                                            {"placement", MEMBER_STRING | MEMBER_REQUIRED},
                                            {"all_equal", MEMBER_BOOLEAN | MEMBER_REQUIRED},
                                            {0}};
    if (!members_check(type, members, place, err))
        return false;
    const struct bytes placement = tree_bytes(json_object_get(type, "placement"));
    if (!bytes_are(placement, "clients") && !bytes_are(placement, "server"))
        return error_at(err, PLACE_KEY(place, "placement"), "must be \"clients\" or \"server\"");
    return check_type(json_object_get(type, "federated"), PLACE_KEY(place, "federated"), err);
}

static bool check_type(json_t *type, const struct place *place, struct error *err)
{
    if (json_object_get(type, "dtype"))
        return check_tensor(type, place, err);
    if (json_object_get(type, "struct"))
        return check_struct(type, place, err);
    if (json_object_get(type, "federated"))
        return check_federated(type, place, err);
    return (json_is_true(json_object_get(type, "computation")) && json_object_size(type) == 1) ||
           error_at(err, place,
                    "must have dtype, struct or federated, or be {\"computation\": true}");
}

/* Little-endian. */
static void add_bits(struct buffer *out, uint64_t value, unsigned bits)
{
    for (unsigned shift = 0; shift < bits; shift += 8)
        buffer_add_char(out, (char)(value >> shift));
}

static void add_string(struct buffer *out, struct bytes text)
{
    add_bits(out, text.size, COUNT_BITS);
    buffer_add_bytes(out, text);
}

static bool add_element(struct buffer *out, const struct dtype *dtype, const json_t *value,
                        const struct place *place, struct error *err)
{
    struct integer integer;
    double real;
    const bool is_integer = dtype->family == FAMILY_SIGNED || dtype->family == FAMILY_UNSIGNED;

    if (dtype->family == FAMILY_STRING && json_is_string(value))
        add_string(out, tree_bytes(value));
    else if (dtype->family == FAMILY_BOOL && json_is_boolean(value))
        add_bits(out, json_is_true(value), dtype->bits);
    else if (is_integer && integer_of_tree(value, &integer) &&
             integer_fits(integer, dtype->bits, dtype->family == FAMILY_SIGNED))
        add_bits(out, integer_bits(integer), dtype->bits);
    else if (dtype->family == FAMILY_REAL && real_of_tree(value, &real) &&
             (dtype->bits == 64 || !isfinite(real) || isfinite((float)real)))
        add_bits(out, real_bits(real, dtype->bits), dtype->bits);
    else
        return error_at(err, place, "must be one value that fits %s", dtype->name);
    return true;
}

static bool add_tensor(struct buffer *out, const json_t *type, const json_t *value,
                       const struct place *place, struct error *err)
{
    static const struct member of_reference[] = {{"ref", MEMBER_TEXT | MEMBER_REQUIRED}, {0}};
    buffer_add_char(out, json_is_object(value) ? 'r' : 't');
    if (json_is_object(value)) {
        add_string(out, tree_bytes(json_object_get(value, "ref")));
        return members_check(value, of_reference, place, err);
    }

    const struct dtype *dtype = dtype_of(type);
    const json_t *shape = json_object_get(type, "shape");
    if (json_array_size(shape) == 0)
        return add_element(out, dtype, value, place, err);
    double count = 1;
    for (size_t i = 0; i < json_array_size(shape); i++)
        count = fmin(count * json_number_value(json_array_get(shape, i)), 0x1p63);
    if (!json_is_array(value) || (double)json_array_size(value) != count)
        return error_at(err, place, "must be a flat array of %.0f elements, by its shape", count);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!add_element(out, dtype, json_array_get(value, i), PLACE_INDEX(place, i), err))
            return false;
    return true;
}

static bool add_computation(struct buffer *out, const json_t *value, const struct place *place,
                            struct error *err)
{
    static const struct member members[] = {{"hex", MEMBER_STRING | MEMBER_REQUIRED}, {0}};
    if (!members_check(value, members, place, err))
        return false;
    const struct bytes hex = tree_bytes(json_object_get(value, "hex"));
    add_bits(out, hex.size / 2, COUNT_BITS);
    for (size_t i = 0; i < hex.size; i += 2) {
        uint64_t byte;
        if (hex.size % 2 || !integer_parse((struct bytes){hex.data + i, 2}, 16, &byte))
            return error_at(err, PLACE_KEY(place, "hex"), "must be pairs of hex digits");
        add_bits(out, byte, 8);
    }
    return true;
}

static bool add_value(struct buffer *out, const json_t *type, const json_t *value,
                      const struct place *place, struct error *err);

static bool add_struct(struct buffer *out, const json_t *fields, const json_t *value,
                       const struct place *place, struct error *err)
{
    const bool is_by_name = json_is_object(value);
    const size_t count = json_array_size(fields);
    if (is_by_name ? json_object_size(value) != count
                   : !json_is_array(value) || json_array_size(value) != count)
        return error_at(err, place, "must be an array or an object of the struct's %zu fields",
                        count);

    for (size_t i = 0; i < count; i++) {
        const json_t *field = json_array_get(fields, i);
        const struct place at = {place, is_by_name ? member_text(field, "name") : NULL, i};
        const json_t *member =
            is_by_name ? json_object_get(value, at.key) : json_array_get(value, i);
        if (!member)
            return error_at(err, &at, "%s", at.key ? "is missing" : "has no name; use an array");
        if (!add_value(out, json_object_get(field, "type"), member, &at, err))
            return false;
    }
    return true;
}

static bool add_value(struct buffer *out, const json_t *type, const json_t *value,
                      const struct place *place, struct error *err)
{
    if (json_object_get(type, "dtype"))
        return add_tensor(out, type, value, place, err);
    if (json_object_get(type, "struct"))
        return add_struct(out, json_object_get(type, "struct"), value, place, err);
    const json_t *member_type = json_object_get(type, "federated");
    if (!member_type)
        return add_computation(out, value, place, err);
    if (member_bool(type, "all_equal", false))
        return add_value(out, member_type, value, place, err);

    if (!json_is_array(value))
        return error_at(err, place, "must be an array, with a value for each member");
    add_bits(out, json_array_size(value), COUNT_BITS);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!add_value(out, member_type, json_array_get(value, i), PLACE_INDEX(place, i), err))
            return false;
    return true;
}

bool typed_answer(struct scope *scope, const json_t *request, json_t *reply, struct error *err)
{
    static const struct member members[] = {
        {"type", MEMBER_OBJECT | MEMBER_REQUIRED}, {"value", MEMBER_ANY | MEMBER_REQUIRED}, {0}};
    json_t *type = scope_json(scope, json_deep_copy(member_get(request, "type")));
    if (!members_check(request, members, NULL, err) ||
        !check_type(type, PLACE_KEY(NULL, "type"), err))
        return false;

    struct buffer preimage = {.scope = scope};
    canonical_append(&preimage, type);
    if (!add_value(&preimage, type, member_get(request, "value"), PLACE_KEY(NULL, "value"), err))
        return false;
    const struct id id = id_of(buffer_bytes(&preimage));
    json_object_set_new(reply, "id", json_sprintf("typed-sha256:%s", id_hex(&id).text));
    return true;
}
