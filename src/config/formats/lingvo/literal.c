#include "config/formats/lingvo/literal.h"

#include "config/formats/escape.h"
#include "config/formats/lingvo/params_text.h"
#include "config/formats/proto/proto.h"
#include "config/formats/proto/scalar.h"
#include "config/tree.h"

#include <ctype.h>
#include <stdlib.h>

static json_t *refuse(struct literal_reader *reader, const char *why)
{
    error_set(reader->err, ERROR_INPUT, "%s", why);
    return NULL;
}

static struct bytes trimmed(const char *start, const char *end)
{
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return (struct bytes){start, (size_t)(end - start)};
}

struct bytes literal_line(const struct literal_reader *reader)
{
    const char *newline = memchr(reader->at, '\n', (size_t)(reader->end - reader->at));
    return trimmed(reader->at, newline ? newline : reader->end);
}

static bool ends_line(const struct literal_reader *reader, const char *at)
{
    at += strspn(at, " \t\r");
    return at == reader->end || *at == '\n';
}

static bool is_among(struct bytes word, const char *const *words)
{
    while (*words && !bytes_are(word, *words))
        words++;
    return *words != NULL;
}

#define IS_AMONG(word, ...) is_among(word, (const char *const[]){__VA_ARGS__, NULL})

bool literal_is_identifier(struct bytes word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!isalnum((unsigned char)word.data[i]) && word.data[i] != '_')
            return false;
    return word.size && !isdigit((unsigned char)*word.data);
}

/* These are also what Lingvo prints, in place of its value, for a numpy scalar. */
static bool is_numpy_dtype(struct bytes word)
{
    return IS_AMONG(word, "bool", "float16", "float32", "float64", "int8", "int16", "int32",
                    "int64", "uint8", "uint16", "uint32", "uint64", "complex64", "complex128");
}

bool literal_is_dtype(struct bytes word)
{
    return is_numpy_dtype(word) || IS_AMONG(word, "bfloat16", "string", "qint8", "qint16", "qint32",
                                            "quint8", "quint16", "resource", "variant");
}

/* None, a bool or a number; or NULL. */
static json_t *plain_value(struct bytes word)
{
    if (IS_AMONG(word, "NoneType", "None"))
        return json_null();
    if (IS_AMONG(word, "True", "False", "true", "false"))
        return json_boolean(tolower((unsigned char)*word.data) == 't');
    if (IS_AMONG(word, "nan", "inf", "-inf"))
        return tree_double(strtod(word.data, NULL));

    struct bytes digits = word;
    bytes_skip(&digits, "-");
    if (digits.size && *digits.data != '0' && strspn(digits.data, "0123456789") == digits.size)
        return tree_integer(word);
    double real;
    if (!real_parse(word, &real))
        return NULL;
    return bytes_are(digits, "0") ? json_integer(0) : json_real(real);
}

bool literal_is_plain(struct bytes word)
{
    SCOPE(scratch);
    return scope_json(&scratch, plain_value(word)) != NULL;
}

static json_t *tagged(const char *tag, struct bytes text)
{
    return json_pack("{ss%}", tag, text.data, text.size);
}

/* Reads a quoted string. If it is the parameter's whole value (`is_whole`), Lingvo wrote it: it
 * runs to a quote that ends a line, and only quotes and backslashes are escaped. Inside a container
 * it has Python's escapes. */
static json_t *read_string(struct literal_reader *reader, bool is_whole)
{
    const char quote = *reader->at;
    struct buffer *string = &reader->string;
    string->size = 0;
    for (const char *c = reader->at + 1; c < reader->end;) {
        if (*c == quote && (!is_whole || ends_line(reader, c + 1))) {
            reader->at = c + 1;
            return json_stringn_nocheck(buffer_bytes(string).data, string->size);
        }
        if (*c != '\\' || (is_whole && c[1] != '\\' && c[1] != '\'' && c[1] != '"')) {
            buffer_add_char(string, *c++);
            continue;
        }
        struct bytes rest = {c + 1, (size_t)(reader->end - c - 1)};
        if (!escape_take(&rest, false, string))
            return refuse(reader, "the string has an invalid escape");
        c = rest.data;
    }
    return refuse(reader, "the string is not closed");
}

/* Anything else in a container, such as <Mode.TRAIN: 1>, is kept as it is written. */
static json_t *read_atom(struct literal_reader *reader)
{
    const char *c = reader->at;
    for (int depth = 0; *c && *c != '\n' && (depth || !strchr(",:)]}>", *c)); c++)
        depth += (strchr("(<", *c) != NULL) - (strchr(")>", *c) != NULL);
    const struct bytes word = trimmed(reader->at, c);
    if (word.size == 0)
        return refuse(reader, "expected a value");
    if (bytes_are(word, "..."))
        return refuse(reader, LINGVO_ELIDED);
    reader->at = c;
    json_t *value = plain_value(word);
    return value ? value : tagged("textVal", word);
}

static void skip_space(struct literal_reader *reader)
{
    reader->at += strspn(reader->at, " \t\r\n");
}

