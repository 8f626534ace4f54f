/* Fields go in order of number, as in protobuf's own writers, and maps in the tree's order. */
#include "config/formats/proto/base64.h"
#include "config/formats/proto/proto.h"
#include "config/formats/proto/scalar.h"
#include "config/tree.h"

/* `value` may also be a map's key, which is always a string. */
static uint64_t encode_number(const struct proto_field *field, const json_t *value)
{
    if (field->type == PROTO_BOOL)
        return json_is_true(value) || bytes_are(tree_bytes(value), "true");
    if (field->type == PROTO_FLOAT || field->type == PROTO_DOUBLE) {
        double real;
        real_of_tree(value, &real);
        return real_bits(real, field->type == PROTO_FLOAT ? 32 : 64);
    }
    if (field->enumeration)
        value = json_object_get(field->enumeration->numbers, json_string_value(value));

    struct integer integer = {0};
    integer_of_tree(value, &integer);
    if (field->type == PROTO_SINT32 || field->type == PROTO_SINT64)
        return 2 * integer.magnitude - integer.is_negative;
    return integer_bits(integer);
}

static void write_value(struct buffer *out, const struct proto_field *field, const json_t *value)
{
    if (field->message) {
        const size_t begun = wire_begin(out, field->number);
        proto_write_binary(out, field->message, value);
        wire_end(out, begun);
        return;
    }
    SCOPE(scratch);
    struct wire_field wire = {field->number, proto_traits[field->type].wire, 0, tree_bytes(value)};
    if (field->type == PROTO_BYTES)
        base64_decode(&scratch, wire.bytes, &wire.bytes);
    else if (wire.type != WIRE_BYTES)
        wire.value = encode_number(field, value);
    (field->is_packed ? wire_put_value : wire_put)(out, &wire);
}

static void write_map(struct buffer *out, const struct proto_field *field, const json_t *map)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)map, key, value) {
        SCOPE(scratch);
        const size_t begun = wire_begin(out, field->number);
        write_value(out, &field->message->fields[0], scope_json(&scratch, json_string(key)));
        write_value(out, &field->message->fields[1], value);
        wire_end(out, begun);
    }
}

static void write_list(struct buffer *out, const struct proto_field *field, const json_t *list)
{
    const size_t begun = field->is_packed ? wire_begin(out, field->number) : 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        write_value(out, field, json_array_get(list, i));
    if (field->is_packed)
        wire_end(out, begun);
}

void proto_write_binary(struct buffer *out, const struct proto_message *message, const json_t *tree)
{
    for (size_t i = 0; i < message->field_count; i++) {
        const struct proto_field *field = &message->fields[i];
        const json_t *value = json_object_get(tree, field->name);
        if (!value)
            continue;
        if (proto_is_map(field))
            write_map(out, field, value);
        else if (field->is_repeated)
            write_list(out, field, value);
        else
            write_value(out, field, value);
    }
}
