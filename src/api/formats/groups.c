#include "api/formats/groups.h"

#include "api/formats/columns.h"
#include "config/canonical.h"
#include "config/match/names.h"
#include "config/tree.h"
#include "store/search/encoding.h"

#include <math.h>
#include <stdlib.h>

static bool is_seed(const char *field)
{
    SCOPE(scope);
    char *words = scope_alloc(&scope, 2 * strlen(field) + 1);
    name_fold(bytes_of(field), words);
    const char *fenced = scope_format(&scope, "_%s$", words);
    return strstr(fenced, "_seed$") || strstr(fenced, "_seeds$") ||
           strstr(fenced, "_random_state$") || strstr(fenced, "_seed_everything$");
}

void groups_add_seeds(json_t *over, const json_t *columns)
{
    const char *name;
    json_t *column;
    json_object_foreach ((json_t *)columns, name, column)
        if (column_is(column, "field") && is_seed(member_text(column, "field")))
            json_object_set(over, member_text(column, "field"), json_true());
}

/* What a group has in common besides its fields. */
static const char *const shared[] = {"state",   "inputs",        "parents",
                                     "profile", "budget.epochs", "budget.steps"};

static bool is_kept(const json_t *column, const json_t *over)
{
    for (size_t i = 0; i < ARRAY_LEN(shared); i++)
        if (strcmp(member_text(column, "name"), shared[i]) == 0)
            return true;
    return column_is(column, "field") ? !json_object_get(over, member_text(column, "field"))
                                      : column_is_score(column);
}

struct groups groups_new(struct scope *scope, const json_t *over, const json_t *columns)
{
    static const char *const spreads[] = {"std", "min", "max", "count"};
    json_t *kept = scope_json(scope, json_object());
    const char *name;
    json_t *column;
    columns_add(kept, "runs", "run", true);
    json_object_foreach ((json_t *)columns, name, column) {
        if (is_kept(column, over))
            json_object_set(kept, name, column);
        for (size_t i = 0; column_is(column, "metric") && i < ARRAY_LEN(spreads); i++) {
            const char *spread = scope_format(scope, "%s.%s", name, spreads[i]);
            if (!json_object_get(columns, spread))
                columns_add(kept, spread, "spread", true);
        }
    }
    columns_add(kept, "members", "run", true);
    return (struct groups){scope, over, kept, scope_json(scope, json_object()),
                           scope_json(scope, json_object())};
}

/* Whether a field is grouped over, or is an item of an array that is. */
static bool is_over(const json_t *over, const char *field)
{
    const char *dot = strrchr(field, '.');
    return json_object_get(over, field) ||
           (dot && json_object_getn(over, field, (size_t)(dot - field)));
}

static bool is_weights(const json_t *value)
{
    struct bytes text = tree_bytes(value);
    return text.data && bytes_skip(&text, "weights-sha256:");
}

static const char *hash_of(struct scope *scope, const json_t *value)
{
    const struct id id = id_of(canonical_bytes(scope, value));
    return scope_format(scope, "%s", id_hex(&id).text);
}

/* A row's fields in three parts, each as a hash. */
struct row_keys {
    const char *seeds, *weights, *rest;
};

static struct row_keys keys_of(struct scope *scope, const json_t *over, const struct table_row *row)
{
    json_t *seeds = scope_json(scope, json_object()), *weights = scope_json(scope, json_object());
    json_t *others = json_object(), *rest = scope_json(scope, json_pack("[o]", others));
    const char *field;
    json_t *value;
    json_object_foreach (row->config, field, value) {
        json_t *part = is_weights(value) ? weights : others;
        json_object_set_nocheck(is_over(over, field) ? seeds : part, field, value);
    }
    for (size_t i = 0; i < ARRAY_LEN(shared); i++)
        json_array_append_new(rest, json_pack("[O?]", json_object_get(row->others, shared[i])));
    return (struct row_keys){hash_of(scope, seeds), hash_of(scope, weights), hash_of(scope, rest)};
}

/* Gives the group, in which each score has an array of values. */
static json_t *join(json_t *by_key, const char *key, const json_t *columns,
                    const struct table_row *row)
{
    json_t *group = json_object_get(by_key, key);
    if (!group) {
        group = json_pack("{s:o, s:{}, s:{}, s:{}}", "cells", table_row_cells(row, columns),
                          "scores", "seeds", "weights");
        json_object_set_new(by_key, key, group);
    }
    json_array_append(tree_array_at(group, "members"), json_object_get(row->others, "run"));

    const char *name;
    json_t *value;
    json_object_foreach (row->others, name, value) {
        const json_t *column = json_object_get(columns, name);
        if (column && column_is_score(column))
            json_array_append(tree_array_at(json_object_get(group, "scores"), name), value);
    }
    return group;
}

void groups_add(struct groups *groups, const struct table_row *row)
{
    SCOPE(scope);
    const struct row_keys keys = keys_of(&scope, groups->over, row);
    json_t *loose = join(groups->loose, keys.rest, groups->columns, row);
    json_t *exact = join(groups->exact, scope_format(&scope, "%s%s", keys.rest, keys.weights),
                         groups->columns, row);
    json_object_set(exact, "loose", loose);
    json_object_set(json_object_get(loose, "seeds"), keys.seeds, json_true());
    json_object_set(json_object_get(loose, "weights"), keys.weights, json_true());
}

