#include "cli/records.h"

#include "cli/print.h"
#include "config/members.h"

#include <stdio.h>

const struct column node_record[] = {
    {"id", "id", describe_value},          {"kind", "kind", describe_value},
    {"rules", "rules", describe_value},    {"author", "author", describe_value},
    {"created", "created", describe_time}, {0},
};

const struct column result_record[] = {
    {"id", "id", describe_value},
    {"run", "run", describe_value},
    {"node", "node", describe_value},
    {"position", NULL, describe_position},
    {"budget", "budget", describe_amounts},
    {"uri", "uri", describe_value},
    {"marks", NULL, describe_marks},
    {"from", "from", describe_value},
    {"layout", "layout", describe_value},
    {"digest", "digest", describe_value},
    {"size", "bytes", describe_size},
    {"metrics", "metrics", describe_pairs},
    {"author", "author", describe_value},
    {"created", "created", describe_time},
    {0},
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
    return describe_value(scope, json_object_get(value, "id"));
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
    const json_t *skipped;
    json_array_foreach (json_object_get(next, "skipped"), index, skipped) {
        const json_t *checkpoint = json_object_get(skipped, "checkpoint");
        const char *position = describe_position(&scope, checkpoint);
        table_print_field(
            "skipped", scope_format(&scope, "%.12s (%s): %s", member_text(checkpoint, "id"),
                                    position ? position : "final", member_text(skipped, "reason")));
    }
}

void records_print_experiment(const json_t *experiment)
{
    static const struct column ids[] = {
        {"corpus", "corpus", describe_value},   {"preprocessed", "preprocessed", describe_value},
        {"encoded", "encoded", describe_value}, {"model", "model", describe_value},
        {"run", "run", describe_value},         {0},
    };
    static const struct column outputs[] = {
        {"preprocessed", "preprocessed", describe_uri}, {"encoded", "encoded", describe_uri}, {0}};
    SCOPE(scope);
    print_warnings(json_object_get(experiment, "warnings"));
    table_print_record(json_object_get(experiment, "ids"), ids);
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
