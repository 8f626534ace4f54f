#include "store/search/terms.h"

#include "base/number.h"
#include "config/canonical.h"
#include "config/tree.h"

#include <math.h>
#include <stdio.h>

/* What a value begins with. */
enum {
    AS_JSON = 'j',
    AS_NUMBER = 'n',
    AS_ROUGH = 'r', /* a number to its first digit, so that a wide range reads few terms */
    AS_TEXT = 't',
};

enum {
    ROUGH_SIZE = 4, /* the sign, the exponent and one digit */
    EXPONENT_BIAS = 0x8000,
    LONGEST_EXACT_INTEGER = 15, /* digits */
};

/* Values */

static void begin_term(struct buffer *term, enum subject subject, struct bytes name, char as)
{
    term->size = 0;
    buffer_add_char(term, (char)subject);
    buffer_add_bytes(term, name);
    buffer_add_char(term, '\0');
    if (as)
        buffer_add_char(term, as);
}

static void add_text(struct buffer *term, struct bytes text)
{
    if (text.size <= TERM_MAX_TEXT) {
        buffer_add_bytes(term, text);
        return;
    }
    const struct id digest = id_of(text);
    buffer_append(term, text.data, TERM_MAX_TEXT);
    buffer_add_bytes(term, id_bytes(&digest));
}

bool terms_is_number(const json_t *value)
{
    struct bytes text = tree_bytes(value);
    if (!text.data)
        return json_is_number(value);
    bytes_skip(&text, "-");
    return bytes_are(text, "Infinity") ||
           (text.size > LONGEST_EXACT_INTEGER && text.size <= TERM_MAX_TEXT &&
            text.data[0] != '0' && strspn(text.data, "0123456789") == text.size);
}

/*
 * In decimal, so that integers past 2^53 stay apart: a sign, the exponent, the digits and an end
 * that sorts before any digit. Below zero, every byte is inverted.
 */
static void add_decimal(struct buffer *term, bool is_negative, int point, struct bytes digits)
{
    while (digits.data[digits.size - 1] == '0')
        digits.size--;
    const size_t start = term->size;
    buffer_add_char(term, (char)0xC0);
    buffer_add_char(term, (char)((point + EXPONENT_BIAS) >> 8));
    buffer_add_char(term, (char)(point + EXPONENT_BIAS));
    buffer_add_bytes(term, digits);
    buffer_add_char(term, '\1');
    for (size_t i = start; is_negative && i < term->size; i++)
        term->data[i] = (char)~term->data[i];
}

static void add_number(struct buffer *term, const json_t *value)
{
    struct bytes text = tree_bytes(value);
    const double number = json_number_value(value);
    if (text.data) {
        const bool is_negative = bytes_skip(&text, "-");
        const bool is_infinite = bytes_are(text, "Infinity");
        add_decimal(term, is_negative, is_infinite ? EXPONENT_BIAS - 1 : (int)text.size,
                    is_infinite ? bytes_of("1") : text);
    } else if (number == 0) {
        buffer_add_char(term, (char)0x80); /* between the two signs */
        buffer_add(term, "000");
    } else {
        const struct decimal decimal = number_shortest(fabs(number));
        add_decimal(term, number < 0, decimal.point,
                    (struct bytes){decimal.digits, (size_t)decimal.count});
    }
}

static bool is_container(const json_t *value)
{
    return json_is_object(value) || json_is_array(value);
}

/* Only these are filed whole, since a nest would otherwise be read once for each of its levels. */
static bool is_flat(const json_t *value)
{
    if (json_array_size(value) > TERM_MAX_FIELDS)
        return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (is_container(json_array_get(value, i)))
            return false;
    return json_object_size(value) == 0;
}

static void make_term(struct buffer *term, enum subject subject, struct bytes name, char as,
                      const json_t *value)
{
    SCOPE(scope);
    begin_term(term, subject, name, as);
    if (as == AS_NUMBER)
        add_number(term, value);
    else if (as)
        add_text(term, as == AS_TEXT ? tree_bytes(value) : canonical_bytes(&scope, value));
}