/* The group that stands for an exact one: itself, or the loose one, or NULL if that has been given.
 */
static json_t *settle(json_t *exact)
{
    json_t *loose = json_object_get(exact, "loose");
    const json_t *members = json_object_get(loose, "members");
    const size_t count = json_array_size(members);
    if (count == 1 || json_object_size(json_object_get(loose, "seeds")) < count ||
        json_object_size(json_object_get(loose, "weights")) < count)
        return exact;
    if (!json_equal(json_array_get(members, 0),
                    json_array_get(json_object_get(exact, "members"), 0)))
        return NULL;

    json_t *cells = json_object_get(loose, "cells"), *value;
    const char *name;
    void *next;
    json_object_foreach_safe (cells, next, name, value)
        if (is_weights(value))
            json_object_del(cells, name);
    return loose;
}

/* What is not finite is a string in a tree. */
static double number_of(const json_t *value)
{
    return json_is_string(value) ? strtod(json_string_value(value), NULL)
                                 : json_number_value(value);
}

/* A seed that has diverged makes the mean NaN, which is better than to hide it. */
static void add_spread(json_t *row, const char *name, const json_t *values, bool is_metric)
{
    SCOPE(scope);
    const size_t count = json_array_size(values);
    const double first = number_of(json_array_get(values, 0));
    const double origin =
        isfinite(first) ? first : 0; /* so that equal values have just that mean */
    double sum = 0, squares = 0, lowest = NAN, highest = NAN;
    for (size_t i = 0; i < count; i++) {
        const double value = number_of(json_array_get(values, i));
        sum += value - origin;
        lowest = fmin(lowest, value);
        highest = fmax(highest, value);
    }
    const double mean = origin + sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += pow(number_of(json_array_get(values, i)) - mean, 2);

    json_object_set_new(row, name, tree_double(mean));
    if (!is_metric)
        return;
    json_object_set_new(row, scope_format(&scope, "%s.std", name),
                        count > 1 ? tree_double(sqrt(squares / (double)(count - 1))) : json_null());
    json_object_set_new(row, scope_format(&scope, "%s.min", name), tree_double(lowest));
    json_object_set_new(row, scope_format(&scope, "%s.max", name), tree_double(highest));
    json_object_set_new(row, scope_format(&scope, "%s.count", name),
                        json_integer((json_int_t)count));
}

json_t *groups_finish(const struct groups *groups)
{
    json_t *rows = scope_json(groups->scope, json_array());
    const char *key, *name;
    json_t *exact, *column;
    json_object_foreach (groups->exact, key, exact) {
        const json_t *group = settle(exact);
        if (!group)
            continue;
        json_t *members = json_object_get(group, "members");
        json_t *row = json_pack("{s:I}", "runs", (json_int_t)json_array_size(members));
        json_object_foreach (groups->columns, name, column) {
            const json_t *values = json_object_get(json_object_get(group, "scores"), name);
            if (values)
                add_spread(row, name, values, column_is(column, "metric"));
            else if (!column_is(column, "spread"))
                json_object_set(row, name, json_object_get(json_object_get(group, "cells"), name));
        }
        json_object_set(row, "members", members);
        json_array_append_new(rows, row);
    }
    return rows;
}

struct ranked {
    json_t *row;
    struct bytes rank; /* empty for no value */
    size_t place;
    int direction;
};

/* A value's term, so that groups sort as the index sorts rows. */
static struct bytes rank_of(struct scope *scope, const json_t *value)
{
    struct buffer term = {.scope = scope};
    const int as = json_is_string(value) ? AS_TEXT : AS_JSON;
    if (value && !json_is_null(value) && !bytes_are(tree_bytes(value), "NaN"))
        term_make(&term, SUBJECT_CONFIG, bytes_of(""),
                  (char)(terms_is_number(value) ? AS_NUMBER : as), value);
    return buffer_bytes(&term);
}

static int compare_ranked(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;
    const size_t common = a->rank.size < b->rank.size ? a->rank.size : b->rank.size;
    const int longer = (a->rank.size > b->rank.size) - (a->rank.size < b->rank.size);
    const int bytes = memcmp(a->rank.data, b->rank.data, common);
    const int order =
        common ? a->direction * (bytes ? (bytes > 0) - (bytes < 0) : longer) : -longer;
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

void groups_sort(json_t *rows, const char *column, int direction)
{
    SCOPE(scope);
    const size_t count = json_array_size(rows);
    struct ranked *all = SCOPE_ARRAY(&scope, struct ranked, count);
    for (size_t i = 0; i < count; i++) {
        json_t *row = scope_json(&scope, json_incref(json_array_get(rows, i)));
        all[i] = (struct ranked){row, rank_of(&scope, json_object_get(row, column)), i, direction};
    }
    qsort(all, count, sizeof *all, compare_ranked);
    for (size_t i = 0; i < count; i++)
        json_array_set(rows, i, all[i].row);
}
