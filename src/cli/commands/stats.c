#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

static const char *describe_rate(struct scope *scope, const json_t *rate)
{
    return json_is_number(rate) ? scope_format(scope, "%.1f%%", 100 * json_number_value(rate))
                                : NULL;
}

static void print_stats(const json_t *reply)
{
    static const struct column columns[] = {
        {"from", "start", describe_time},
        {"models", "models", describe_value},
        {"runs", "runs", describe_value},
        {"checkpoints", "checkpoints", describe_value},
        {"hit rate", "hit_rate", describe_rate},
        {"epochs saved", "epochs_saved", describe_value},
        {"steps saved", "steps_saved", describe_value},
        {"held", "bytes_held", describe_size},
        {"claims", "live_claims", describe_value},
        {0},
    };
    table_print_record(json_object_get(reply, "totals"), columns + 1);
    print_line("%s", "");
    table_print(json_object_get(reply, "series"), columns);
}

static bool stats(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    if (!member_get(remote.body, "periods"))
        json_object_set_new(remote.body, "periods", json_integer(7));
    return remote_call(&remote, "GET", remote_with_query(&remote, "/v1/stats"), NULL, err) &&
           remote_print(&remote, print_stats);
}

static const struct command_option options[] = {
    {"interval", "UNIT", "the length of a period: hour, day (the default), week or month",
     FIELD_TEXT},
    {"periods", "N", "how many periods, ending with the present one (7)", FIELD_NUMBER},
    JSON_OPTION,
    {0},
};

const struct command stats_command = {
    .name = "stats",
    .summary = "Show what is stored and what reuse has saved, in all and over time",
    .example = "expid stats --interval week --periods 12",
    .options = {options, client_options},
    .run = stats,
};
