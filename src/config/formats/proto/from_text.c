/* Protobuf's text format. */
#include "config/formats/escape.h"
#include "config/formats/position.h"
#include "config/formats/proto/message.h"
#include "config/formats/proto/scalar.h"
#include "config/formats/proto/well_known.h"
#include "config/tree.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

struct parser {
    struct reading reading;
    struct bytes rest;
    const char *token; /* the start of the current token, which errors point to */
    struct buffer string;
};

/* The first byte of the next token, or -1 at the end. */
static int peek(struct parser *parser)
{
    for (bool in_comment = false; parser->rest.size; bytes_take(&parser->rest, 1)) {
        const unsigned char c = (unsigned char)*parser->rest.data;
        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
        /* Text pasted from a page has no-break spaces. */
        if (c == 0xC2 && parser->rest.size > 1 && parser->rest.data[1] == '\xA0')
            bytes_take(&parser->rest, 1);
        else if (!in_comment && !isspace(c))
            break;
    }
    parser->token = parser->rest.data;
    return parser->rest.size ? (unsigned char)*parser->rest.data : -1;
}

static bool accept(struct parser *parser, char c)
{
    if (peek(parser) != c)
        return false;
    bytes_take(&parser->rest, 1);
    return true;
}

/* A name or a number, with any of the bytes in `also`. It may be empty. */
static struct bytes take_word(struct parser *parser, const char *also)
{
    peek(parser);
    size_t size = 0;
    for (; size < parser->rest.size; size++) {
        const unsigned char c = (unsigned char)parser->rest.data[size];
        if (!isalnum(c) && c != '_' && !(c && strchr(also, c)))
            break;
    }
    return bytes_take(&parser->rest, size);
}

/* Adjacent string literals are concatenated. */
static bool take_strings(struct parser *parser)
{
    const char *first = parser->token;
    parser->string.size = 0;
    for (int quote; (quote = peek(parser)) == '"' || quote == '\'';) {
        bytes_take(&parser->rest, 1);
        for (;;) {
            if (parser->rest.size == 0 || *parser->rest.data == '\n')
                return error_set(parser->reading.err, ERROR_INPUT, "the string is not closed");
            const char c = *bytes_take(&parser->rest, 1).data;
            if (c == quote)
                break;
            if (c != '\\')
                buffer_add_char(&parser->string, c);
            else if (!escape_take(&parser->rest, true, &parser->string))
                return error_set(parser->reading.err, ERROR_INPUT,
                                 "the string has an invalid escape; write a backslash as \\\\");
        }
    }
    parser->token = first;
    return true;
}

static bool is_named(struct bytes word, const char *name)
{
    return word.size == strlen(name) && strncasecmp(word.data, name, word.size) == 0;
}

static bool parse_real(struct bytes word, double *real)
{
    *real = is_named(word, "nan") ? NAN : INFINITY;
    if (is_named(word, "nan") || is_named(word, "inf") || is_named(word, "infinity"))
        return true;
    /* A leading zero would make it octal, which a real may not be. */
    if (word.size == 0 || *word.data == '-' || *word.data == '+' ||
        (word.size > 1 && word.data[0] == '0' && isdigit((unsigned char)word.data[1])))
        return false;
    word.size -= tolower((unsigned char)word.data[word.size - 1]) == 'f';
    return real_parse(word, real);
}

static bool parse_integer(struct bytes word, uint64_t *magnitude)
{
    if (bytes_skip(&word, "0x") || bytes_skip(&word, "0X"))
        return integer_parse(word, 16, magnitude);
    return integer_parse(word, word.size && *word.data == '0' ? 8 : 10, magnitude);
}

static json_t *read_scalar(struct parser *parser, const struct proto_field *field)
{
    struct error *err = parser->reading.err;
    const int first = peek(parser);
    if (proto_traits[field->type].wire == WIRE_BYTES) {
        if (first != '"' && first != '\'')
            return scalar_refuse(field, err);
        return take_strings(parser) ? scalar_bytes(field, buffer_bytes(&parser->string), err)
                                    : NULL;
    }

    struct integer integer = {.is_negative = accept(parser, '-')};
    const struct bytes word = take_word(parser, ".+-");
    if (!proto_traits[field->type].bits) {
        double real;
        if (!parse_real(word, &real))
            return scalar_refuse(field, err);
        return scalar_real(field, integer.is_negative ? -real : real, err);
    }
    if (parse_integer(word, &integer.magnitude))
        return scalar_integer(field, integer, err);
    if (field->enumeration && !integer.is_negative)
        return scalar_enum(field, word, err);
    if (field->type == PROTO_BOOL && !integer.is_negative) {
        if (bytes_are(word, "true") || bytes_are(word, "True") || bytes_are(word, "t"))
            return json_true();
        if (bytes_are(word, "false") || bytes_are(word, "False") || bytes_are(word, "f"))
            return json_false();
    }
    return scalar_refuse(field, err);
}

