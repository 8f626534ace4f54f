/*
 * Launching with EXPID_OFFLINE=1, where this machine's journals stand in for the service.
 *
 * The IDs and the verdict are worked out here, by the service's own code. But the journals know no
 * equivalence, no corrected rule and no other machine's work. So a launch is offered only what its
 * very own run has recorded, with the same inputs.
 */
#include "cli/journal/sync.h"
#include "cli/launch/launch.h"
#include "cli/launch/location.h"
#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "config/members.h"
#include "config/tree.h"
#include "content/content.h"
#include "identity/experiment.h"
#include "identity/secrets/secrets.h"
#include "reuse/verdict.h"

#include <fnmatch.h>
#include <math.h>

static bool identify(const struct launch *launch, struct experiment *experiment, struct error *err)
{
    json_t *request = scope_json(launch->scope, json_deep_copy(launch->request));
    if (experiment_identify(launch->scope, launch->catalog, request, REPORT_NOTHING, experiment,
                            err))
        return true;
    return err->code == ERROR_NOT_FOUND &&
           error_wrap(err, "offline, a team's profile must be given as a file");
}

bool launch_identify_offline(struct launch *launch, struct error *err)
{
    struct experiment experiment;
    struct buffer out = {.scope = launch->scope};
    if (!identify(launch, &experiment, err))
        return false;
    write_object(&out, NULL);
    experiment_write(&out, &experiment);
    write_object_end(&out);
    launch->experiment =
        scope_json(launch->scope, json_loads(buffer_text(&out), JSON_DECODE_INT_AS_REAL, NULL));
    return true;
}

/* Reading the journals. */

/* A name that has two digests was read with two contents, and so matches nothing. */
static json_t *join_inputs(const json_t *inherited, json_t *own)
{
    json_t *joined = inherited ? json_deep_copy(inherited) : json_object(), *digest;
    const char *name;
    json_object_foreach (own, name, digest) {
        const json_t *before = json_object_get(joined, name);
        json_object_set_new(joined, name,
                            before && !json_equal(before, digest) ? json_string(INPUT_CHANGED)
                                                                  : json_incref(digest));
    }
    return joined;
}

static const json_t *last_body(const json_t *entries, const char *type)
{
    const json_t *entry, *body = NULL;
    size_t index;
    json_array_foreach (entries, index, entry)
        if (reply_says(entry, "type", type))
            body = member_get(entry, "body");
    return body;
}

/* `records` has each checkpoint by its ID, oldest first. One that must not serve is `missing`. */
static void add_records(const struct journal_content *content, json_t *records, json_t *by_uri)
{
    const json_t *launch = journal_launch(content), *end = last_body(content->entries, "end"),
                 *entry;
    const bool is_invalid = member_bool(last_body(content->entries, "synced"), "invalid", false);
    size_t index;
    json_array_foreach (content->entries, index, entry) {
        json_t *body = member_get(entry, "body");
        if (reply_says(entry, "type", "correction") && member_text(entry, "of"))
            json_object_update(json_object_get(records, member_text(entry, "of")), body);
        if (!reply_says(entry, "type", "record") || !member_text(body, "uri"))
            continue;
        json_t *inputs = member_get(member_get(body, "inputs") ? body : end, "inputs");
        json_object_update_new(body,
                               json_pack("{s:O, s:O*, s:o, s:b}", "id", member_get(entry, "id"),
                                         "from", member_get(launch, "from"), "inputs",
                                         join_inputs(member_get(launch, "inputs"), inputs),
                                         "missing", is_invalid || !inputs));
        json_object_set_new(body, "has_finished",
                            json_boolean(end && !reply_says(end, "outcome", "failed")));
        json_object_set_new(json_object_get(by_uri, member_text(body, "uri")), "missing",
                            json_true());
        json_object_set(by_uri, member_text(body, "uri"), body);
        json_object_set(records, member_text(entry, "id"), body);
    }
}

static int compare_launches(const void *a, const void *b)
{
    const double difference =
        member_number(journal_launch(a), "time", 0) - member_number(journal_launch(b), "time", 0);
    return (difference > 0) - (difference < 0);
}

