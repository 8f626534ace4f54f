#include "config/formats/proto/well_known.h"

#include "config/formats/proto/base64.h"
#include "config/formats/proto/scalar.h"
#include "config/tree.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

enum form {
    FORM_NONE,
    FORM_SOLE_FIELD, /* the value of its one field */
    FORM_VALUE,
    FORM_DURATION,
    FORM_TIMESTAMP,
    FORM_FIELD_MASK,
    FORM_ANY,
};

static const struct {
    const char *name;
    enum form form;
} forms[] = {
    {"DoubleValue", FORM_SOLE_FIELD}, {"FloatValue", FORM_SOLE_FIELD},
    {"Int64Value", FORM_SOLE_FIELD},  {"UInt64Value", FORM_SOLE_FIELD},
    {"Int32Value", FORM_SOLE_FIELD},  {"UInt32Value", FORM_SOLE_FIELD},
    {"BoolValue", FORM_SOLE_FIELD},   {"StringValue", FORM_SOLE_FIELD},
    {"BytesValue", FORM_SOLE_FIELD},  {"Struct", FORM_SOLE_FIELD},
    {"ListValue", FORM_SOLE_FIELD},   {"Value", FORM_VALUE},
    {"Duration", FORM_DURATION},      {"Timestamp", FORM_TIMESTAMP},
    {"FieldMask", FORM_FIELD_MASK},   {"Any", FORM_ANY},
};

/* Protobuf's bounds: the years 1 to 9999, and 10,000 years either way. */
#define EARLIEST_SECOND (-62135596800)
#define LATEST_SECOND 253402300799
#define LONGEST_DURATION 315576000000
enum {
    NANOS_PER_SECOND = 1000000000
};

static enum form form_of(const struct proto_message *message)
{
    struct bytes name = bytes_of(message->name);
    if (message->field_count && bytes_skip(&name, "google.protobuf."))
        for (size_t i = 0; i < ARRAY_LEN(forms); i++)
            if (bytes_are(name, forms[i].name))
                return forms[i].form;
    return FORM_NONE;
}

bool well_known_is(const struct proto_message *message)
{
    return form_of(message) != FORM_NONE;
}

bool well_known_takes_null(const struct proto_field *field)
{
    if (field->message)
        return form_of(field->message) == FORM_VALUE;
    return field->enumeration && strcmp(field->type_name, "google.protobuf.NullValue") == 0;
}

static json_t *refuse(const struct proto_message *message, const struct place *place,
                      struct error *err)
{
    static const char *const examples[] = {
        [FORM_VALUE] = "a finite number, a string, a boolean, null, an object or an array",
        [FORM_DURATION] = "\"1.5s\"",
        [FORM_TIMESTAMP] = "\"2024-05-01T12:00:00Z\"",
        [FORM_FIELD_MASK] = "\"model.numLayers,seed\"",
        [FORM_ANY] = "an object with an \"@type\"",
    };
    error_at(err, place, "must be a valid %s, such as %s", message->name,
             examples[form_of(message)]);
    return NULL;
}

static struct bytes take_digits(struct bytes *text)
{
    size_t count = 0;
    while (count < text->size && isdigit((unsigned char)text->data[count]))
        count++;
    return bytes_take(text, count);
}

/* Takes a point and up to nine digits, if there is a point. */
static bool take_nanos(struct bytes *text, uint64_t *nanos)
{
    *nanos = 0;
    if (!bytes_skip(text, "."))
        return true;
    const struct bytes digits = take_digits(text);
    if (digits.size > 9 || !integer_parse(digits, 10, nanos))
        return false;
    for (size_t i = digits.size; i < 9; i++)
        *nanos *= 10;
    return true;
}

static json_t *unfold_duration(struct bytes text)
{
    const json_int_t sign = bytes_skip(&text, "-") ? -1 : 1;
    uint64_t seconds;
    uint64_t nanos;
    if (!integer_parse(take_digits(&text), 10, &seconds) || seconds > LONGEST_DURATION ||
        !take_nanos(&text, &nanos) || !bytes_are(text, "s"))
        return NULL;
    return json_pack("{sIsI}", "seconds", sign * (json_int_t)seconds, "nanos",
                     sign * (json_int_t)nanos);
}

/* `text` ends in a NUL, as any string of a tree does. */
static json_t *unfold_timestamp(struct bytes text)
{
    struct tm parts = {0};
    struct tm zone = {0};
    const char *end = text.data + text.size;
    const char *fraction = strptime(text.data, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!fraction)
        return NULL;
    text = (struct bytes){fraction, (size_t)(end - fraction)};
    uint64_t nanos;
    if (!take_nanos(&text, &nanos) || strptime(text.data, "%z", &zone) != end)
        return NULL;
    const int day = parts.tm_mday;
    const json_int_t seconds = timegm(&parts) - zone.tm_gmtoff;
    if (parts.tm_mday != day)
        return NULL;
    return json_pack("{sIsI}", "seconds", seconds, "nanos", (json_int_t)nanos);
}