/* How much of a term comes before its value proper: the subject, the name, a NUL and an AS_. */
static size_t head_size(struct bytes name)
{
    return name.size + 3;
}

/* Turns a term AS_NUMBER into that AS_ROUGH. */
static void roughen(struct buffer *term, struct bytes name)
{
    term->data[head_size(name) - 1] = AS_ROUGH;
    term->size = head_size(name) + ROUGH_SIZE;
}

static void make_fact(struct buffer *term, const char *name, struct bytes value)
{
    begin_term(term, SUBJECT_NODE, bytes_of(name), AS_TEXT);
    add_text(term, value);
}

/* Filing */

struct nest {
    const json_t *value;
    const char *prefix;
};

struct filing {
    struct term_sink sink;
    enum subject subject;
    struct buffer name;
    struct buffer term;
    struct buffer nests; /* a queue, so that shallow fields come first */
    size_t room;         /* for fields */
};

static void give(struct filing *filing, char as, const json_t *value)
{
    make_term(&filing->term, filing->subject, buffer_bytes(&filing->name), as, value);
    filing->sink.take(filing->sink.context, buffer_bytes(&filing->term));
}

static void give_value(struct filing *filing, const json_t *value)
{
    if (terms_is_number(value)) {
        give(filing, AS_NUMBER, value);
        roughen(&filing->term, buffer_bytes(&filing->name));
        filing->sink.take(filing->sink.context, buffer_bytes(&filing->term));
    }
    if (!json_is_number(value) && is_flat(value))
        give(filing, json_is_string(value) ? AS_TEXT : AS_JSON, value);
}

static void give_field(struct filing *filing, const char *prefix, const char *key,
                       const json_t *value)
{
    filing->name.size = 0;
    buffer_add(&filing->name, prefix);
    buffer_add(&filing->name, key);
    if (filing->name.size > TERM_MAX_NAME)
        return;
    give(filing, 0, NULL);
    give_value(filing, value);

    const size_t count = json_object_size(value) + json_array_size(value);
    if (count == 0 || count > filing->room)
        return;
    filing->room -= count;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_container(json_array_get(value, i)))
            give_value(filing, json_array_get(value, i));
    const struct nest nest = {value,
                              scope_format(filing->name.scope, "%s.", buffer_text(&filing->name))};
    buffer_append(&filing->nests, &nest, sizeof nest);
}

static void give_nest(struct filing *filing, struct nest nest)
{
    size_t given = 0;
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)nest.value, key, value)
        if (given++ < TERM_MAX_FIELDS)
            give_field(filing, nest.prefix, key, value);
    for (size_t i = 0; i < json_array_size(nest.value); i++) {
        char index[24];
        snprintf(index, sizeof index, "%zu", i);
        give_field(filing, nest.prefix, index, json_array_get(nest.value, i));
    }
}

void terms_of_config(struct term_sink sink, enum subject subject, const char *prefix,
                     const json_t *config)
{
    SCOPE(scope);
    const struct buffer empty = {.scope = &scope};
    const size_t count = json_object_size(config);
    struct filing filing = {sink,  subject, empty,
                            empty, empty,   count < TERM_MAX_FIELDS ? TERM_MAX_FIELDS - count : 0};
    struct nest nest = {config, prefix};
    give_nest(&filing, nest);
    for (size_t at = 0; at < filing.nests.size; at += sizeof nest) {
        memcpy(&nest, filing.nests.data + at, sizeof nest);
        give_nest(&filing, nest);
    }
}

void terms_of_fact(struct term_sink sink, const char *name, struct bytes value)
{
    SCOPE(scope);
    struct buffer term = {.scope = &scope};
    make_fact(&term, name, value);
    sink.take(sink.context, buffer_bytes(&term));
}

/* Asking */

static json_t *add_clause(json_t *clauses, bool is_negated)
{
    json_t *clause = json_pack("{s:[], s:[], s:b}", "lows", "highs", "is_negated", is_negated);
    json_array_append_new(clauses, clause);
    return clause;
}

