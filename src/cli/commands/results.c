#include "cli/commands/search.h"

#include "base/digest.h"
#include "cli/output/print.h"
#include "config/members.h"

#include <math.h>

/* Five significant digits, since a metric has no more that mean anything. */
static const char *describe_measure(struct scope *scope, const json_t *value)
{
    const double number = json_number_value(value);
    return number == floor(number) ? describe_value(scope, value)
                                   : scope_format(scope, "%.5g", number);
}

/* Puts a metric's cells into words, with the spread of a group beside its mean. */
static void spell_metric(const json_t *rows, const char *name)
{
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        SCOPE(scope);
        const char *mean = describe_measure(&scope, json_object_get(row, name));
        const json_t *spread = json_object_get(row, scope_format(&scope, "%s.std", name));
        const double deviation = json_number_value(spread);
        const char *text = json_is_number(spread) ? scope_format(&scope, "%s ± %.*g", mean,
                                                                 deviation < 99 ? 2 : 5, deviation)
                                                  : mean;
        json_object_set_new(row, name, json_string(text));
    }
}

/* A digest such as weights-sha256:540e..., with only its first digits. */
static const char *describe_cell(struct scope *scope, const json_t *value)
{
    const char *text = describe_id(scope, value);
    const char *colon = text ? strrchr(text, ':') : NULL;
    struct id digest;
    return colon && id_parse(bytes_of(colon + 1), &digest)
               ? scope_format(scope, "%.*s:%s", (int)(colon - text), text, id_short(&digest).text)
               : text;
}

static bool has_column(const json_t *columns, const char *name)
{
    for (size_t i = 0; i < json_array_size(columns); i++)
        if (strcmp(member_text(json_array_get(columns, i), "name"), name) == 0)
            return true;
    return false;
}

static bool is_one_of(const char *name, const char *words)
{
    SCOPE(scope);
    return strstr(words, scope_format(&scope, " %s ", name)) != NULL;
}

static bool is_same_in_all(const json_t *rows, const char *name)
{
    const json_t *first = json_object_get(json_array_get(rows, 0), name);
    for (size_t i = 1; i < json_array_size(rows); i++)
        if (!json_equal(json_object_get(json_array_get(rows, i), name), first))
            return false;
    return true;
}

/* A table for people leaves out what `expid show` tells of a run, and inputs that tell no rows
 * apart, unless they were asked for. */
static struct column *columns_of(const struct remote *remote)
{
    const json_t *given = json_object_get(remote->reply, "columns");
    const json_t *rows = json_object_get(remote->reply, "items");
    const bool are_chosen = option_nth(remote->call, "column", 0) != NULL;
    struct column *columns = SCOPE_ARRAY(remote->scope, struct column, json_array_size(given) + 1);
    size_t index, count = 0;
    json_t *column;
    json_array_foreach (given, index, column) {
        const char *name = member_text(column, "name"), *role = member_text(column, "role");
        const bool is_needless = is_one_of(name, " checkpoint model author created ") ||
                                 (strcmp(name, "inputs") == 0 && is_same_in_all(rows, name));
        if (strcmp(role, "spread") == 0 || strcmp(name, "members") == 0 ||
            (is_needless && !are_chosen))
            continue;
        const bool is_metric = strcmp(role, "metric") == 0;
        if (is_metric)
            spell_metric(rows, name);
        struct bytes title = bytes_of(name);
        if (!is_metric || !bytes_skip(&title, "metrics.") || has_column(given, title.data))
            title = bytes_of(name);
        columns[count++] = (struct column){print_safe(remote->scope, title), name,
                                           is_metric ? describe_value : describe_cell};
    }
    return columns;
}

static bool results(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    const bool is_for_people = !option_flag(call, "json") && !option_flag(call, "csv");
    const char *path = search_path(&remote, "/v1/results");
    path = search_add_repeated(call, path, "group-over", "group_over");
    path = search_add_repeated(call, path, "column", "column");
    remote.most = is_for_people ? SEARCH_TABLE_ROWS : SIZE_MAX;
    if (!remote_list(&remote, path, err))
        return false;
    search_print_hints(remote.reply);
    return remote_print_list(&remote, is_for_people ? columns_of(&remote) : NULL);
}

static const struct command_option options[] = {
    {"sort", "[-]COLUMN", "by any column, lowest or with - highest first", FIELD_TEXT},
    {"best", "[-]METRIC", "each run at the checkpoint where this is lowest, or with - highest",
     FIELD_TEXT},
    {"group-over", "FIELD",
     "one row for runs that differ only in this, or in seeds; may be repeated"},
    {"column", "COLUMN", "show just these; may be repeated"},
    {"all-fields", NULL, "also the fields that do not vary", FIELD_TRUE, "all_fields"},
    {"limit", "N", "no more than the first N; a table has 100 unless told"},
    CSV_OPTION,
    JSON_OPTION,
    {0},
};

const struct command results_command = {
    .name = "results",
    .operands = "[CONDITION...]",
    .summary = "Compare runs: the fields that vary, and the metrics",
    .details =
        "There is a row for each run, newest first. A CONDITION is a field or a metric, one of\n"
        "= != < <= > >=, and a value. Quote it from the shell.",
    .example = "expid results 'lr<1e-3' --group-over seeds --sort val_loss",
    .options = {options, search_filters, client_options},
    .run = results,
};
