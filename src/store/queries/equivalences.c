/* After a failure the store drops the connection, and the transaction with it. */
#include "store/queries/equivalences.h"

#include "config/canonical.h"
#include "config/members.h"
#include "reuse/keys/check.h"
#include "store/engine/in_force.h"
#include "store/queries/rekey.h"

#define SHOW_ONE_SQL "SELECT * FROM code.equivalence_shown WHERE id = $which"

/* clang-format off */
#define SIDE_PARAMS(proposal) \
    {"old_model", param_id((proposal)->models[0])}, {"new_model", param_id((proposal)->models[1])}, \
    {"old_profile", param_text((proposal)->profiles[0])}, {"new_profile", param_text((proposal)->profiles[1])}
/* clang-format on */

static const json_t *changes_between(struct scope *scope, const struct chain sides[2])
{
    if (!chain_reaches_model(&sides[0]) || !chain_reaches_model(&sides[1]))
        return scope_json(scope, json_array());
    return compare_chains(scope, &sides[0], &sides[1]).changes;
}

void equivalence_row_write_members(struct buffer *out, struct row row)
{
    SCOPE(scope);
    struct chain sides[2];
    struct error damage; /* which leaves a chain short of its model */
    in_force_open_chain(&scope, row_bytes(row, "from_chain"), &sides[0], &damage);
    in_force_open_chain(&scope, row_bytes(row, "to_chain"), &sides[1], &damage);
    row_write_members(out, row, "id", NULL);
    write_tree(out, "changes", changes_between(&scope, sides));
}

static bool read_sides(struct rekeying *rekeying, const struct proposal *proposal,
                       struct equivalence *it, struct error *err)
{
    for (size_t side = 0; side < 2; side++) {
        struct rows rows;
        if (!session_query(rekeying->session, rekeying->scope, "SELECT * FROM code.chain_text($*)",
                           PARAMS({"tip", param_id(proposal->models[side])}), &rows, err) ||
            !in_force_open_chain(rekeying->scope, row_bytes(rows_at(rows, 0), "chain"),
                                 &it->sides[side], err))
            return false;
        if (!chain_reaches_model(&it->sides[side]))
            return error_set(err, ERROR_SYSTEM, "the stages above model %s are damaged",
                             id_short(proposal->models[side]).text);
    }
    rekeying->corpus = &it->sides[0].stages[STAGE_CORPUS]->id;
    return true;
}

/* Checks the proposal against what is in force, and fills in `it`. */
static bool examine(struct rekeying *rekeying, const struct proposal *proposal,
                    struct equivalence *it, struct error *err)
{
    static const char sql[] = "SELECT FROM result WHERE subject = $model AND withheld LIMIT 1";
    *it = (struct equivalence){id_random(), .any_value = member_get(proposal->terms, "any_value"),
                               .inputs = member_get(proposal->terms, "inputs"),
                               .profiles = {proposal->profiles[0], proposal->profiles[1]}};
    struct rows withheld;
    if (!rekey_load(rekeying, err))
        return false;
    if (!proposal->models[0])
        return equivalence_check_migration(&rekeying->all, it, err);
    if (!read_sides(rekeying, proposal, it, err) ||
        !session_query(rekeying->session, rekeying->scope, sql,
                       PARAMS({"model", param_id(proposal->models[0])}), &withheld, err))
        return false;
    it->adopts = withheld.count > 0 && equivalence_restores_fields(rekeying->all.catalog, it);
    return equivalence_check(rekeying->all.catalog, it, err);
}

/* A client that retries must not make a second one, which undoing the first would leave in force.
 */
static bool find_twin(struct rekeying *rekeying, const struct proposal *proposal, struct rows *twin,
                      struct error *err)
{
    return session_query(
        rekeying->session, rekeying->scope, "SELECT * FROM code.twin_equivalence($*)",
        PARAMS(SIDE_PARAMS(proposal), {"its_terms", param_jsonb(rekeying->scope, proposal->terms)}),
        twin, err);
}

static bool insert(struct rekeying *rekeying, const struct proposal *proposal,
                   const struct equivalence *it, struct error *err)
{
    static const char sql[] =
        "INSERT INTO equivalence (id, from_model, to_model, from_profile, to_profile, terms, "
        "                         adopts, reason, author) "
        "VALUES ($id, $old_model, $new_model, $old_profile, $new_profile, $terms, $adopts, "
        "        $reason, $author)";
    return session_query(rekeying->session, NULL, sql,
                         PARAMS({"id", param_id(&it->id)}, SIDE_PARAMS(proposal),
                                {"terms", param_jsonb(rekeying->scope, proposal->terms)},
                                {"adopts", param_bool(it->adopts)},
                                {"reason", param_text(proposal->reason)},
                                {"author", param_text(proposal->author)}),
                         NULL, err);
}

static bool check_complete(const struct rekeying *rekeying, struct error *err)
{
    return !rekeying->all.is_incomplete ||
           error_set(err, ERROR_CONFLICT,
                     "the equivalences of this corpus would combine in too many ways; undo some, "
                     "or replace those about one field by one with any_value");
}

/* Writes the only row's columns, from `first` on. */
static bool write_query(struct rekeying *rekeying, const char *sql, const char *first,
                        struct buffer *out, struct error *err)
{
    struct rows rows;
    if (!session_query(rekeying->session, rekeying->scope, sql, NO_PARAMS, &rows, err))
        return false;
    row_write_members(out, rows_at(rows, 0), first, NULL);
    return true;
}