/* The first `size` bytes of a term and then some more, in hex, as SQL reads a bytea. */
static const char *bound(const struct buffer *term, size_t size, const char *more)
{
    char *digits = scope_alloc(term->scope, 2 * size + 1);
    hex_encode((struct bytes){term->data, size}, digits);
    return scope_format(term->scope, "\\x%s%s", digits, more);
}

static void add_range(json_t *clause, const char *low, const char *high)
{
    json_array_append_new(json_object_get(clause, "lows"), json_string(low));
    json_array_append_new(json_object_get(clause, "highs"), json_string(high));
}

static void add_equal(json_t *clause, const struct buffer *term)
{
    add_range(clause, bound(term, term->size, ""), bound(term, term->size, "00"));
}

/* Those on one side of a term that share its first `shared` bytes. None goes on with FF FF. */
static void add_side(json_t *clause, const struct buffer *term, size_t shared, unsigned signs)
{
    const bool is_after = (signs == SIGN_ABOVE) || (signs == (SIGN_BELOW | SIGN_EQUAL));
    const char *edge = bound(term, term->size, is_after ? "00" : "");
    if (signs & SIGN_BELOW)
        add_range(clause, bound(term, shared, ""), edge);
    else
        add_range(clause, edge, bound(term, shared, "ffff"));
}

static bool ask_order(json_t *clauses, const struct field_test *asked, struct buffer *term,
                      struct error *err)
{
    const struct bytes name = bytes_of(asked->name);
    const size_t head = head_size(name);
    json_t *clause = add_clause(clauses, false);
    if (terms_is_number(asked->value)) {
        /* Numbers with the same rough term are compared exactly, and the others by that term. */
        make_term(term, asked->subject, name, AS_NUMBER, asked->value);
        add_side(clause, term, head + ROUGH_SIZE, asked->signs);
        roughen(term, name);
        add_side(clause, term, head, asked->signs & ~(unsigned)SIGN_EQUAL);
        return true;
    }
    if (!json_is_string(asked->value) || json_string_length(asked->value) > TERM_MAX_TEXT)
        return error_set(err, ERROR_INPUT,
                         "only a number, or a text of up to %d bytes, is less or more than another",
                         TERM_MAX_TEXT);
    make_term(term, asked->subject, name, AS_TEXT, asked->value);
    add_side(clause, term, head, asked->signs);
    return true;
}

bool terms_ask(json_t *clauses, const struct field_test *asked, struct error *err)
{
    SCOPE(scope);
    struct buffer term = {.scope = &scope};
    const struct bytes name = bytes_of(asked->name);
    const json_t *value = asked->value;
    const bool is_negated = asked->signs == (SIGN_BELOW | SIGN_ABOVE);
    if (name.size > TERM_MAX_NAME)
        return error_set(err, ERROR_INPUT, "a field's name may have at most %d bytes",
                         TERM_MAX_NAME);
    if (asked->signs != SIGN_EQUAL && !is_negated)
        return ask_order(clauses, asked, &term, err);
    if (!is_flat(value))
        return error_set(
            err, ERROR_INPUT,
            "an object, or an array of more than plain values, is compared field by field");

    json_t *clause = add_clause(clauses, is_negated);
    const int as = json_is_string(value) ? AS_TEXT : AS_JSON;
    make_term(&term, asked->subject, name, (char)(terms_is_number(value) ? AS_NUMBER : as), value);
    add_equal(clause, &term);
    if (asked->text) {
        begin_term(&term, asked->subject, name, AS_TEXT);
        add_text(&term, bytes_of(asked->text));
        add_equal(clause, &term);
    }
    if (is_negated) {
        begin_term(&term, asked->subject, name, 0);
        add_equal(add_clause(clauses, false), &term);
    }
    return true;
}

void terms_ask_fact(json_t *clauses, const char *name, struct bytes value)
{
    SCOPE(scope);
    struct buffer term = {.scope = &scope};
    make_fact(&term, name, value);
    add_equal(add_clause(clauses, false), &term);
}
