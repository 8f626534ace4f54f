/*
 * What a launch is made from: the outputs of the stages above it, and its parents.
 *
 * A stage's ID says what was asked for, not what came out. So the bytes of each output that the job
 * may use are an input. Otherwise a tokenizer that was rebuilt with another vocabulary would keep
 * its old models.
 */
#include "cli/launch/launch.h"
#include "cli/launch/location.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "config/members.h"

#include <fnmatch.h>

bool launch_uses(const struct launch *launch, const char *role)
{
    SCOPE(scope);
    const char *placeholder = scope_format(&scope, "{%s_uri}", role);
    const char *variable = launch_variable(&scope, scope_format(&scope, "%s_uri", role));
    for (const char *const *word = launch->words; *word; word++)
        if (strstr(*word, placeholder) || strstr(*word, variable))
            return true;

    const char *path;
    const json_t *digest;
    json_object_foreach (launch->code.files, path, digest)
        if ((source_is_python(path) || source_is_shell(path)) &&
            strstr(script_load(&scope, path), variable))
            return true;
    return false;
}

static bool has_valid_output(struct launch *launch, const char *stage, bool *has, struct error *err)
{
    SCOPE(scope);
    json_t *list, *output;
    size_t index;
    if (!pages_gather(&launch->remote.client, &scope,
                      client_path(&scope, "/v1/nodes/{}/outputs", stage), SIZE_MAX, &list, err))
        return false;
    *has = false;
    json_array_foreach (member_get(list, "items"), index, output)
        *has |= !member_bool(output, "missing", false) && !member_bool(output, "invalid", false);
    return true;
}

/* Gives the stage's verdict. Only for a stage that `counts` does it wait. */
static bool ask_stage(struct launch *launch, const char *stage, bool counts, double deadline,
                      json_t **next, struct error *err)
{
    const char *awaited = NULL;
    for (double wait = 0;;) {
        SCOPE(scope);
        const struct checker checker = {&scope, &launch->remote.client, &launch->project};
        if (!check_stage(&checker, stage, wait, next, err))
            return false;
        if (!counts || !reply_says(*next, "action", "wait")) {
            scope_json(launch->scope, json_incref(*next));
            return true;
        }
        launch->attempt.has_waited = true;
        if (!attempt_wait(launch->scope, *next, deadline, &awaited, &wait, err))
            return false;
    }
}

static bool take_output(struct launch *launch, const char *role, const char *stage,
                        const json_t *output, bool counts, struct error *err)
{
    struct scope *scope = launch->scope;
    const char *uri = member_text(output, "uri"), *gaps;
    const char *digest = check_output_digest(scope, output, &gaps);
    if (!digest)
        return !counts ||
               error_set(err, ERROR_INPUT, "cannot read %s, the output of the stage %s", uri, role);
    json_t *input = scope_json(
        scope, json_pack("{s+:s, s+:s}", "output:", stage, digest, "gaps:", stage, gaps));
    json_object_set(launch->locations, role, member_get(output, "uri"));
    if (location_is_local(uri))
        json_object_set_nocheck(launch->plan.outputs, path_resolve(scope, "/", uri), input);
    if (counts) {
        json_object_update(launch->plan.inputs, input);
        path_set_add(launch->needed, role);
    }
    return true;
}

/* The service adds the stages' outputs to the inputs when the journal is synced. */
static bool check_is_unused_offline(const struct launch *launch, const char *role,
                                    struct error *err)
{
    return !launch_uses(launch, role) ||
           error_set(err, ERROR_INPUT,
                     "offline, it is not known where %s lies; put its path in the command", role);
}

/* A stage counts if the job asks for it, or if it has been made and no nearer stage has. */
static bool add_stage(struct launch *launch, const char *role, const char *stage, bool *is_nearest,
                      double deadline, struct error *err)
{
    bool is_made;
    json_t *next;
    if (client_is_offline(&launch->remote.client))
        return check_is_unused_offline(launch, role, err);
    if (!has_valid_output(launch, stage, &is_made, err))
        return false;
    const bool counts = launch_uses(launch, role) || (is_made && *is_nearest);
    *is_nearest = *is_nearest && !is_made;
    if (!counts && !is_made)
        return true;

    if (!ask_stage(launch, stage, counts, deadline, &next, err))
        return false;
    if (reply_says(next, "action", "done"))
        return take_output(launch, role, stage, member_get(next, "output"), counts, err);
    return !counts || error_set(err, ERROR_NOT_FOUND,
                                "the stage %s (%.12s) must be made first, with 'expid run "
                                "--stage': %s",
                                role, stage, member_text(next, "reason"));
}