static bool accept(struct literal_reader *reader, char c)
{
    skip_space(reader);
    const bool is_there = *reader->at == c;
    reader->at += is_there;
    return is_there;
}

/* Makes a dict from `parts`, in which keys and values alternate. Unless the keys are distinct
 * strings, the flat list is kept, as `pairsVal`. */
static json_t *dict_of(json_t *parts)
{
    json_t *dict = json_object();
    for (size_t i = 0; i < json_array_size(parts); i += 2) {
        const struct bytes key = tree_bytes(json_array_get(parts, i));
        if (key.data && strlen(key.data) == key.size)
            json_object_set(dict, key.data, json_array_get(parts, i + 1));
    }
    if (2 * json_object_size(dict) == json_array_size(parts))
        return json_pack("{so}", "dictVal", dict);
    json_decref(dict);
    return json_pack("{sO}", "pairsVal", parts);
}

static json_t *read_element(struct literal_reader *reader, int depth);

static json_t *read_container(struct literal_reader *reader, int depth)
{
    SCOPE(scratch);
    const char open = *reader->at++;
    const char close = (char)(open == '(' ? ')' : open == '[' ? ']' : '}');
    json_t *parts = scope_json(&scratch, json_array());
    for (bool is_closed = accept(reader, close); !is_closed;) {
        if (json_array_append_new(parts, read_element(reader, depth)) != 0)
            return NULL;
        if (open == '{' && !accept(reader, ':'))
            return refuse(reader, "expected ':' after the key");
        if (open == '{' && json_array_append_new(parts, read_element(reader, depth)) != 0)
            return NULL;
        const bool has_comma = accept(reader, ',');
        is_closed = accept(reader, close);
        if (!is_closed && !has_comma)
            return refuse(reader, "expected ',' or the closing bracket");
    }
    if (open == '{')
        return dict_of(parts);
    return open == '(' ? json_pack("{sO}", "tupleVal", parts) : json_incref(parts);
}

static bool is_within_limits(struct literal_reader *reader, int depth)
{
    if (depth > PROTO_MAX_DEPTH)
        return error_set(reader->err, ERROR_INPUT, "nested more than %d deep", PROTO_MAX_DEPTH);
    return ++reader->values <= PROTO_MAX_VALUES ||
           error_set(reader->err, ERROR_TOO_LARGE, "more than %d values", PROTO_MAX_VALUES);
}

static bool is_at(const struct literal_reader *reader, const char *bytes)
{
    return *reader->at && strchr(bytes, *reader->at);
}

static json_t *read_element(struct literal_reader *reader, int depth)
{
    skip_space(reader);
    if (!is_within_limits(reader, depth))
        return NULL;
    if (is_at(reader, "([{"))
        return read_container(reader, depth + 1);
    return is_at(reader, "'\"") ? read_string(reader, false) : read_atom(reader);
}

static bool is_enum(struct bytes word)
{
    const char *dot = memchr(word.data, '.', word.size);
    const size_t size = dot ? (size_t)(dot - word.data) : 0;
    return literal_is_identifier((struct bytes){word.data, size}) &&
           literal_is_identifier((struct bytes){dot + 1, word.size - size - 1});
}

/* Whether a parameter's name says that it holds a dtype, as `fprop_dtype` and `data_type` do, but
 * not `num_types`. */
static bool names_a_dtype(const char *name)
{
    const char *underscore = strrchr(name, '_');
    return strstr(name, "dtype") || strcmp(underscore ? underscore + 1 : name, "type") == 0;
}

/* Reads an unquoted value, or returns NULL. For a value that it cannot print, Lingvo prints the
 * type's name. We refuse those, since different values would then share an ID. */
static json_t *word_value(struct bytes word, const char *name)
{
    if (bytes_skip(&word, "type/"))
        return tagged("typeVal", word);
    if (bytes_skip(&word, "proto/"))
        return tagged("protoVal", word);
    if (is_enum(word))
        return tagged("enumVal", word);
    if (literal_is_dtype(word) && (!is_numpy_dtype(word) || names_a_dtype(name)))
        return tagged("dtypeVal", word);
    return plain_value(word);
}

json_t *literal_read(struct literal_reader *reader, const char *name, int depth)
{
    if (!is_within_limits(reader, depth))
        return NULL;
    if (is_at(reader, "'\""))
        return read_string(reader, true);
    if (is_at(reader, "([{")) {
        json_t *value = read_container(reader, depth + 1);
        if (!value || ends_line(reader, reader->at))
            return value;
        json_decref(value);
        return refuse(reader, "expected the end of the line");
    }

    const struct bytes word = literal_line(reader);
    json_t *value = word_value(word, name);
    if (value)
        reader->at += word.size;
    else if (literal_is_identifier(word))
        refuse(reader, "this names the value's type and not the value, so two configs could look "
                       "alike; write the value here, in quotes if need be, or use params.pbtxt");
    else
        refuse(reader, "expected a value: a number, a quoted string, True, NoneType, a list, ...");
    return value;
}