static bool read_records(struct scope *scope, const char *run, json_t *records, struct error *err)
{
    json_t *paths = scope_json(scope, json_array()), *by_uri = scope_json(scope, json_object()),
           *path;
    size_t index, count = 0;
    journal_list(journal_directory(scope, true), run, paths);
    struct journal_content *contents =
        SCOPE_ARRAY(scope, struct journal_content, json_array_size(paths) + 1);
    json_array_foreach (paths, index, path) {
        if (!journal_read(scope, &(struct journal){.path = json_string_value(path)},
                          &contents[count], err))
            return false;
        count += journal_launch(&contents[count]) != NULL;
    }
    qsort(contents, count, sizeof *contents, compare_launches);
    for (index = 0; index < count; index++)
        add_records(&contents[index], records, by_uri);
    return true;
}

/* The verdict. */

/* The name of an input that has changed, or NULL. `known` gains the digests that it lacked. */
static const char *find_changed(const struct launch *launch, const json_t *record, json_t *known)
{
    SCOPE(scope);
    json_t *names = scope_json(&scope, json_array()), *digest;
    const char *name;
    json_object_foreach (member_get(record, "inputs"), name, digest)
        if (!json_object_get(known, name))
            json_array_append_new(names, json_string(name));
    if (json_array_size(names) > 0)
        inputs_digest_all(&launch->project, names, known);
    json_object_foreach (member_get(record, "inputs"), name, digest)
        if (bytes_are(tree_bytes(digest), INPUT_CHANGED) ||
            !json_equal(digest, json_object_get(known, name)))
            return name;
    return NULL;
}

static bool is_intact(const json_t *record)
{
    SCOPE(scope);
    const char *uri = member_text(record, "uri"), *digest = member_text(record, "digest");
    struct content content;
    struct error ignored;
    if (!uri || location_is_gone(uri))
        return false;
    return !digest || !location_is_local(uri) ||
           fnmatch("?(tree-)sha256:*", digest, FNM_EXTMATCH) != 0 ||
           (content_identify(&scope, uri, &(struct content_options){0}, &content, &ignored) &&
            strcmp(content.id, digest) == 0);
}

static struct checkpoint checkpoint_of(const json_t *record, const struct progress *earlier,
                                       struct budget budget)
{
    struct checkpoint checkpoint = {
        .budget = budget,
        .position = {member_number(record, "epoch", NAN), member_number(record, "step", NAN)},
        .layout = member_text(record, "layout"),
        .resume = resume_kind_named(tree_bytes(member_get(record, "resume"))),
        .resumable = member_bool(record, "resumable", true),
        .final = member_bool(record, "final", false),
        .intermediate = member_bool(record, "intermediate", false),
        .missing = member_bool(record, "missing", false) || member_get(record, "remove_copies"),
    };
    struct id from;
    id_parse(tree_bytes(member_get(record, "id")), &checkpoint.id);
    if (id_parse(tree_bytes(member_get(record, "from")), &from)) {
        checkpoint.from = progress_find(earlier, &from);
        checkpoint.is_stranded = !checkpoint.from;
    }
    return checkpoint;
}

