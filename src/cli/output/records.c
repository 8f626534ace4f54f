#include "cli/output/records.h"

#include "cli/output/print.h"
#include "config/members.h"
#include "identity/experiment.h"

#include <stdio.h>

const struct column node_record[] = {
    {"id", "id", describe_value},
    {"names", "names", describe_words},
    {"kind", "kind", describe_value},
    {"tags", "tags", describe_words},
    {"note", "note", describe_value},
    {"rules", "rules", describe_value},
    {"author", "author", describe_value},
    {"created", "created", describe_time},
    {0},
};

static const char *describe_budget_free(struct scope *scope, const json_t *result)
{
    const char *cause = member_text(result, member_get(result, "basis") ? "basis" : "budget_use");
    if (!member_get(result, "budget_free"))
        return NULL;
    const char *answer = member_bool(result, "budget_free", false) ? "yes" : "no";
    return cause ? scope_format(scope, "%s (%s)", answer, cause) : answer;
}

/* Most results are exact or were resumed by the user's own code, and neither needs a line. */
static const char *describe_inexact(struct scope *scope, const json_t *exact)
{
    (void)scope;
    return json_is_false(exact) ? "no" : NULL;
}

static const char *describe_inputs(struct scope *scope, const json_t *inputs)
{
    const size_t count = json_object_size(inputs);
    return count ? scope_format(scope, "%zu; --json lists them", count) : NULL;
}

const struct column result_record[] = {
    {"id", "id", describe_value},           {"names", "names", describe_words},
    {"tags", "tags", describe_words},       {"note", "note", describe_value},
    {"run", "run", describe_value},         {"node", "node", describe_value},
    {"position", NULL, describe_position},  {"budget", "budget", describe_amounts},
    {"uri", "uri", describe_value},         {"copies", "copies", describe_words},
    {"marks", NULL, describe_marks},        {"from", "from", describe_value},
    {"layout", "layout", describe_value},   {"budget-free", NULL, describe_budget_free},
    {"decay", "decay", describe_pairs},     {"resume", "resume", describe_value},
    {"exact", "exact", describe_inexact},   {"inputs", "inputs", describe_inputs},
    {"digest", "digest", describe_value},   {"size", "bytes", describe_size},
    {"metrics", "metrics", describe_pairs}, {"author", "author", describe_value},
    {"created", "created", describe_time},  {0},
};

const char *describe_claim_state(struct scope *scope, const json_t *value)
{
    if (member_get(value, "outcome"))
        return describe_value(scope, member_get(value, "outcome"));
    return member_bool(value, "live", false) ? "live" : "expired";
}

const struct column claim_record[] = {
    {"id", "id", describe_value},          {"node", "node", describe_value},
    {"holder", "holder", describe_value},  {"state", NULL, describe_claim_state},
    {"detail", "detail", describe_value},  {"from", "from", describe_value},
    {"created", "created", describe_time}, {"expires", "expires", describe_time},
    {"ended", "ended", describe_time},     {0},
};

const struct column invalidation_record[] = {
    {"id", "id", describe_value},         {"node", "node", describe_value},
    {"reason", "reason", describe_value}, {"covers", "counts", describe_amounts},
    {"author", "author", describe_value}, {"created", "created", describe_time},
    {"undone", "undone", describe_time},  {0},
};

static const char *describe_whole_id(struct scope *scope, const json_t *value)
{
    return describe_named(scope, member_text(value, "id"), json_object_get(value, "names"));
}

static const char *describe_hold(struct scope *scope, const json_t *value)
{
    const char *holder = member_text(value, "holder");
    const char *expires = describe_time(scope, json_object_get(value, "expires"));
    return holder && expires ? scope_format(scope, "%s, until %s", holder, expires) : NULL;
}

void records_print_next(const json_t *next)
{
    static const struct column columns[] = {
        {"next", "action", describe_value},
        {"reason", "reason", describe_value},
        {"exact", "exact", describe_inexact},
        {"remaining", "remaining", describe_amounts},
        {"checkpoint", "checkpoint", describe_whole_id},
        {"position", "checkpoint", describe_position},
        {"uri", "checkpoint", describe_uri},
        {"uri", "output", describe_uri},
        {"claim", "claim", describe_whole_id},
        {"held by", "claim", describe_hold},
        {"held by", "held", describe_hold},
        {0},
    };
    SCOPE(scope);
    table_print_record(next, columns);

    size_t index;
    const json_t *equivalence, *skipped;
    json_array_foreach (json_object_get(next, "equivalences"), index, equivalence)
        table_print_field("rests on",
                          scope_format(&scope, "equivalence %s, by %s: %s",
                                       describe_id(&scope, json_object_get(equivalence, "id")),
                                       member_text(equivalence, "author"),
                                       member_text(equivalence, "reason")));
    json_array_foreach (json_object_get(next, "skipped"), index, skipped) {
        const json_t *checkpoint = json_object_get(skipped, "checkpoint");
        const char *id = describe_id(&scope, json_object_get(checkpoint, "id"));
        const char *position = describe_position(&scope, checkpoint);
        table_print_field(
            "skipped",
            scope_format(&scope, "%s, %s: %s",
                         describe_named(&scope, id, json_object_get(checkpoint, "names")),
                         position ? position : "final", member_text(skipped, "reason")));
    }
}

void records_print_experiment(const json_t *experiment)
{
    static const struct column outputs[] = {
        {"preprocessed", "preprocessed", describe_uri}, {"encoded", "encoded", describe_uri}, {0}};
    SCOPE(scope);
    print_warnings(json_object_get(experiment, "warnings"));
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const char *kind = stage_name(stage);
        const char *id = member_text(json_object_get(experiment, "ids"), kind);
        const json_t *names = json_object_get(json_object_get(experiment, "names"), kind);
        table_print_field(kind, describe_named(&scope, id, names));
    }
    table_print_field("budget", describe_amounts(&scope, json_object_get(experiment, "budget")));

    const json_t *made = json_object_get(experiment, "outputs");
    if (member_get(made, "preprocessed") || member_get(made, "encoded")) {
        puts("\nAlready made:");
        table_print_record(made, outputs);
    }
    if (member_get(experiment, "next")) {
        putchar('\n');
        records_print_next(member_get(experiment, "next"));
    }
}

const struct column change_columns[] = {
    {"stage", "stage", describe_value},
    {"field", "pointer", describe_value},
    {"change", NULL, describe_change},
    {0},
};