static json_t *fold_time(enum form form, const json_t *plain)
{
    SCOPE(scratch);
    const json_t *given = json_object_get(plain, "seconds");
    const time_t seconds = json_integer_value(given);
    const int64_t nanos = json_integer_value(json_object_get(plain, "nanos"));
    if ((given && !json_is_integer(given)) || nanos <= -NANOS_PER_SECOND ||
        nanos >= NANOS_PER_SECOND)
        return NULL;
    const int digits = nanos == 0 ? -1 : nanos % 1000000 == 0 ? 3 : nanos % 1000 == 0 ? 6 : 9;
    const char *all = scope_format(&scratch, ".%09" PRId64, imaxabs(nanos));
    const char *fraction = scope_text(&scratch, (struct bytes){all, (size_t)digits + 1});

    if (form == FORM_DURATION) {
        if (seconds < -LONGEST_DURATION || seconds > LONGEST_DURATION ||
            (seconds < 0 && nanos > 0) || (seconds > 0 && nanos < 0))
            return NULL;
        return json_sprintf("%s%jd%ss", seconds < 0 || nanos < 0 ? "-" : "", imaxabs(seconds),
                            fraction);
    }
    struct tm parts;
    if (seconds < EARLIEST_SECOND || seconds > LATEST_SECOND || nanos < 0 ||
        !gmtime_r(&seconds, &parts))
        return NULL;
    return json_sprintf("%04d-%02d-%02dT%02d:%02d:%02d%sZ", parts.tm_year + 1900, parts.tm_mon + 1,
                        parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, fraction);
}

static json_t *unfold_field_mask(struct bytes text)
{
    SCOPE(scratch);
    json_t *paths = json_array();
    struct buffer path = {.scope = &scratch};
    for (size_t i = 0; text.size && i <= text.size; i++) {
        if (i == text.size || text.data[i] == ',') {
            json_array_append_new(paths, json_stringn(buffer_text(&path), path.size));
            path.size = 0;
            continue;
        }
        if (isupper((unsigned char)text.data[i]))
            buffer_add_char(&path, '_');
        buffer_add_char(&path, (char)tolower((unsigned char)text.data[i]));
    }
    return json_pack("{so}", "paths", paths);
}

/* Returns NULL for a path that would not survive the round trip through camel case. */
static json_t *fold_field_mask(const json_t *plain)
{
    SCOPE(scratch);
    const json_t *paths = json_object_get(plain, "paths");
    struct buffer text = {.scope = &scratch};
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const struct bytes path = tree_bytes(json_array_get(paths, i));
        buffer_add(&text, i ? "," : "");
        for (size_t j = 0; j < path.size; j++) {
            const bool is_capital = path.data[j] == '_' && islower((unsigned char)path.data[j + 1]);
            buffer_add_char(&text, (char)(is_capital ? toupper(path.data[++j]) : path.data[j]));
        }
    }
    const json_t *again = scope_json(&scratch, unfold_field_mask(buffer_bytes(&text)));
    if (paths && !json_equal(paths, json_object_get(again, "paths")))
        return NULL;
    return json_stringn(buffer_bytes(&text).data, text.size);
}

const struct proto_message *well_known_any_type(const struct proto_message *any, struct bytes url)
{
    SCOPE(scratch);
    const char *slash = strrchr(scope_text(&scratch, url), '/');
    return slash ? proto_message_named(any->set, slash + 1) : NULL;
}

json_t *well_known_refuse_type(const struct place *place, struct error *err)
{
    error_at(err, place, "this Any holds a type that is not in the descriptor set");
    return NULL;
}

/* Each Any is a copy of all that it holds, so nesting them multiplies the work. */
static bool count_packed(struct reading *reading, size_t size)
{
    reading->packed += size;
    return reading->packed <= PROTO_MAX_PACKED_MIB * MIB ||
           error_set(reading->err, ERROR_TOO_LARGE, "the Any messages hold more than %d MiB in all",
                     PROTO_MAX_PACKED_MIB);
}

json_t *well_known_any(struct reading *reading, const struct proto_message *type, struct bytes url,
                       const json_t *plain)
{
    SCOPE(scratch);
    struct buffer wire = {.scope = &scratch};
    proto_write_binary(&wire, type, plain);
    if (!count_packed(reading, wire.size))
        return NULL;
    return json_pack("{ss%ss}", "type_url", url.data, url.size, "value",
                     base64_encode(&scratch, buffer_bytes(&wire)).data);
}

static json_t *unfold_any(struct reading *reading, const struct proto_message *message,
                          const json_t *json, const struct place *place)
{
    SCOPE(scratch);
    if (json_is_object(json) && json_object_size(json) == 0)
        return json_object();
    const struct bytes url = tree_bytes(json_object_get(json, "@type"));
    if (!url.data)
        return refuse(message, place, reading->err);
    const struct proto_message *type = well_known_any_type(message, url);
    if (!type)
        return well_known_refuse_type(place, reading->err);

    json_t *content = scope_json(&scratch, json_copy((json_t *)json));
    json_object_del(content, "@type");
    if (well_known_is(type))
        content = json_object_size(content) == 1 ? json_object_get(content, "value") : NULL;
    if (!content)
        return refuse(message, place, reading->err);
    const json_t *plain = scope_json(&scratch, message_from_json(reading, type, content, place));
    return plain ? well_known_any(reading, type, url, plain) : NULL;
}

