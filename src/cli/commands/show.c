#include "cli/output/print.h"
#include "cli/output/provenance.h"
#include "cli/output/records.h"
#include "cli/remote/attempts.h"
#include "config/members.h"

#include <stdio.h>

static void print_links(const json_t *node)
{
    table_print_members("Parents", json_object_get(node, "parents"));
    table_print_members("Facets", json_object_get(node, "facets"));
    table_print_members("Fingerprints", json_object_get(node, "fingerprints"));
    if (member_get(node, "invalidation")) {
        puts("\nInvalidated:");
        table_print_record(member_get(node, "invalidation"), invalidation_record);
    }
}

static void print_node(const json_t *node)
{
    SCOPE(scope);
    if (json_object_get(node, "uri")) {
        table_print_field("kind", "checkpoint");
        table_print_record(node, result_record);
    } else {
        table_print_record(node, node_record);
        table_print_field("state", member_text(node, "state"));
        table_print_members("Config", describe_leaves(&scope, json_object_get(node, "config")));
        table_print_members("Taken out by the rules", json_object_get(node, "taken"));
    }
    print_links(node);
}

static void print_progress(const json_t *node)
{
    static const struct column attempt_columns[] = {
        {"attempt", "id", describe_id},       {"state", NULL, describe_claim_state},
        {"holder", "holder", describe_value}, {"author", "author", describe_value},
        {"began", "created", describe_time},  {"ended", "ended", describe_time},
        {"detail", "detail", describe_gist},  {0}};
    const json_t *results = member_get(node, "results"), *result;
    size_t index;
    json_array_foreach (results, index, result) {
        puts(json_array_size(results) > 1 ? "\nResult, for one set of inputs:" : "\nResult:");
        table_print_record(result, result_record);
    }
    if (member_get(node, "latest")) {
        puts("\nLatest checkpoint:");
        table_print_record(member_get(node, "latest"), result_record);
    }
    if (json_array_size(member_get(node, "attempts"))) {
        puts("\nAttempts:");
        table_print(member_get(node, "attempts"), attempt_columns);
    }
}

static void print_subject(const json_t *subject)
{
    if (member_get(subject, "kind"))
        print_node(subject);
    else
        table_print_record(subject, member_get(subject, "holder") ? claim_record : result_record);
    print_progress(subject);
    provenance_print(member_text(subject, "provenance_of"), member_get(subject, "provenance"));
}

static bool show_preimage(struct remote *remote, const char *id, struct error *err)
{
    const char *path = client_path(remote->scope, "/v1/nodes/{}/preimage", id);
    struct bytes preimage;
    if (!client_download(&remote->client, remote->scope, path, &preimage, err))
        return false;
    print_verbatim(preimage);
    return true;
}

/* The service tells a run's state. But a run whose result was made by another is new to it. */
static bool add_state(struct remote *remote, json_t *node, const json_t *attempts,
                      const json_t *results, struct error *err)
{
    const json_t *last = json_array_get(attempts, json_array_size(attempts) - 1);
    const char *state = member_bool(last, "live", false)          ? "running"
                        : json_array_size(results)                ? "done"
                        : !last                                   ? "new"
                        : reply_says(last, "outcome", "finished") ? "stopped"
                                                                  : "failed";
    json_t *hits;
    if (reply_says(node, "kind", "run") && !json_array_size(results)) {
        if (!subject_list(remote, "/v1/nodes?kind=run&ids={}", member_text(node, "id"), &hits, err))
            return false;
        /* It is not done for anybody, so a result that it has is one that may not be used. */
        state = member_text(json_array_get(hits, 0), "state");
        state = state && strcmp(state, "done") == 0 ? "stopped" : state;
    }
    json_object_set_new(node, "state", json_pack("s?", state));
    return true;
}

static bool add_progress(struct remote *remote, json_t *node, struct error *err)
{
    json_t *attempts, *results;
    if (!subject_list(remote, "/v1/claims?node={}", member_text(node, "id"), &attempts, err) ||
        !subject_results(remote, node, &results, err) ||
        !add_state(remote, node, attempts, results, err))
        return false;
    json_object_set(node, "results", results);
    json_object_set(node, "attempts", attempts);
    if (json_array_size(results) || !reply_says(node, "kind", "run"))
        return true;

    json_t *checkpoints, *checkpoint;
    size_t index;
    if (!subject_list(remote, "/v1/runs/{}/checkpoints", member_text(node, "id"), &checkpoints,
                      err))
        return false;
    json_array_foreach (checkpoints, index, checkpoint)
        if (!result_fault(checkpoint))
            json_object_set(node, "latest", checkpoint);
    return true;
}

/* A node with one result is shown with the provenance of that, even if another run made it. */
static bool add_provenance(struct remote *remote, struct subject subject, json_t *shown,
                           struct error *err)
{
    const json_t *results = member_get(shown, "results");
    const char *claim;
    json_t *provenance;
    if (json_array_size(results) == 1 && member_get(json_array_get(results, 0), "claim"))
        subject = (struct subject){.result = json_array_get(results, 0)};
    if (!subject_provenance(remote, &subject, &claim, &provenance, err))
        return false;
    if (provenance)
        json_object_update_new(
            shown, json_pack("{s:s, s:O}", "provenance_of", claim, "provenance", provenance));
    return true;
}

static bool show(struct invocation *call, struct error *err)
{
    struct remote remote;
    struct subject subject;
    if (!remote_open(call, &remote, err))
        return false;
    if (option_flag(call, "preimage"))
        return show_preimage(&remote, call->operands[0], err);
    if (!subject_find(&remote, call->operands[0], &subject, err))
        return false;

    json_t *shown = subject.node ? subject.node : subject.result ? subject.result : subject.claim;
    if ((subject_is_made(subject.node) && !add_progress(&remote, shown, err)) ||
        !add_provenance(&remote, subject, shown, err))
        return false;
    remote.reply = shown;
    return remote_print(&remote, print_subject);
}

static const struct command_option options[] = {
    {"preimage", NULL, "print the bytes whose SHA-256 is the node's ID"}, JSON_OPTION, {0}};

const struct command show_command = {
    .name = "show",
    .operands = "ID",
    .summary = "Show a run and how it was made, or anything else with an ID",
    .details =
        "A run or a stage comes with its state, its result, its attempts and its provenance.",
    .example = "expid show a3a6e9",
    .options = {options, client_options},
    .run = show,
};
