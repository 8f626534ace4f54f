#include "config/formats/proto/message.h"
#include "config/formats/proto/scalar.h"

static struct integer decode_integer(enum proto_type type, uint64_t bits)
{
    const struct proto_traits *traits = &proto_traits[type];
    if (type == PROTO_BOOL)
        return (struct integer){false, bits != 0};
    if (traits->bits == 32)
        bits = (uint32_t)bits;
    if (type == PROTO_SINT32 || type == PROTO_SINT64)
        return (struct integer){bits & 1, (bits >> 1) + (bits & 1)};
    if (traits->is_signed && bits >> (traits->bits - 1))
        return (struct integer){true, (0 - bits) & (UINT64_MAX >> (64 - traits->bits))};
    return (struct integer){false, bits};
}

static json_t *decode_scalar(const struct proto_field *field, const struct wire_field *wire,
                             struct error *err)
{
    const union {
        uint64_t bits;
        double real;
    } wide = {wire->value};
    const union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)wire->value};

    if (wire->type == WIRE_BYTES)
        return scalar_bytes(field, wire->bytes, err);
    if (proto_traits[field->type].bits)
        return scalar_integer(field, decode_integer(field->type, wire->value), err);
    return scalar_real(field, field->type == PROTO_FLOAT ? narrow.real : wide.real, err);
}

static bool merge(struct reading *reading, const struct proto_message *message, struct bytes bytes,
                  json_t *object, const struct place *place);

static bool read_value(struct reading *reading, const struct proto_message *message, json_t *object,
                       const struct proto_field *field, const struct wire_field *wire,
                       const struct place *place)
{
    struct place storage[2];
    const struct place *at = message_next_place(object, field, place, storage);
    if (field->type == PROTO_GROUP || wire->type != proto_traits[field->type].wire)
        return error_at(reading->err, at, "is not encoded as %s: is this a %s?",
                        proto_traits[field->type].name, message->name);
    /* Protobuf merges a message field that occurs more than once, as when two files are
     * concatenated. */
    json_t *earlier = field->is_repeated ? NULL : json_object_get(object, field->name);
    if (field->message && earlier)
        return merge(reading, field->message, wire->bytes, earlier, at);

    json_t *value = field->message ? message_from_binary(reading, field->message, wire->bytes, at)
                                   : decode_scalar(field, wire, reading->err);
    if (!value)
        return field->message ? false : place_blame(reading->err, at);
    return message_put(reading, message, object, field, value, place);
}

static bool read_packed(struct reading *reading, const struct proto_message *message,
                        json_t *object, const struct proto_field *field, struct bytes bytes,
                        const struct place *place)
{
    for (struct wire_field wire = {.type = proto_traits[field->type].wire}; bytes.size;) {
        if (!wire_take_value(&bytes, &wire, reading->err))
            return place_blame(reading->err, PLACE_KEY(place, field->name));
        if (!read_value(reading, message, object, field, &wire, place))
            return false;
    }
    return true;
}

static bool merge(struct reading *reading, const struct proto_message *message, struct bytes bytes,
                  json_t *object, const struct place *place)
{
    if (!message_enter(reading, message, place))
        return false;
    for (struct wire_field wire; bytes.size;) {
        if (!wire_take(&bytes, &wire, reading->err))
            return place_blame(reading->err, place);
        const struct proto_field *field = proto_field_numbered(message, wire.number);
        if (!field)
            return error_at(reading->err, place, "%s has no field number %u", message->name,
                            wire.number);
        const bool is_packed = field->is_repeated && wire.type == WIRE_BYTES &&
                               proto_traits[field->type].wire != WIRE_BYTES;
        if (is_packed ? !read_packed(reading, message, object, field, wire.bytes, place)
                      : !read_value(reading, message, object, field, &wire, place))
            return false;
    }
    message_leave(reading);
    return true;
}

json_t *message_from_binary(struct reading *reading, const struct proto_message *message,
                            struct bytes bytes, const struct place *place)
{
    json_t *object = json_object();
    if (merge(reading, message, bytes, object, place))
        return object;
    json_decref(object);
    return NULL;
}

bool proto_read_binary(struct scope *scope, const struct proto_message *message, struct bytes bytes,
                       const struct place *place, json_t **tree, struct error *err)
{
    struct reading reading = {.err = err};
    json_t *plain = message_from_binary(&reading, message, bytes, place);
    return message_finish(scope, &reading, message, plain, place, tree);
}
