/*
 * Previewing a draft profile: which stored models it would give another ID, and which the same one.
 */
#include "store/queries/profiles.h"

#include "config/members.h"
#include "identity/experiment.h"
#include "identity/profile/revision.h"
#include "store/engine/settings.h"
#include "store/queries/scan.h"

#include <stdlib.h>

enum {
    MAX_GROUPS = 100,
    MAX_SHOWN = 20
};

struct outcome {
    struct id becomes;
    struct id model;
};

struct group {
    const struct outcome *first;
    size_t size;
};

struct trial {
    const struct profile *draft;
    struct buffer outcomes;
    size_t changed;
    size_t refused;
};

static bool try_model(void *context, struct scope *scratch, const struct node *model,
                      struct error *err)
{
    (void)err;
    struct trial *trial = context;
    struct node redone = *model;
    redone.config = revision_apply(scratch, trial->draft, model);
    if (!redone.config) {
        trial->refused++;
        return true;
    }
    node_seal(scratch, &redone);
    trial->changed += !id_equal(&redone.id, &model->id);
    const struct outcome outcome = {redone.id, model->id};
    buffer_append(&trial->outcomes, &outcome, sizeof outcome);
    return true;
}

static int compare_outcomes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct outcome));
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size)
                              : compare_outcomes(a->first, b->first);
}

static void write_group(struct buffer *out, const struct group *group)
{
    write_object(out, NULL);
    write_number(out, "size", (double)group->size);
    write_array(out, "models");
    for (size_t i = 0; i < group->size && i < MAX_SHOWN; i++)
        write_id(out, NULL, &group->first[i].model);
    write_array_end(out);
    write_object_end(out);
}

static void write_trial(struct buffer *out, struct trial *trial, const char *of)
{
    SCOPE(scope);
    struct outcome *outcomes = (struct outcome *)buffer_text(&trial->outcomes);
    const size_t count = trial->outcomes.size / sizeof *outcomes;
    struct group *groups = SCOPE_ARRAY(&scope, struct group, count / 2);
    size_t group_count = 0;
    size_t merged = 0;

    qsort(outcomes, count, sizeof *outcomes, compare_outcomes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && id_equal(&outcomes[end].becomes, &outcomes[first].becomes))
            end++;
        if (end - first > 1) {
            groups[group_count++] = (struct group){&outcomes[first], end - first};
            merged += end - first;
        }
    }
    qsort(groups, group_count, sizeof *groups, compare_groups);

    write_object(out, NULL);
    write_text(out, "of", of);
    write_number(out, "examined", (double)(count + trial->refused));
    write_number(out, "changed", (double)trial->changed);
    write_number(out, "refused", (double)trial->refused);
    write_number(out, "merged", (double)merged);
    write_array(out, "groups");
    for (size_t i = 0; i < group_count && i < MAX_GROUPS; i++)
        write_group(out, &groups[i]);
    write_array_end(out);
    write_object_end(out);
}

static bool run_trial(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    const struct profile_preview *preview = context;
    const struct catalog *before;
    const struct catalog *after;
    if (!settings_try_profile(session, &scope, preview->name, preview->document, &before, &after,
                              err))
        return false;

    const char *of = preview->of;
    if (!of)
        of = catalog_find(before, preview->name) ? preview->name
                                                 : member_text(preview->document, "extends");
    if (!of)
        of = "default";
    if (!catalog_find(before, of))
        return error_set(err, ERROR_INPUT, "there is no profile '%s' to preview on", of);

    struct trial trial = {catalog_find(after, preview->name), .outcomes.scope = &scope};
    struct scan scan = {scope_json(&scope, json_pack("[s]", of)), stage_name(STAGE_MODEL),
                        .visit = try_model, .context = &trial};
    if (!scan_nodes(session, &scan, INT64_MAX, err))
        return false;
    write_trial(preview->out, &trial, of);
    return true;
}

struct job *profiles_preview(struct scope *scope, struct profile_preview *preview)
{
    return job_task(scope, POOL_BULK, run_trial, preview);
}
