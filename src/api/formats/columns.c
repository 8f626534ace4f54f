#include "api/formats/columns.h"

#include "api/formats/criteria.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"

#include <ctype.h>
#include <strings.h>

enum {
    MAX_SUGGESTIONS = 8
};

static const char *const leading[] = {"run", "name", "state", "inputs", "parents", NULL};
static const char *const trailing[] = {"uri", "checkpoint", "model", "author", "created", NULL};

json_t *columns_add(json_t *columns, const char *name, const char *role, bool varies)
{
    json_t *column = json_pack("{s:s, s:s, s:b}", "name", name, "role", role, "varies", varies);
    json_object_set_new(columns, name, column);
    return column;
}

static void add_own(json_t *columns, const char *const *names)
{
    for (; *names; names++)
        columns_add(columns, *names, "run", true);
}

static void add_score(json_t *columns, const char *name)
{
    const bool is_position = strcmp(name, "epoch") == 0 || strcmp(name, "step") == 0;
    columns_add(columns, name, is_position ? "position" : "metric", true);
}

/* The index has an array both whole and item by item. A table wants it whole. */
static bool is_item(const char *name, const json_t *names)
{
    const char *dot = strrchr(name, '.');
    return dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")] &&
           json_object_getn(names, name, (size_t)(dot - name));
}

/* `fields` is as code.find_results gives them, and `others` the columns that are no fields. */
static void add_fields(json_t *columns, const json_t *fields, const json_t *others)
{
    SCOPE(scope);
    json_t *names = scope_json(&scope, json_object());
    size_t index;
    json_t *entry;
    json_array_foreach (fields, index, entry)
        json_object_set(names, json_string_value(json_array_get(entry, 1)), json_true());

    json_array_foreach (fields, index, entry) {
        const char *subject = json_string_value(json_array_get(entry, 0));
        const char *field = json_string_value(json_array_get(entry, 1));
        const char *name = field;
        const bool is_reserved = strcmp(field, "profile") == 0 || criteria_is_on_budget(field);
        if (*subject == SUBJECT_CONFIG && is_reserved)
            name = scope_format(&scope, "config.%s", name);
        while (*subject == SUBJECT_CONFIG &&
               (json_object_get(others, name) || json_object_get(columns, name)))
            name = scope_format(&scope, "config.%s", name);

        const bool is_item_of_array = is_item(field, names);
        json_t *column = columns_add(columns, name, "field",
                                     json_is_true(json_array_get(entry, 2)) && !is_item_of_array);
        json_object_update_new(column, json_pack("{s:s, s:s, s:b}", "subject", subject, "field",
                                                 field, "is_item", is_item_of_array));
    }
}

static bool read_found(struct scope *scope, const struct results_search *search, json_t **fields,
                       json_t **scores, struct error *err)
{
    return json_read(scope, search->fields, fields, err) &&
           json_read(scope, search->scores, scores, err);
}

bool columns_of_runs(struct scope *scope, const struct results_search *search, json_t **columns,
                     struct error *err)
{
    SCOPE(scratch);
    json_t *fields, *scores, *last = scope_json(&scratch, json_object());
    if (!read_found(&scratch, search, &fields, &scores, err))
        return false;
    for (size_t i = 0; i < json_array_size(scores); i++)
        add_score(last, json_string_value(json_array_get(scores, i)));
    add_own(last, trailing);

    /* These are taken even where no row has them, so that a field's name is the same in any table.
     */
    json_t *taken = scope_json(&scratch, json_copy(last));
    add_own(taken, (const char *const[]){"epoch", "step", "runs", "members", "evaluations", NULL});

    *columns = scope_json(scope, json_object());
    add_own(*columns, leading);
    add_fields(*columns, fields, taken);
    json_object_update(*columns, last);
    return true;
}

/* The metric's own name, if the score is of an evaluation of this kind. Otherwise NULL. */
static const char *metric_of_kind(const char *score, const char *kind)
{
    if (!kind || strncmp(score, kind, strlen(kind)) != 0)
        return NULL;
    const char *rest = score + strlen(kind);
    rest = *rest == '[' ? strchr(rest, ']') + 1 : rest;
    return *rest == '.' ? rest + 1 : NULL;
}