static bool finish(struct rekeying *rekeying, const struct id *id, struct buffer *out,
                   struct error *err)
{
    struct rows rows;
    if (!rekey_catch_up(rekeying, err) ||
        !session_query(rekeying->session, rekeying->scope,
                       "SELECT refusal, (shown).* FROM code.finish_declaring($*)",
                       PARAMS({"which", param_id(id)}), &rows, err) ||
        !row_is_accepted(rows_at(rows, 0), err))
        return false;
    equivalence_row_write_members(out, rows_at(rows, 0));
    return session_script(rekeying->session, "COMMIT", err);
}

static bool write_members(struct rekeying *rekeying, struct proposal *proposal, struct error *err)
{
    struct buffer *out = proposal->out;
    int64_t settled;
    struct rows twin;
    struct equivalence it;
    if (!rekey_begin(rekeying, &settled, err) || !find_twin(rekeying, proposal, &twin, err))
        return false;
    if (twin.count > 0 && !proposal->is_preview) {
        equivalence_row_write_members(out, rows_at(twin, 0));
        write_raw(out, "joined", bytes_of("{\"count\":0,\"groups\":[]}"));
        return session_script(rekeying->session, "ROLLBACK", err);
    }

    if (!examine(rekeying, proposal, &it, err) || !insert(rekeying, proposal, &it, err) ||
        !rekey_load(rekeying, err) || !check_complete(rekeying, err) ||
        !rekey_through(rekeying, settled, err) ||
        !write_query(rekeying, "SELECT * FROM code.joined()", "joined", out, err))
        return false;
    if (!proposal->models[0])
        write_number(out, "skipped", (double)rekeying->unmoved);
    proposal->is_made = !proposal->is_preview;
    if (proposal->is_made)
        return finish(rekeying, &it.id, out, err);
    write_tree(out, "changes", changes_between(rekeying->scope, it.sides));
    return write_query(rekeying, "SELECT * FROM code.claims_in_the_way()", "claims", out, err) &&
           session_script(rekeying->session, "ROLLBACK", err);
}

static bool declare(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct proposal *proposal = context;
    struct rekeying rekeying = {session, .scope = &scope};
    write_object(proposal->out, NULL);
    const bool ok = write_members(&rekeying, proposal, err);
    write_object_end(proposal->out);
    return ok;
}

struct job *equivalences_declare(struct scope *scope, struct proposal *proposal)
{
    return job_task(scope, POOL_BULK, declare, proposal);
}

struct undoing {
    struct job *job;
    const struct id *id;
    const char *author;
};

static bool check_owner(struct session *session, const struct undoing *it, struct error *err)
{
    static const char sql[] = "SELECT (SELECT code.check_owner(author, $who, 'the equivalence') "
                              "FROM equivalence WHERE id = $which) AS refusal";
    SCOPE(scope);
    struct rows rows;
    return session_query(session, &scope, sql,
                         PARAMS({"which", param_id(it->id)}, {"who", param_text(it->author)}),
                         &rows, err) &&
           row_is_accepted(rows_at(rows, 0), err);
}

static bool undo(struct session *session, void *context, struct error *err)
{
    static const char sql[] =
        "UPDATE equivalence SET undone = clock_timestamp() WHERE id = $which AND undone IS NULL "
        "RETURNING (SELECT corpus FROM model WHERE id = from_model)";
    SCOPE(scope);
    const struct undoing *it = context;
    const struct params which = PARAMS({"which", param_id(it->id)});
    struct rekeying rekeying = {session, .scope = &scope};
    struct rows undone;
    struct id corpus;
    int64_t settled;
    if (!check_owner(session, it, err) || !rekey_begin(&rekeying, &settled, err) ||
        !session_query(session, &scope, sql, which, &undone, err))
        return false;
    if (undone.count == 0)
        return session_script(session, "ROLLBACK", err) &&
               session_query(session, it->job->scope, SHOW_ONE_SQL, which, &it->job->rows, err);

    rekeying.corpus = row_id(rows_at(undone, 0), "corpus", &corpus) ? &corpus : NULL;
    return rekey_load(&rekeying, err) && rekey_through(&rekeying, settled, err) &&
           rekey_catch_up(&rekeying, err) &&
           session_query(session, it->job->scope, "SELECT * FROM code.withdraw($*)",
                         PARAMS({"which", param_id(it->id)}, {"who", param_text(it->author)}),
                         &it->job->rows, err) &&
           session_script(session, "COMMIT", err);
}

struct job *equivalences_undo(struct scope *scope, const struct id *id, const char *author)
{
    struct undoing *it = SCOPE_NEW(scope, struct undoing);
    *it = (struct undoing){job_task(scope, POOL_BULK, undo, it), id, author};
    return it->job;
}

struct job *equivalences_get(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW, .sql = SHOW_ONE_SQL};
    return job_new(scope, &query, PARAMS({"which", param_id(id)}));
}

struct job *equivalences_list(struct scope *scope, struct page page)
{
    static const struct query query = {
        POOL_SLOW,
        .sql = "SELECT * FROM code.equivalence_shown WHERE seq > $after ORDER BY seq LIMIT $most"};
    return job_new(scope, &query, PARAMS(PAGE_PARAMS(page)));
}
