#include "store/transfer/import.h"

#include "config/members.h"
#include "config/tree.h"
#include "identity/profile/revision.h"
#include "identity/secrets/leaks.h"
#include "identity/shape.h"
#include "store/engine/batch.h"
#include "store/queries/rekey.h"
#include "store/redaction/known.h"
#include "store/redaction/purge.h"

enum {
    CONTENTS = DERIVED_TABLES, /* beside each of DERIVED_NODES */
    RECORDS,
    SUMMARY
};

/* Whether each kind of one document has the same in the other, of what bears on schedules. */
static bool has_schedules_of(const json_t *document, const json_t *other)
{
    static const char *const members[] = {"schedule", "resume", "replace"};
    const char *kind;
    json_t *rules;
    json_object_foreach (member_get(document, "kinds"), kind, rules)
        for (size_t i = 0; i < ARRAY_LEN(members); i++)
            if (!tree_equal(member_get(rules, members[i]),
                            member_get(member_get(member_get(other, "kinds"), kind), members[i])))
                return false;
    return true;
}

/* Nothing tells which of two schedules is the corrected one, and the other gives false hits. */
static bool check_revision(const struct profile *theirs, const struct profile *ours,
                           struct error *err)
{
    struct error ignored;
    const char *name = profile_name(ours);
    if (!has_schedules_of(profile_document(theirs), profile_document(ours)) ||
        !has_schedules_of(profile_document(ours), profile_document(theirs)))
        return error_set(err, ERROR_CONFLICT,
                         "the profile '%s' has other schedule rules here; give both the right ones",
                         name);
    if (revision_check(theirs, ours, &ignored))
        return true;
    if (revision_check(ours, theirs, &ignored))
        return error_set(err, ERROR_CONFLICT,
                         "the export has a later revision of the profile '%s'; store that first, "
                         "with 'expid profile put'",
                         name);
    return error_set(err, ERROR_CONFLICT, "the name of the profile '%s' is taken by other rules",
                     name);
}

static bool store_profile(struct import *import, const char *name, const json_t *document,
                          struct error *err)
{
    import->new_profiles++;
    return settings_check_profile_name(import->session, name, err) &&
           session_script(import->session, "SELECT code.lock_out_writers()", err) &&
           session_query(import->session, import->scope,
                         "INSERT INTO profile (name, document) VALUES ($name, $document)",
                         PARAMS({"name", param_text(name)},
                                {"document", param_tree(import->scope, document)}),
                         NULL, err);
}

/* A profile that is here stays as it is, and must be the export's or a later revision of that. */
static bool merge_profiles(struct import *import, const json_t *stored, const json_t *profiles,
                           const struct catalog **merged, struct error *err)
{
    const struct catalog *exported;
    json_t *documents = scope_json(import->scope, json_copy((json_t *)stored));
    json_object_update_missing(documents, (json_t *)profiles);
    if (!catalog_open(import->scope, profiles, &exported, err) ||
        !catalog_open(import->scope, documents, merged, err))
        return false;

    const char *name;
    json_t *document;
    json_object_foreach ((json_t *)profiles, name, document) {
        const struct profile *theirs = catalog_find(exported, name);
        const struct profile *ours = catalog_find(*merged, name);
        if (!check_revision(theirs, ours, err) ||
            (!json_object_get(stored, name) && !store_profile(import, name, document, err)))
            return false;
        if (revision_adds_rules(theirs, ours))
            json_object_set(import->revised, name, json_true());
    }
    return true;
}

static bool is_subset(const json_t *part, const json_t *whole)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)part, key, value)
        if (!tree_equal(value, json_object_get(whole, key)))
            return false;
    return true;
}

/* A node that the other registry has redacted has the right reuse key only under its redactions. */
static bool adopt_redactions(struct import *import, const json_t *list,
                             const struct settings **settings, struct error *err)
{
    struct purge purge = {.is_forced = true, .author = import->author, .scope = import->scope};
    return redactions_parse(import->scope, list, &purge.adopted, err) &&
           (purge.adopted.count == 0 || purge_run(import->session, &purge, err)) &&
           settings_current(import->session, import->scope, import->settings, settings, err);
}

bool import_begin(struct import *import, const json_t *head, struct error *err)
{
    static const struct query query = {
        POOL_BULK,
        "SELECT * FROM code.import($*)",
        {DERIVED_PREFIXES, [CONTENTS] = "c_", [RECORDS] = "r_", [SUMMARY] = "s_"}};

    /* No revision can then come between the check of a config and its commit. */
    const struct settings *settings;
    if (!session_script(import->session, "BEGIN; LOCK profile IN EXCLUSIVE MODE", err) ||
        !adopt_redactions(import, member_get(head, "redactions"), &settings, err))
        return false;

    import->current = settings;
    import->redactions = &settings->redactions;
    const json_t *profiles = redact_tree(
        &(struct redactor){import->scope, .all = import->redactions}, member_get(head, "profiles"));
    const struct catalog *catalog = settings->catalog;
    import->profiles = scope_json(import->scope, json_incref((json_t *)profiles));
    import->revised = scope_json(import->scope, json_object());
    if (!is_subset(profiles, settings->documents) &&
        !merge_profiles(import, settings->documents, profiles, &catalog, err))
        return false;
    import->derivation = derivation_new(import->session, catalog, &settings->equivalences,
                                        job_new(import->scope, &query, NO_PARAMS));
    return true;
}