bool columns_of_nodes(struct scope *scope, const struct results_search *search, const char *kind,
                      json_t **columns, struct error *err)
{
    SCOPE(scratch);
    json_t *fields, *scores, *metrics = scope_json(&scratch, json_object());
    if (!read_found(&scratch, search, &fields, &scores, err))
        return false;
    const bool is_stage = criteria_has_metrics(kind) && strcmp(kind, "checkpoint") != 0;
    for (size_t i = 0; i < json_array_size(scores); i++) {
        const char *score = json_string_value(json_array_get(scores, i));
        const char *own = metric_of_kind(score, kind);
        if (is_stage ? own != NULL : strchr(score, '.') != NULL)
            add_score(metrics, is_stage ? scope_format(&scratch, "metrics.%s", own) : score);
    }
    *columns = scope_json(scope, json_object());
    add_fields(*columns, fields, metrics);
    json_object_update(*columns, metrics);
    return true;
}

bool column_is(const json_t *column, const char *role)
{
    return strcmp(member_text(column, "role"), role) == 0;
}

bool column_is_score(const json_t *column)
{
    return column_is(column, "metric") || column_is(column, "position");
}

const char *column_in_search(struct scope *scope, const json_t *column)
{
    const char *name = member_text(column, "name");
    const char *field = member_text(column, "field");
    /* Only a config's field gives way to another column, and a pointer always leads into the
     * config. */
    return field && strcmp(field, name) != 0 ? scope_format(scope, "/%s", field) : name;
}

static bool ends_in(const char *name, const char *end)
{
    const size_t size = strlen(name), wanted = strlen(end);
    return size >= wanted && strcmp(name + size - wanted, end) == 0 &&
           (size == wanted || name[size - wanted - 1] == '.');
}

/* An evaluation's metric may also be named without the brackets, as in evaluation.accuracy. */
static bool is_short_for(const char *typed, const char *name)
{
    const size_t kind = strcspn(name, "[");
    const char *after = strchr(name + kind, ']');
    return ends_in(name, typed) ||
           (after && strncmp(typed, name, kind) == 0 && strcmp(typed + kind, after + 1) == 0);
}

static const char *last_key(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* Whether one letter, added, dropped or changed, or two that are swapped, make one the other. */
static bool is_typo(const char *a, const char *b)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b))
        a++, b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= 1;
    return strcasecmp(a + 1, b) == 0 || strcasecmp(a, b + 1) == 0 ||
           strcasecmp(a + 1, b + 1) == 0 ||
           (a[0] == b[1] && a[1] == b[0] && strcasecmp(a + 2, b + 2) == 0);
}

/* As `lr` is of `learning_rate`. */
static bool is_initials(const char *initials, const char *words)
{
    while (*initials && *initials == *words) {
        initials++;
        words += strcspn(words, "_");
        words += strspn(words, "_");
    }
    return !*initials && !*words;
}

/* How well a name fits what was typed: 2 for a slip or an abbreviation, 1 for a part, or 0. */
static int likeness(const char *typed, const char *name)
{
    const char *ours = last_key(typed), *theirs = last_key(name);
    if (strcasecmp(ours, theirs) == 0 || (strlen(ours) > 2 && is_typo(ours, theirs)) ||
        is_initials(ours, theirs) || is_initials(theirs, ours))
        return 2;
    return strlen(ours) > 1 &&
           (strcasestr(name, ours) || (strlen(theirs) > 2 && strcasestr(ours, theirs)));
}

/* The field of the config with just this dotted name, or NULL. */
static const json_t *config_field(const json_t *columns, const char *field)
{
    const char *name;
    json_t *column;
    json_object_foreach ((json_t *)columns, name, column)
        if (column_is(column, "field") && *member_text(column, "subject") == SUBJECT_CONFIG &&
            strcmp(member_text(column, "field"), field) == 0)
            return column;
    return NULL;
}