static json_t *read_fields(struct parser *parser, const struct proto_message *message, int end,
                           const struct place *place);

static json_t *read_message(struct parser *parser, const struct proto_message *message,
                            const struct place *place)
{
    if (accept(parser, '{'))
        return read_fields(parser, message, '}', place);
    if (accept(parser, '<'))
        return read_fields(parser, message, '>', place);
    error_at(parser->reading.err, place, "must be a message, between { and }");
    return NULL;
}

static bool read_value(struct parser *parser, const struct proto_message *message, json_t *object,
                       const struct proto_field *field, const struct place *place)
{
    struct place storage[2];
    const struct place *at = message_next_place(object, field, place, storage);
    peek(parser);
    const char *start = parser->token;
    json_t *value =
        field->message ? read_message(parser, field->message, at) : read_scalar(parser, field);
    if (!value)
        return field->message ? false : place_blame(parser->reading.err, at);
    parser->token = start;
    return message_put(&parser->reading, message, object, field, value, place);
}

/* An Any, written out: [type.googleapis.com/Name] { ... }. */
static bool read_any(struct parser *parser, const struct proto_message *message, json_t *object,
                     const struct place *place)
{
    SCOPE(scratch);
    struct error *err = parser->reading.err;
    const struct bytes url = take_word(parser, "./-");
    if (!proto_is_any(message))
        return error_at(err, place, "the extension %.*s is not read", BYTES_ARGS(url));
    if (!accept(parser, ']') || json_object_size(object))
        return error_at(err, place, "expected one type, between [ and ]");
    accept(parser, ':');

    const struct proto_message *type = well_known_any_type(message, url);
    const json_t *content = type ? scope_json(&scratch, read_message(parser, type, place))
                                 : well_known_refuse_type(place, err);
    return content && json_object_update_new(
                          object, well_known_any(&parser->reading, type, url, content)) == 0;
}

static bool read_field(struct parser *parser, const struct proto_message *message, json_t *object,
                       const struct place *place)
{
    struct error *err = parser->reading.err;
    if (accept(parser, '['))
        return read_any(parser, message, object, place);
    const struct bytes name = take_word(parser, "");
    if (name.size == 0)
        return error_at(err, place, "expected the name of a field of %s", message->name);
    const struct proto_field *field = message_field(&parser->reading, message, name, place);
    if (!field)
        return false;

    const struct place *at = PLACE_KEY(place, field->name);
    if (!field->is_repeated && json_object_get(object, field->name))
        return error_at(err, at, "is given twice");
    if (!accept(parser, ':') && !field->message)
        return error_at(err, at, "expected ':' after the name");
    if (!field->is_repeated || !accept(parser, '['))
        return read_value(parser, message, object, field, place);
    if (accept(parser, ']'))
        return true;
    do {
        if (!read_value(parser, message, object, field, place))
            return false;
    } while (accept(parser, ','));
    return accept(parser, ']') || error_at(err, at, "expected ',' or ']'");
}

/* Reads up to and including the byte `end`, which is -1 for the whole text. */
static json_t *read_fields(struct parser *parser, const struct proto_message *message, int end,
                           const struct place *place)
{
    SCOPE(scratch);
    json_t *object = scope_json(&scratch, json_object());
    if (!message_enter(&parser->reading, message, place))
        return NULL;
    for (int next; (next = peek(parser)) != end;) {
        if (next < 0) {
            error_at(parser->reading.err, place, "the text ends before the closing '%c'", end);
            return NULL;
        }
        if (!read_field(parser, message, object, place))
            return NULL;
        if (!accept(parser, ','))
            accept(parser, ';');
    }
    bytes_take(&parser->rest, end >= 0);
    message_leave(&parser->reading);
    return json_incref(object);
}

bool proto_read_text(struct scope *scope, const struct proto_message *message, struct bytes text,
                     const struct place *place, json_t **tree, struct error *err)
{
    SCOPE(scratch);
    bytes_skip(&text, "\uFEFF");
    struct parser parser = {{.err = err}, text, text.data, {.scope = &scratch}};
    json_t *plain = read_fields(&parser, message, -1, place);
    if (!plain)
        return position_blame(err, text, (size_t)(parser.token - text.data));
    return message_finish(scope, &parser.reading, message, plain, place, tree);
}

struct bytes proto_first_name(const json_t *config)
{
    if (json_object_size(config))
        return bytes_of(json_object_iter_key(json_object_iter((json_t *)config)));
    struct parser parser = {.rest = tree_bytes(config)};
    if (!parser.rest.data || bytes_skip(&parser.rest, PROTO_BINARY_PREFIX))
        return bytes_of("");
    bytes_skip(&parser.rest, "\uFEFF");
    return take_word(&parser, "");
}
