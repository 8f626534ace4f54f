#include "api/core/reference.h"

#include "http/route.h"
#include "store/queries/nodes.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MIN_PREFIX = 4,
    MAX_WORD = 128
};

struct lookup {
    const char *kind;
    const char *text;
    const char *pointer;
    call_step *then;
};

static bool range_of(const char *prefix, struct id_range *range)
{
    const size_t size = strlen(prefix);
    char low[ID_DIGITS];
    char high[ID_DIGITS];
    for (size_t i = 0; i < ID_DIGITS; i++) {
        low[i] = (char)(i < size ? tolower((unsigned char)prefix[i]) : '0');
        high[i] = (char)(i < size ? low[i] : 'f');
    }
    return size >= MIN_PREFIX && size <= ID_DIGITS &&
           id_parse((struct bytes){low, ID_DIGITS}, &range->low) &&
           id_parse((struct bytes){high, ID_DIGITS}, &range->high);
}

bool reference_check_word(const char *text, const struct place *place, struct error *err)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) ||
           (size && text[size] && strchr("_.@:+-", text[size])))
        size++;
    if (size == 0 || size > MAX_WORD || text[size])
        return error_at(err, place,
                        "a name or tag is up to %d letters, digits and _.@:+-, and begins with a "
                        "letter or digit",
                        MAX_WORD);
    return true;
}

bool reference_check_name(const char *text, struct error *err)
{
    struct id_range range;
    if (range_of(text, &range))
        return error_set(err, ERROR_INPUT,
                         "%s could be the beginning of an ID, so it cannot be a name", text);
    return reference_check_word(text, NULL, err);
}

static bool refuse(const struct lookup *lookup, struct error *err)
{
    if (!lookup->pointer)
        return false;
    err->code = ERROR_INPUT;
    snprintf(err->pointer, sizeof err->pointer, "%s", lookup->pointer);
    return error_wrap(err, "%s", lookup->pointer);
}

static bool on_found(struct call *call, struct error *err)
{
    const struct lookup *lookup = call->lookup;
    if (call->rows.count == 0) {
        error_set(err, ERROR_NOT_FOUND, "no %s has the ID or name %s", lookup->kind, lookup->text);
        return refuse(lookup, err);
    }
    call->found = rows_at(call->rows, 0);
    row_id(call->found, "id", &call->id);
    const char *kind = row_text(call->found, "kind");
    if (strcmp(lookup->kind, "node") != 0 && strcmp(lookup->kind, kind) != 0) {
        error_set(err, ERROR_NOT_FOUND, "%s is of the kind %s, and no %s has that ID or name",
                  lookup->text, kind, lookup->kind);
        return refuse(lookup, err);
    }
    if (call->rows.count == 1)
        return lookup->then(call, err);

    struct id other;
    row_id(rows_at(call->rows, 1), "id", &other);
    error_set(err, ERROR_INPUT, "%s is ambiguous: it begins both %s and %s", lookup->text,
              id_hex(&call->id).text, id_hex(&other).text);
    return refuse(lookup, err);
}

bool reference_find(struct call *call, const char *kind, const char *text, const char *pointer,
                    call_step *then, struct error *err)
{
    call->lookup = SCOPE_NEW(call->scope, struct lookup);
    *call->lookup = (struct lookup){kind, text, pointer, then};

    struct id_range range;
    if (range_of(text, &range))
        return call_await(call, nodes_find(call->scope, kind, &range, NULL), on_found);
    if (reference_check_word(text, NULL, err))
        return call_await(call, nodes_find(call->scope, kind, NULL, text), on_found);
    error_set(err, ERROR_NOT_FOUND, "no such %s: give a name, or %d to %d hex digits of an ID",
              kind, MIN_PREFIX, ID_DIGITS);
    return refuse(call->lookup, err);
}

bool reference_is_unknown(const struct call *call, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "no %s has the ID %s", call->request->route->names,
                     id_hex(&call->id).text);
}

bool reference_target(struct call *call, struct target *target, struct error *err)
{
    const char *kind = row_text(call->found, "kind");
    *target = (struct target){call->id, call->id, {UNIT_NONE, 0}, .is_stage = true};
    if (strcmp(kind, "corpus") == 0 || strcmp(kind, "model") == 0 ||
        strcmp(kind, "checkpoint") == 0)
        return error_set(err, ERROR_INPUT, "%s is a %s; give a run, or a stage that has an output",
                         id_short(&call->id).text, kind);
    if (strcmp(kind, "run") != 0)
        return true;

    struct node run;
    if (!node_open(call->scratch, row_bytes(call->found, "run_preimage"), &run, err))
        return false;
    row_id(call->found, "parent", &target->subject);
    target->budget = budget_of_config(run.config);
    target->is_stage = false;
    return true;
}