/* Gives the one column that is meant, or else fills `candidates` with names and says why in `err`.
 */
static const json_t *find(const json_t *columns, const char *typed, bool takes_own,
                          json_t *candidates, struct error *err)
{
    SCOPE(scope);
    const char *dotted = criteria_dotted(&scope, typed);
    struct bytes inner = bytes_of(dotted);
    (void)(bytes_skip(&inner, "model.") || bytes_skip(&inner, "config."));
    const json_t *found = dotted == typed ? json_object_get(columns, typed) : NULL;
    found =
        found && (takes_own || !column_is(found, "run")) ? found : config_field(columns, dotted);
    found = found ? found : config_field(columns, inner.data);
    if (found)
        return found;

    const char *name;
    json_t *column;
    json_object_foreach ((json_t *)columns, name, column)
        if (!column_is(column, "run") && dotted == typed && is_short_for(inner.data, name))
            json_array_append_new(candidates, json_string(name));
    const size_t count = json_array_size(candidates);
    if (count == 1)
        return json_object_get(columns, json_string_value(json_array_get(candidates, 0)));
    error_fill(err, ERROR_INPUT,
               count ? "'%.100s' is the end of several names"
                     : "no field or metric is called '%.100s'",
               typed);

    for (int wanted = 2; !count && wanted > 0; wanted--)
        json_object_foreach ((json_t *)columns, name, column)
            if ((takes_own || !column_is(column, "run")) && likeness(dotted, name) == wanted)
                json_array_append_new(candidates, json_string(name));
    while (json_array_size(candidates) > MAX_SUGGESTIONS)
        json_array_remove(candidates, json_array_size(candidates) - 1);
    return NULL;
}

bool columns_find(const json_t *columns, const char *typed, const json_t **column,
                  struct error *err)
{
    SCOPE(scope);
    json_t *candidates = scope_json(&scope, json_array());
    if ((*column = find(columns, typed, true, candidates, err)))
        return true;
    struct buffer message = {.scope = &scope};
    buffer_add(&message, err->message);
    for (size_t i = 0; i < json_array_size(candidates); i++)
        buffer_format(&message, "%s%.100s", i ? " or " : "; try ",
                      json_string_value(json_array_get(candidates, i)));
    return error_set(err, ERROR_INPUT, "%s", buffer_text(&message));
}

const json_t *columns_find_for_condition(const json_t *columns, const char *condition,
                                         json_t *hints)
{
    SCOPE(scope);
    struct error why;
    json_t *candidates = scope_json(&scope, json_array());
    const char *typed = scope_text(&scope, criteria_field(condition));
    const json_t *column = find(columns, typed, false, candidates, &why);
    if (column)
        return column;

    size_t index;
    json_t *name;
    json_array_foreach (candidates, index, name)
        json_string_set(name, criteria_with_field(&scope, condition, json_string_value(name)));
    const bool is_filter =
        strcmp(typed, "state") == 0 || strcmp(typed, "author") == 0 || strcmp(typed, "tag") == 0;
    columns_add_hint(hints, condition,
                     is_filter
                         ? scope_format(&scope, "'%s' is a filter of its own, and no field", typed)
                         : why.message,
                     candidates);
    return NULL;
}

void columns_add_hint(json_t *hints, const char *condition, const char *message,
                      json_t *suggestions)
{
    json_array_append_new(hints, json_pack("{s:s, s:o, s:o}", "condition", condition, "message",
                                           json_string_nocheck(message), "suggestions",
                                           suggestions ? json_incref(suggestions) : json_array()));
}

void columns_write(struct buffer *out, const char *key, const json_t *columns)
{
    const char *name;
    json_t *column;
    write_array(out, key);
    json_object_foreach ((json_t *)columns, name, column) {
        if (member_bool(column, "is_item", false))
            continue;
        write_object(out, NULL);
        write_text(out, "name", name);
        write_text(out, "role", member_text(column, "role"));
        write_bool(out, "varies", member_bool(column, "varies", true));
        write_object_end(out);
    }
    write_array_end(out);
}
