/*
 * A new revision of a profile must not change the ID of any stored config, even one that is being
 * registered at this moment. Otherwise the same config would get a second ID, or two configs the
 * same one.
 *
 * So the stored nodes are checked while writers go on, and then the few that came meanwhile are
 * checked with writers locked out. A registration that arrives after that still names the old
 * revision, and is refused and done again.
 */
#include "store/queries/profiles.h"

#include "config/canonical.h"
#include "config/tree.h"
#include "identity/experiment.h"
#include "identity/facets.h"
#include "identity/profile/revision.h"
#include "store/engine/settings.h"
#include "store/queries/scan.h"

#include <stdio.h>

enum {
    MOST_NAMED = 5,
    FACETS_AT_ONCE = 1000
};

struct review {
    struct session *session;
    const struct catalog *before;
    const struct catalog *after;
    size_t touched;
    struct buffer examples;
    json_t *facets; /* new ones that are yet to be written, by model */
};

static bool write_facets(struct review *review, struct error *err)
{
    static const char sql[] = "UPDATE model SET facets = nullif(value, 'null') "
                              "FROM jsonb_each($facets) WHERE id = decode(key, 'hex')";
    SCOPE(scope);
    const bool ok =
        json_object_size(review->facets) == 0 ||
        session_query(review->session, &scope, sql,
                      PARAMS({"facets", param_jsonb(&scope, review->facets)}), NULL, err);
    json_object_clear(review->facets);
    return ok;
}

static bool refuse(struct review *review, struct error *err)
{
    return error_set(
        err, ERROR_CONFLICT,
        "the revision would touch stored configs, such as %s; store it under a new name",
        buffer_text(&review->examples));
}

static bool review_node(void *context, struct scope *scratch, const struct node *node,
                        struct error *err)
{
    struct review *review = context;
    const struct profile *before = catalog_find(review->before, node->rules);
    const struct profile *after = catalog_find(review->after, node->rules);

    const char *pointer = "";
    if (revision_adds_rules(before, after) && revision_touches(scratch, after, node, &pointer)) {
        buffer_format(&review->examples, "%s%s %s at %.100s", review->touched ? ", " : "",
                      node->kind, id_short(&node->id).text, pointer);
        return ++review->touched < MOST_NAMED || refuse(review, err);
    }
    if (strcmp(node->kind, stage_name(STAGE_MODEL)) != 0 || !revision_changes_facets(before, after))
        return true;

    json_t *facets = facets_of(scratch, after, node->config);
    json_object_set(review->facets, id_hex(&node->id).text, facets ? facets : json_null());
    return json_object_size(review->facets) < FACETS_AT_ONCE || write_facets(review, err);
}

/* Lists the profiles whose nodes need a look: this one, and those that extend it. */
static bool find_affected(const struct review *review, const char *name, json_t *affected,
                          struct error *err)
{
    const struct profile *before;
    for (size_t i = 0; (before = catalog_nth(review->before, i)); i++) {
        if (!profile_extends(before, name))
            continue;
        const struct profile *after = catalog_find(review->after, profile_name(before));
        if (!revision_check(before, after, err))
            return false;
        if (revision_adds_rules(before, after) || revision_changes_facets(before, after))
            json_array_append_new(affected, json_string(profile_name(before)));
    }
    return true;
}

static bool store_document(struct session *session, const struct profile_change *change,
                           struct error *err)
{
    static const char sql[] =
        "WITH stored AS (INSERT INTO profile (name, document) VALUES ($name, $document) "
        "                ON CONFLICT (name) DO UPDATE SET document = $document, seq = "
        "excluded.seq) "
        "SELECT code.add_event($author, 'profile.stored', NULL, jsonb_build_object('name', $name))";
    SCOPE(scope);
    return session_query(session, &scope, sql,
                         PARAMS({"name", param_text(change->name)},
                                {"document", param_tree(&scope, change->document)},
                                {"author", param_text(change->author)}),
                         NULL, err);
}

static bool put(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct profile_change *change = context;
    struct review review = {session, .examples.scope = &scope,
                            .facets = scope_json(&scope, json_object())};
    struct rows settled;

    if (!session_query(session, &scope, "SELECT code.settled()", NO_PARAMS, &settled, err) ||
        !session_script(session, "BEGIN; LOCK profile IN EXCLUSIVE MODE", err) ||
        !settings_try_profile(session, &scope, change->name, change->document, &review.before,
                              &review.after, err) ||
        !settings_check_profile_name(session, change->name, err))
        return false;

    const struct profile *old = catalog_find(review.before, change->name);
    change->is_new = !old;
    change->document = profile_document(catalog_find(review.after, change->name));
    if (old && tree_equal(profile_document(old), change->document))
        return session_script(session, "COMMIT", err);

    json_t *affected = scope_json(&scope, json_array());
    struct scan scan = {affected, .visit = review_node, .context = &review};
    return find_affected(&review, change->name, affected, err) &&
           scan_nodes(session, &scan, row_integer(rows_at(settled, 0), "settled"), err) &&
           session_script(session, "SELECT code.lock_out_writers()", err) &&
           scan_nodes(session, &scan, INT64_MAX, err) &&
           (!review.touched || refuse(&review, err)) && write_facets(&review, err) &&
           store_document(session, change, err) && session_script(session, "COMMIT", err);
}

struct job *profiles_put(struct scope *scope, struct profile_change *change)
{
    return job_task(scope, POOL_BULK, put, change);
}