static json_t *fold_any(struct reading *reading, const struct proto_message *message, json_t *plain,
                        const struct place *place)
{
    SCOPE(scratch);
    if (json_object_size(plain) == 0)
        return json_object();
    json_t *url = json_object_get(plain, "type_url");
    const struct proto_message *type = well_known_any_type(message, tree_bytes(url));
    struct bytes wire;
    if (!type)
        return well_known_refuse_type(place, reading->err);
    if (!base64_decode(&scratch, tree_bytes(json_object_get(plain, "value")), &wire))
        return refuse(message, place, reading->err);
    if (!count_packed(reading, wire.size))
        return NULL;

    json_t *content = scope_json(&scratch, message_from_binary(reading, type, wire, place));
    json_t *folded = content ? well_known_fold(reading, type, content, place) : NULL;
    if (folded && well_known_is(type))
        folded = json_pack("{so}", "value", folded);
    if (folded)
        json_object_set(folded, "@type", url);
    return folded;
}

json_t *well_known_unfold(struct reading *reading, const struct proto_message *message,
                          const json_t *json, const struct place *place)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "struct_value", [JSON_ARRAY] = "list_value",
        [JSON_STRING] = "string_value", [JSON_INTEGER] = "number_value",
        [JSON_REAL] = "number_value",   [JSON_TRUE] = "bool_value",
        [JSON_FALSE] = "bool_value",    [JSON_NULL] = "null_value",
    };
    const enum form form = form_of(message);
    if (form == FORM_ANY)
        return unfold_any(reading, message, json, place);
    if (form == FORM_VALUE)
        return json_pack("{sO}", kinds[json_typeof(json)], json);
    if (form == FORM_SOLE_FIELD)
        return json_pack("{sO}", message->fields[0].name, json);

    const struct bytes text = tree_bytes(json);
    json_t *plain = !text.data               ? NULL
                    : form == FORM_DURATION  ? unfold_duration(text)
                    : form == FORM_TIMESTAMP ? unfold_timestamp(text)
                                             : unfold_field_mask(text);
    return plain ? plain : refuse(message, place, reading->err);
}

static json_t *fold_sole_field(const struct proto_field *field, const json_t *plain)
{
    json_t *value = json_object_get(plain, field->name);
    if (value)
        return json_incref(value);
    return field->is_repeated && !proto_is_map(field) ? json_array() : message_default(field);
}

/* Returns NULL for a Value that is empty or not finite, since JSON cannot express it. */
static json_t *fold_value(json_t *plain)
{
    if (json_is_string(json_object_get(plain, "number_value")))
        return NULL;
    return json_incref(json_object_iter_value(json_object_iter(plain)));
}

static json_t *fold_one(struct reading *reading, const struct proto_field *field, json_t *value,
                        const struct place *place)
{
    if (field->message)
        return well_known_fold(reading, field->message, value, place);
    return well_known_takes_null(field) ? json_null() : json_incref(value);
}

static json_t *fold_field(struct reading *reading, const struct proto_field *field, json_t *values,
                          const struct place *place)
{
    if (!field->is_repeated)
        return fold_one(reading, field, values, place);
    size_t index;
    const char *key;
    json_t *value;
    json_array_foreach (values, index, value)
        if (json_array_set_new(values, index,
                               fold_one(reading, field, value, PLACE_INDEX(place, index))) != 0)
            return NULL;
    json_object_foreach (values, key, value)
        if (json_object_set_new(
                values, key,
                fold_one(reading, &field->message->fields[1], value, PLACE_KEY(place, key))) != 0)
            return NULL;
    return json_incref(values);
}

static json_t *fold_self(struct reading *reading, const struct proto_message *message,
                         json_t *plain, const struct place *place)
{
    const enum form form = form_of(message);
    if (form == FORM_NONE)
        return json_incref(plain);
    if (form == FORM_ANY)
        return fold_any(reading, message, plain, place);
    json_t *folded = form == FORM_SOLE_FIELD   ? fold_sole_field(&message->fields[0], plain)
                     : form == FORM_VALUE      ? fold_value(plain)
                     : form == FORM_FIELD_MASK ? fold_field_mask(plain)
                                               : fold_time(form, plain);
    return folded ? folded : refuse(message, place, reading->err);
}

json_t *well_known_fold(struct reading *reading, const struct proto_message *message, json_t *plain,
                        const struct place *place)
{
    if (!message_enter(reading, message, place))
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach (plain, name, value) {
        const struct proto_field *field = proto_field_named(message, bytes_of(name));
        const struct place *at = well_known_is(message) ? place : PLACE_KEY(place, name);
        if (field && json_object_set_new(plain, name, fold_field(reading, field, value, at)) != 0)
            return NULL;
    }
    json_t *folded = fold_self(reading, message, plain, place);
    message_leave(reading);
    return folded;
}