/* Sets the attempt's `next`, without a claim. */
static void decide(struct launch *launch, const struct experiment *experiment, json_t *records)
{
    static const char *const actions[] = {
        [ACTION_START] = "start", [ACTION_RESUME] = "resume", [ACTION_DONE] = "done"};
    struct scope *scope = launch->scope;
    const json_t *terms = launch->attempt.question;
    const struct question question = {.budget = experiment->budget,
                                      .layout = member_text(terms, "layout"),
                                      .exact = member_bool(terms, "exact", false),
                                      .lossy = member_bool(terms, "lossy", false)};
    struct checkpoint *checkpoints =
        SCOPE_ARRAY(scope, struct checkpoint, json_object_size(records) + 1);
    struct progress progress = {.checkpoints = checkpoints};
    const char *id, *reason = "this machine's journals have nothing for this very run";
    json_t *record = NULL, *known = scope_json(scope, json_deep_copy(launch->plan.inputs));
    schedule_judge(scope, experiment->profile, experiment->nodes[STAGE_MODEL]->config,
                   progress.schedules);
    json_object_foreach (records, id, record) {
        checkpoints[progress.checkpoint_count] = checkpoint_of(record, &progress, question.budget);
        progress.checkpoint_count++;
    }

    struct verdict verdict;
    while ((verdict = verdict_decide(&progress, &question)).checkpoint) {
        record = json_object_get(records, id_hex(&verdict.checkpoint->id).text);
        const char *changed = find_changed(launch, record, known);
        const bool is_midway = verdict.action == ACTION_DONE &&
                               !member_bool(record, "has_finished", false) &&
                               attempt_may_go_on(&launch->plan, record);
        if (!changed && !is_midway && is_intact(record)) {
            reason = "this machine's journal has a checkpoint for this very run";
            break;
        }
        reason = changed ? scope_format(scope, "the input %s has changed", changed) : reason;
        checkpoints[verdict.checkpoint - checkpoints].missing = true;
    }
    launch->attempt.next =
        scope_json(scope, json_pack("{s:s, s:s+, s:O*}", "action", actions[verdict.action],
                                    "reason", "offline, and ", reason, "checkpoint",
                                    verdict.checkpoint ? record : NULL));
}

/* The journal's first entry. */
static bool begin_journal(struct launch *launch, struct error *err)
{
    struct scope *scope = launch->scope;
    struct attempt *attempt = &launch->attempt;
    const json_t *offer = attempt_offer(attempt);
    json_t *request = scope_json(scope, json_deep_copy(launch->request));
    json_t *terms = scope_json(scope, json_pack("{s:s, s:O*, s:O*}", "run", attempt->node, "from",
                                                member_get(offer, "id"), "inputs",
                                                member_get(offer, "inputs")));
    json_object_update(terms, attempt->terms);
    json_t *body = journal_masked(scope, terms), *model = member_get(request, "model");
    secrets_scrub_config(launch->profile, "model", model);
    if (json_is_object(member_get(request, "corpus")))
        secrets_scrub_config(launch->profile, "corpus", member_get(request, "corpus"));
    if (json_is_object(member_get(model, "corpus")))
        secrets_scrub_config(launch->profile, "corpus", member_get(model, "corpus"));
    json_object_set(body, "request", request);
    json_object_update(body, sync_read_clocks(scope));

    const json_t *entry = journal_entry(scope, "launch", NULL, body);
    attempt->claim = member_text(entry, "id");
    attempt->journal =
        journal_in(scope, journal_directory(scope, true), attempt->node, attempt->claim);
    attempt->recorded = scope_json(scope, json_object());
    return journal_append(&attempt->journal, entry, err) ||
           error_wrap(err, "see EXPID_JOURNAL_DIR");
}

bool launch_begin_offline(struct launch *launch, struct error *err)
{
    struct experiment experiment;
    json_t *records = scope_json(launch->scope, json_object());
    if (!identify(launch, &experiment, err) ||
        !read_records(launch->scope, launch->attempt.node, records, err))
        return false;
    decide(launch, &experiment, records);
    return reply_says(launch->attempt.next, "action", "done") || begin_journal(launch, err);
}

json_t *launch_find_result_offline(struct launch *launch)
{
    struct journal_content content;
    struct error ignored;
    json_t *records = scope_json(launch->scope, json_object()), *record, *result = NULL;
    const struct budget budget = budget_of_config(member_get(launch->experiment, "budget"));
    const char *id;
    journal_read(launch->scope, &launch->attempt.journal, &content, &ignored);
    add_records(&content, records, scope_json(launch->scope, json_object()));
    json_object_foreach (records, id, record) {
        const struct checkpoint checkpoint = checkpoint_of(record, &(struct progress){0}, budget);
        if (checkpoint_outcome(&checkpoint) && !location_is_gone(member_text(record, "uri")))
            result = record;
    }
    return result;
}