static void count_line(struct import *import, int64_t line)
{
    import->first_line = import->first_line ? import->first_line : line;
    import->last_line = line;
}

static bool is_data_stage(const struct node *node)
{
    for (enum stage stage = STAGE_CORPUS; stage < STAGE_MODEL; stage++)
        if (strcmp(node->kind, stage_name(stage)) == 0)
            return true;
    return false;
}

bool import_add_node(struct import *import, int64_t line, const struct node *given,
                     const char *author, const char *created, struct error *err)
{
    SCOPE(scope);
    const char *pointer = "";
    const char *own_role;
    struct node clean = *given;
    const struct node *node = &clean;
    if (!shape_check(import->derivation.catalog, node, &own_role, err) ||
        !leaks_check_node(import->derivation.catalog, node, err))
        return false;
    leaks_clean_node(&scope, import->derivation.catalog, &clean, NULL);
    if (strcmp(node->kind, "run") != 0 && strcmp(node->kind, "checkpoint") != 0)
        redact_node(&(struct redactor){&scope, .all = import->redactions}, &clean);
    if (!derivation_add(&import->derivation, node, err))
        return false;
    if (!json_object_get(import->profiles, node->rules) &&
        catalog_hides_built_in(import->derivation.catalog, node->rules))
        return error_set(err, ERROR_CONFLICT,
                         "this %s was made under the built-in profile '%s', and here a stored "
                         "profile has that name",
                         node->kind, node->rules);
    if (json_object_get(import->revised, node->rules) &&
        revision_touches(&scope, catalog_find(import->derivation.catalog, node->rules), node,
                         &pointer))
        return error_set(err, ERROR_CONFLICT,
                         "the profile '%s' has gained rules here that would touch this %s, at %s",
                         node->rules, node->kind, pointer);

    import->may_differ |= node->is_redacted || is_data_stage(node);
    count_line(import, line);
    job_add_row(
        import->derivation.job, CONTENTS,
        PARAMS({"lines", param_integer(line)}, {"authors", param_text(author)},
               {"times", param_text(created)},
               {"takens", param_tree(&scope, json_object_size(node->taken) ? node->taken : NULL)},
               {"preimages", param_bytes(node->preimage)}));
    return true;
}

void import_add_record(struct import *import, int64_t line, const char *type, const json_t *record)
{
    SCOPE(scope);
    count_line(import, line);
    job_add_row(import->derivation.job, RECORDS,
                PARAMS({"lines", param_integer(line)}, {"types", param_text(type)},
                       {"records", param_tree(&scope, record)}));
}

static bool store_lines(struct import *import, struct error *err)
{
    struct job *job = import->derivation.job;
    job_add_row(job, SUMMARY,
                PARAMS({"authors", param_text(import->author)},
                       {"firsts", param_integer(import->first_line)},
                       {"lasts", param_integer(import->last_line)},
                       {"profiles", param_integer(import->new_profiles)}));
    if (!batch_query(import->session, job, err))
        return false;
    const struct row totals = rows_at(job->rows, job->rows.count - 1);
    if (!row_is_accepted(totals, err))
        return false;

    write_object(import->out, NULL);
    row_write_members(import->out, totals, "added", NULL);
    write_array(import->out, "differences");
    for (size_t i = 0; i + 1 < job->rows.count; i++) {
        write_object(import->out, NULL);
        row_write_members(import->out, rows_at(job->rows, i), "line", "detail");
        write_object_end(import->out);
    }
    write_array_end(import->out);
    write_object_end(import->out);
    return true;
}

/* The keys that were noted hold only if the lines have changed no profile and no equivalence. */
static bool store_keys(struct import *import, int64_t after, struct error *err)
{
    const struct settings *settings;
    if (!settings_current(import->session, import->scope, import->current, &settings, err))
        return false;
    struct rekeying rekeying = {import->session, import->scope, .through = after,
                                .all = settings->equivalences};
    if (settings == import->current && !import->may_differ)
        rekeying.known = import->derivation.known;
    return rekey_imported(&rekeying, import->author, err);
}

/* After a failure the store drops the connection, and the transaction with it. */
static bool run(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct import import = *(struct import *)context;
    import.session = session;
    import.scope = &scope;
    struct rows latest;
    return import.feed(&import, err) &&
           session_query(session, &scope, "SELECT code.latest()", NO_PARAMS, &latest, err) &&
           store_lines(&import, err) &&
           store_keys(&import, row_integer(rows_at(latest, 0), "latest"), err) &&
           session_script(session, "COMMIT", err);
}

struct job *import_job(struct scope *scope, struct import *import)
{
    return job_task(scope, POOL_BULK, run, import);
}
