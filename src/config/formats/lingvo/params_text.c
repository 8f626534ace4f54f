#include "config/formats/lingvo/params_text.h"

#include "config/formats/lingvo/literal.h"
#include "config/formats/position.h"
#include "config/formats/proto/proto.h"
#include "config/tree.h"

#include <ctype.h>

struct parser {
    struct literal_reader reader;
    json_t *root;
    const struct place *place;
    struct bytes first_key;
    bool in_types; /* in the block of `key : type` that may follow the values */
};

/* A key: `task.layers[0].dim` has three parts, and the second is `layers[0]`. */
struct key {
    struct bytes text;
    struct place parts[PROTO_MAX_DEPTH];
    int count;
};

static size_t name_size(struct bytes text)
{
    size_t size = 0;
    while (size < text.size && (islower((unsigned char)text.data[size]) || text.data[size] == '_' ||
                                (size && isdigit((unsigned char)text.data[size]))))
        size++;
    return size;
}

bool params_is_name(struct bytes name)
{
    return name.size && name_size(name) == name.size;
}

/* Brackets may hold anything, dots and colons too. */
static size_t part_size(struct bytes line)
{
    size_t size = name_size(line);
    for (int depth = 0; size && size < line.size && line.data[size]; size++) {
        if (depth == 0 && line.data[size] != '[')
            break;
        depth += (line.data[size] == '[') - (line.data[size] == ']');
    }
    return size;
}

static bool read_key(struct scope *scope, struct parser *parser, struct key *key)
{
    struct literal_reader *reader = &parser->reader;
    const struct bytes line = literal_line(reader);
    const struct place *parent = parser->place;
    key->count = 0;
    for (bool has_more = true; has_more; reader->at += has_more) {
        const size_t size =
            part_size((struct bytes){reader->at, line.size - (size_t)(reader->at - line.data)});
        if (size == 0)
            return error_set(reader->err, ERROR_INPUT,
                             "expected a parameter's name, in lower case, as in 'task.name : 1'");
        if (key->count == PROTO_MAX_DEPTH)
            return error_set(reader->err, ERROR_INPUT, "nested more than %d deep", PROTO_MAX_DEPTH);
        key->parts[key->count] =
            (struct place){parent, scope_text(scope, (struct bytes){reader->at, size}), 0};
        parent = &key->parts[key->count++];
        reader->at += size;
        has_more = *reader->at == '.';
    }
    key->text = (struct bytes){line.data, (size_t)(reader->at - line.data)};
    reader->at += strspn(reader->at, " \t");
    if (*reader->at != ':')
        return error_at(reader->err, parent, "expected ':' after the key");
    reader->at += 1 + strspn(reader->at + 1, " \t");
    return true;
}

/* Tells a Params from a tagged value, whose one key ends in "Val", as `dictVal` does. No
 * parameter's name can end that way. */
static bool is_params(json_t *value)
{
    void *first = json_object_iter(value);
    const size_t size = json_object_iter_key_len(first);
    return json_is_object(value) &&
           (size < 3 || strcmp(json_object_iter_key(first) + size - 3, "Val") != 0);
}

/* The Params that holds the last part of `key`, made if need be; or NULL after an error. */
static json_t *holder_of(struct parser *parser, const struct key *key)
{
    json_t *holder = parser->root;
    for (int i = 0; i < key->count; i++) {
        const bool is_last = i == key->count - 1;
        json_t *known = json_object_get(holder, key->parts[i].key);
        if (known && is_params(known) == is_last) {
            error_at(parser->reader.err, &key->parts[i],
                     "has both a value and parameters below it");
            return NULL;
        }
        if (!known && !is_last) {
            json_object_set_new(holder, key->parts[i].key, known = json_object());
            parser->reader.values++;
        }
        holder = is_last ? holder : known;
    }
    return holder;
}

/* Whether `word` names the type of the value that a key already has, rather than another value. */
static bool names_type_of(struct bytes word, const json_t *value)
{
    if (!value || !literal_is_identifier(word))
        return false;
    if (bytes_are(word, "NoneType"))
        return json_is_null(value);
    if (bytes_are(word, "bool"))
        return json_is_boolean(value);
    return !literal_is_dtype(word) && !literal_is_plain(word);
}

static bool read_entry(struct parser *parser, bool follows_gap)
{
    SCOPE(scratch);
    struct literal_reader *reader = &parser->reader;
    struct key key;
    json_t *holder = read_key(&scratch, parser, &key) ? holder_of(parser, &key) : NULL;
    if (!holder)
        return false;
    const struct place *place = &key.parts[key.count - 1];
    const struct bytes word = literal_line(reader);
    /* The block of types begins with two blank lines and the first key again. */
    if (parser->in_types || (follows_gap && bytes_equal(key.text, parser->first_key))) {
        const bool is_type = names_type_of(word, json_object_get(holder, place->key));
        if (parser->in_types && !is_type)
            return error_at(reader->err, place, "expected the type of a value given above");
        parser->in_types = is_type;
    }
    if (!parser->first_key.data)
        parser->first_key = key.text;
    if (parser->in_types) {
        reader->at += word.size;
        return true;
    }
    /* As in Lingvo, a later entry replaces an earlier one. */
    json_t *value = literal_read(reader, place->key, key.count);
    return json_object_set_new(holder, place->key, value) == 0 || place_blame(reader->err, place);
}

/* Returns a NUL-terminated copy whose lines end in LF. Line ends are converted only if all are CR
 * or all are CRLF; otherwise a CR is part of a string. */
static struct bytes with_plain_lines(struct scope *scope, struct bytes text)
{
    char *copy = scope_text(scope, text);
    const bool has_only_returns = !memchr(copy, '\n', text.size);
    for (size_t i = 0; has_only_returns && i < text.size; i++)
        if (copy[i] == '\r')
            copy[i] = '\n';
    for (size_t i = 0; i < text.size; i++)
        if (copy[i] == '\n' && (i == 0 || copy[i - 1] != '\r'))
            return (struct bytes){copy, text.size};
    size_t size = 0;
    for (size_t i = 0; i <= text.size; i++)
        if (copy[i] != '\r' || copy[i + 1] != '\n')
            copy[size++] = copy[i];
    return (struct bytes){copy, size - 1};
}

bool params_text_read(struct scope *scope, struct bytes text, const struct place *place,
                      json_t **tree, struct error *err)
{
    SCOPE(scratch);
    bytes_skip(&text, "\uFEFF");
    text = with_plain_lines(&scratch, text);
    *tree = scope_json(scope, json_object());
    struct parser parser = {
        .reader = {text.data, text.data + text.size, .string.scope = &scratch, .err = err},
        .root = *tree,
        .place = place};

    struct literal_reader *reader = &parser.reader;
    for (int newlines = 0; reader->at < reader->end;) {
        if (isspace((unsigned char)*reader->at)) {
            newlines += *reader->at++ == '\n';
        } else if (*reader->at == '#') {
            reader->at += literal_line(reader).size;
        } else {
            if (!read_entry(&parser, newlines > 2))
                return position_blame(err, text, (size_t)(reader->at - text.data));
            newlines = 0;
        }
    }
    return true;
}