/* A checkpoint counts by its ID, which is among the node's parents, and by what is used of it. */
static bool add_checkpoint(struct launch *launch, const char *role, const char *id,
                           struct error *err)
{
    if (!remote_call(&launch->remote, "GET", "/v1/checkpoints/{}", id, err))
        return false;
    location_choose(launch->remote.reply, NULL, NULL);
    const char *uri = member_text(launch->remote.reply, "uri");
    const bool is_needed = launch_uses(launch, role);
    if (member_bool(launch->remote.reply, "missing", false))
        return !is_needed ||
               error_set(err, ERROR_NOT_FOUND, "the parent %s is no longer in %s", role, uri);
    json_object_set_new(launch->locations, role, json_string(uri));
    if (location_is_local(uri))
        path_set_add(launch->plan.excluded, path_resolve(launch->scope, "/", uri));
    /* What was made from a checkpoint stays done when all of that has been deleted. */
    if (location_is_local(uri) && !location_is_gone(uri))
        json_object_set_new_nocheck(launch->project.parents, path_resolve(launch->scope, "/", uri),
                                    json_string(id));
    if (is_needed)
        path_set_add(launch->needed, role);
    return true;
}

static bool add_parent(struct launch *launch, const char *role, const char *id, double deadline,
                       struct error *err)
{
    if (client_is_offline(&launch->remote.client))
        return check_is_unused_offline(launch, role, err);
    if (!remote_call(&launch->remote, "GET", "/v1/nodes/{}", id, err))
        return false;
    const char *kind = member_text(launch->remote.reply, "kind");
    if (strcmp(kind, "checkpoint") == 0)
        return add_checkpoint(launch, role, id, err);
    if (fnmatch("@(corpus|model|run)", kind, FNM_EXTMATCH) != 0)
        return add_stage(launch, role, id, &(bool){true}, deadline, err);
    return !launch_uses(launch, role) ||
           error_set(err, ERROR_INPUT,
                     "the parent %s is a %s, which has no location; give a checkpoint or a stage, "
                     "as 'expid run --print id' prints it",
                     role, kind);
}

bool launch_find_upstream(struct launch *launch, double deadline, struct error *err)
{
    static const char *const nearest_first[] = {"encoded", "preprocessed"};
    const json_t *ids = member_get(launch->experiment, "ids"), *id;
    launch->locations = scope_json(launch->scope, json_object());
    launch->needed = scope_json(launch->scope, json_object());
    launch->project.parents = scope_json(launch->scope, json_object());
    if (launch->attempt.first) /* The service has found that there is nothing. */
        return true;

    bool is_nearest = true, is_above = !launch->stage;
    for (size_t i = 0; i < ARRAY_LEN(nearest_first); i++) {
        const char *role = nearest_first[i], *stage = member_text(ids, role);
        if (is_above && stage) {
            if (!add_stage(launch, role, stage, &is_nearest, deadline, err))
                return false;
        } else if (launch_uses(launch, role) && !member_get(launch->parents, role) &&
                   !launch->stage) {
            return error_set(err, ERROR_INPUT, "the command uses the stage %s, and there is none",
                             role);
        }
        is_above = is_above || strcmp(launch->stage, role) == 0;
    }

    const char *role;
    json_object_foreach (launch->parents, role, id)
        if (!add_parent(launch, role, json_string_value(id), deadline, err))
            return false;
    return true;
}

bool launch_check_upstream(const struct launch *launch, struct error *err)
{
    const char *role;
    const json_t *unused;
    json_object_foreach (launch->needed, role, unused)
        if (location_is_gone(member_text(launch->locations, role)))
            return error_set(err, ERROR_NOT_FOUND, "%s is gone from %s; make it again first", role,
                             member_text(launch->locations, role));
    return true;
}
