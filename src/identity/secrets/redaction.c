#include "identity/secrets/redaction.h"

#include "base/writer.h"
#include "config/canonical.h"
#include "config/tree.h"
#include "identity/secrets/guess.h"

enum {
    TAIL_BITS = 16
};

/* Of the bytes before `end`. Tokens often begin alike, but seldom end so. */
static unsigned tail_before(const char *end)
{
    const uint64_t last =
        bytes_little_endian((struct bytes){end - REDACTION_MIN_SIZE, REDACTION_MIN_SIZE});
    return (unsigned)(last * 0x9E3779B97F4A7C15U >> (64 - TAIL_BITS));
}

struct redaction redaction_of(struct bytes text)
{
    return (struct redaction){id_of(text), text.size, tail_before(text.data + text.size),
                              .is_plain = !guess_looks_random(text)};
}

const char *redaction_marker(struct scope *scope, const struct redaction *redaction)
{
    return scope_format(scope, REDACTION_MARK "%s", id_short(&redaction->digest).text);
}

struct redactions redactions_open(struct scope *scope, const struct redaction *items, size_t count)
{
    if (count == 0)
        return (struct redactions){0};
    uint16_t *first = SCOPE_ARRAY(scope, uint16_t, 1U << TAIL_BITS);
    uint16_t *next = SCOPE_ARRAY(scope, uint16_t, count);
    for (size_t i = count; i-- > 0;) {
        next[i] = first[items[i].tail];
        first[items[i].tail] = (uint16_t)(i + 1);
    }
    return (struct redactions){items, count, first, next};
}

static bool ends_at(const struct redaction *redaction, struct bytes text, size_t end)
{
    if (end < redaction->size || tail_before(text.data + end) != redaction->tail)
        return false;
    const struct id digest =
        id_of((struct bytes){text.data + end - redaction->size, redaction->size});
    return id_equal(&digest, &redaction->digest);
}

/* The earliest redaction from `from` on whose text is there; or else their count. */
static size_t find_earliest(const struct redactions *all, size_t from, struct bytes text)
{
    size_t earliest = all->count;
    for (size_t end = REDACTION_MIN_SIZE; from < earliest && end <= text.size; end++)
        for (size_t number = all->first[tail_before(text.data + end)]; number && number <= earliest;
             number = all->next[number - 1])
            if (number > from && ends_at(&all->items[number - 1], text, end))
                earliest = number - 1;
    return earliest;
}

static struct bytes replace(struct scope *scope, const struct redaction *redaction,
                            struct bytes text)
{
    struct buffer out = {.scope = scope};
    const char *marker = redaction_marker(scope, redaction);
    for (size_t end = redaction->size; end <= text.size; end++) {
        if (!ends_at(redaction, text, end))
            continue;
        buffer_append(&out, bytes_take(&text, end).data, end - redaction->size);
        buffer_add(&out, marker);
        end = redaction->size - 1;
    }
    buffer_add_bytes(&out, text);
    return (struct bytes){buffer_text(&out), out.size};
}

struct bytes redact_text(struct redactor *redactor, struct bytes text)
{
    const struct redactions *all = redactor->all;
    for (size_t i = 0; (i = find_earliest(all, i, text)) < all->count; i++) {
        text = replace(redactor->scope, &all->items[i], text);
        redactor->has_hit_plain |= all->items[i].is_plain;
        if (redactor->hits)
            redactor->hits[i]++;
    }
    return text;
}

/* What a JSON string stands for. `literal` includes its quotes. */
static struct bytes unquote(struct scope *scope, struct bytes literal)
{
    if (!memchr(literal.data, '\\', literal.size))
        return (struct bytes){literal.data + 1, literal.size - 2};
    return tree_bytes(scope_json(
        scope, json_loadb(literal.data, literal.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)));
}

struct bytes redact_json(struct redactor *redactor, struct bytes json)
{
    struct buffer out = {.scope = redactor->scope};
    const char *copied = json.data, *end = json.data + json.size;
    for (const char *open = json.data;
         open < end && (open = memchr(open, '"', (size_t)(end - open)));) {
        const char *close = open + 1;
        while (close < end && *close != '"')
            close += *close == '\\' ? 2 : 1;
        if (close++ >= end)
            break;
        const struct bytes text =
            unquote(redactor->scope, (struct bytes){open, (size_t)(close - open)});
        const struct bytes redacted = redact_text(redactor, text);
        if (redacted.data != text.data) {
            buffer_append(&out, copied, (size_t)(open - copied));
            write_quoted(&out, redacted);
            copied = close;
        }
        open = close;
    }
    if (copied == json.data)
        return json;
    buffer_append(&out, copied, (size_t)(end - copied));
    return (struct bytes){buffer_text(&out), out.size};
}

/* The order of keys may count, so the object is built again from its first change on. */
static json_t *redact_object(struct redactor *redactor, json_t *object)
{
    json_t *copy = NULL, *value;
    const char *key;
    json_object_foreach (object, key, value) {
        const char *new_key = redact_text(redactor, bytes_of(key)).data;
        json_t *new_value = redact_tree(redactor, value);
        if (!copy && (new_key != key || new_value != value)) {
            copy = scope_json(redactor->scope, json_object());
            for (void *at = json_object_iter(object); json_object_iter_key(at) != key;
                 at = json_object_iter_next(object, at))
                json_object_set_nocheck(copy, json_object_iter_key(at), json_object_iter_value(at));
        }
        if (copy)
            json_object_set_nocheck(copy, new_key, new_value);
    }
    return copy ? copy : object;
}

json_t *redact_tree(struct redactor *redactor, json_t *value)
{
    if (redactor->all->count == 0)
        return value;
    if (json_is_object(value))
        return redact_object(redactor, value);
    if (json_is_string(value)) {
        const struct bytes text = redact_text(redactor, tree_bytes(value));
        return text.data == json_string_value(value)
                   ? value
                   : scope_json(redactor->scope, json_stringn_nocheck(text.data, text.size));
    }
    json_t *copy = value;
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *element = redact_tree(redactor, json_array_get(value, i));
        if (element == json_array_get(value, i))
            continue;
        copy = copy == value ? scope_json(redactor->scope, json_copy(value)) : copy;
        json_array_set(copy, i, element);
    }
    return copy;
}

void redact_node(struct redactor *redactor, struct node *node)
{
    json_t *config = redact_tree(redactor, node->config);
    json_t *taken = redact_tree(redactor, node->taken);
    if (config != node->config) {
        node->config = config;
        node_seal_redacted(redactor->scope, node);
    }
    if (taken != node->taken) {
        node->taken = taken;
        node->taken_text = canonical_bytes(redactor->scope, taken);
    }
}
