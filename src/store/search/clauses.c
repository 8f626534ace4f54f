#include "store/search/clauses.h"

#include "base/digest.h"
#include "store/search/encoding.h"

static json_t *add_clause(json_t *clauses, bool is_negated)
{
    json_t *clause = json_pack("{s:[], s:[], s:b}", "lows", "highs", "is_negated", is_negated);
    json_array_append_new(clauses, clause);
    return clause;
}

/*
 * One end of a range, as a bytea literal: the first `size` bytes of a term, and then the hex digits
 * `more`.
 */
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

/*
 * Adds the range of the terms on one side of `term` that share its first `shared` bytes. No term
 * goes on with FF FF, so that serves as the upper end.
 */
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
    const size_t head = term_head_size(name);
    json_t *clause = add_clause(clauses, false);
    if (terms_is_number(asked->value)) {
        /* Numbers with the same rough term are compared exactly, and the others by that term. */
        term_make(term, asked->subject, name, AS_NUMBER, asked->value);
        add_side(clause, term, head + ROUGH_SIZE, asked->signs);
        term_roughen(term, name);
        add_side(clause, term, head, asked->signs & ~(unsigned)SIGN_EQUAL);
        return true;
    }
    if (!json_is_string(asked->value) || json_string_length(asked->value) > TERM_MAX_TEXT)
        return error_set(err, ERROR_INPUT,
                         "only a number, or a text of up to %d bytes, is less or more than another",
                         TERM_MAX_TEXT);
    term_make(term, asked->subject, name, AS_TEXT, asked->value);
    add_side(clause, term, head, asked->signs);
    return true;
}

bool clauses_add_test(json_t *clauses, const struct field_test *asked, struct error *err)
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
    if (!term_is_flat(value))
        return error_set(
            err, ERROR_INPUT,
            "an object, or an array of more than plain values, is compared field by field");

    json_t *clause = add_clause(clauses, is_negated);
    const int as = json_is_string(value) ? AS_TEXT : AS_JSON;
    term_make(&term, asked->subject, name, (char)(terms_is_number(value) ? AS_NUMBER : as), value);
    add_equal(clause, &term);
    if (asked->text) {
        term_begin(&term, asked->subject, name, AS_TEXT);
        term_add_text(&term, bytes_of(asked->text));
        add_equal(clause, &term);
    }
    if (is_negated) {
        term_begin(&term, asked->subject, name, 0);
        add_equal(add_clause(clauses, false), &term);
    }
    return true;
}

void clauses_add_fact(json_t *clauses, const char *name, struct bytes value)
{
    SCOPE(scope);
    struct buffer term = {.scope = &scope};
    term_make_fact(&term, name, value);
    add_equal(add_clause(clauses, false), &term);
}
