/* Claims: taking, keeping, ending and listing them. */
#include "cli/input/holder.h"
#include "cli/output/records.h"
#include "cli/remote/remote.h"

static bool claim(struct invocation *call, struct error *err)
{
    const char *path = client_path(call->scope, "/v1/nodes/{}/claims", call->operands[0]);
    struct remote remote;
    return remote_open(call, &remote, err) && holder_read(call, remote.body, err) &&
           remote_await(&remote, "POST", path, err) && remote_print(&remote, records_print_next);
}

static const struct command_option claim_options[] = {WAIT_OPTION, LAYOUT_OPTION, JSON_OPTION, {0}};

const struct command claim_command = {
    .name = "claim",
    .operands = "NODE",
    .summary = "Claim a run or a stage, unless it is done or held",
    .details = "Keep the claim with 'expid heartbeat', and give it up with 'expid end'.",
    .example = "expid claim 8b05c1 --ttl 600",
    .options = {holder_options, claim_options, client_options},
    .run = claim,
};

static bool update(const struct invocation *call, const char *pattern, struct error *err)
{
    struct remote remote;
    const char *id;
    return remote_operand(call, "EXPID_CLAIM", &id, err) && remote_open(call, &remote, err) &&
           remote_call(&remote, "POST", pattern, id, err) &&
           remote_print_record(&remote, claim_record);
}

static bool heartbeat(struct invocation *call, struct error *err)
{
    return update(call, "/v1/claims/{}/heartbeat", err);
}

static const struct command_option heartbeat_options[] = {
    {"ttl", "SECONDS", "how long it now lasts; as before unless given", FIELD_NUMBER},
    JSON_OPTION,
    {0}};

const struct command heartbeat_command = {
    .name = "heartbeat",
    .operands = "[CLAIM]",
    .summary = "Extend a claim",
    .details = "CLAIM is EXPID_CLAIM unless given. Exit status 4 says that it is lost: stop work.",
    .example = "expid heartbeat e41b09",
    .options = {heartbeat_options, client_options},
    .run = heartbeat,
};

static bool end(struct invocation *call, struct error *err)
{
    return update(call, "/v1/claims/{}/end", err);
}

static const struct command_option end_options[] = {
    {"outcome", "OUTCOME", "finished, stopped_early or failed; by default its results decide",
     FIELD_TEXT},
    {"detail", "TEXT", "more about it, for the record", FIELD_TEXT},
    JSON_OPTION,
    {0},
};

const struct command end_command = {
    .name = "end",
    .operands = "[CLAIM]",
    .summary = "Give up a claim, and say how the attempt went",
    .details = "CLAIM is EXPID_CLAIM unless given. With stopped_early, the last checkpoint of the "
               "attempt becomes its final one.",
    .example = "expid end e41b09 --outcome failed --detail 'out of memory'",
    .options = {end_options, client_options},
    .run = end,
};

static bool list_claims(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},
        {"node", "node", describe_id},
        {"holder", "holder", describe_value},
        {"state", NULL, describe_claim_state},
        {"created", "created", describe_time},
        {"detail", "detail", describe_gist},
        {0},
    };
    const char *path = client_query(call->scope, "/v1/claims", "node", call->operands[0]);
    struct remote remote;
    return remote_open(call, &remote, err) &&
           remote_list(&remote, remote_with_query(&remote, path), err) &&
           remote_add_names(&remote, err) && remote_print_list(&remote, columns);
}

static const struct command_option claims_options[] = {
    {"live", NULL, "only those that hold now", FIELD_TRUE}, {0}};

const struct command claims_command = {
    .name = "claims",
    .operands = "[NODE]",
    .summary = "List attempts: all, or on a run, a model or a stage",
    .example = "expid claims --live",
    .options = {claims_options, list_options, client_options},
    .run = list_claims,
};
