/*
 * All keys must change at one moment, or two equivalent launches could each find the other's claim
 * under another key. And nobody may be held up while a corpus of many models is gone through.
 *
 * So the new keys are written in one transaction, which others neither see nor wait for, since
 * they only read those rows. Then writers are locked out, the few nodes and claims that came
 * meanwhile are taken in, and it commits. A registration that arrives after that still names the
 * old revision, and is refused and done again.
 */
#include "store/queries/rekey.h"

#include "config/canonical.h"
#include "config/members.h"
#include "config/tree.h"
#include "store/engine/batch.h"
#include "store/engine/in_force.h"
#include "store/engine/settings.h"

#define PARENT_KEYS_SQL "SELECT * FROM code.parent_keys($*)"

enum {
    MAX_SECONDS_AT_START = 3600
};

struct job *rekey_ask_parents(struct scope *scope, const json_t *parents)
{
    static const struct query query = {
        POOL_LOOKUP,
        "SELECT request, keyed.* FROM unnest($requests::integer[], $parents::text[]) "
        "given (request, parents), code.parent_keys(given.parents::jsonb) keyed",
        {""}};
    return job_new(scope, &query, PARAMS({"parents", param_tree(scope, parents)}));
}

void rekey_read_parents(struct rows rows, json_t *parents)
{
    for (size_t i = 0; i < rows.count; i++) {
        const struct bytes known = row_bytes(rows_at(rows, i), "known");
        json_object_set_new(parents, row_text(rows_at(rows, i), "parent"),
                            json_stringn_nocheck(known.data, known.size));
    }
}

static bool read_settled(struct rekeying *rekeying, int64_t *settled, struct error *err)
{
    struct rows rows;
    if (!session_query(rekeying->session, rekeying->scope, "SELECT code.settled()", NO_PARAMS,
                       &rows, err))
        return false;
    *settled = row_integer(rows_at(rows, 0), "settled");
    return true;
}

bool rekey_begin(struct rekeying *rekeying, int64_t *settled, struct error *err)
{
    return read_settled(rekeying, settled, err) &&
           session_script(rekeying->session,
                          "BEGIN; LOCK profile IN EXCLUSIVE MODE; "
                          "UPDATE key_state SET revision = revision + 1",
                          err);
}

bool rekey_load(struct rekeying *rekeying, struct error *err)
{
    const struct settings *settings;
    if (!settings_current(rekeying->session, rekeying->scope, NULL, &settings, err))
        return false;
    rekeying->all = settings->equivalences;
    return true;
}

/* A migration needs what was taken from each stage, and a further parent may have a key. */
void rekey_note(struct known_keys *known, const struct equivalences *all, const struct chain *chain)
{
    SCOPE(scope);
    const struct node *model = chain->stages[STAGE_MODEL];
    if (equivalences_migration(all, chain) || json_object_size(model->parents) > 1)
        return;
    const struct reuse_key key = key_of_model(&scope, all, chain, NULL);
    struct buffer packed = {.scope = &scope};
    buffer_add_bytes(&packed, id_bytes(&key.key));
    buffer_add_bytes(&packed, id_bytes(&key.code));
    buffer_add_bytes(&packed, key.trail);
    buffer_add_bytes(&known->models, id_bytes(&model->id));
    json_object_setn_new_nocheck(known->keys, id_bytes(&model->id).data, ID_SIZE,
                                 json_stringn_nocheck(packed.data, packed.size));
}

static struct reuse_key recall_key(const struct known_keys *known, const struct id *model)
{
    struct reuse_key key = {
        .trail = tree_bytes(json_object_getn(known->keys, id_bytes(model).data, ID_SIZE))};
    memcpy(&key.key, bytes_take(&key.trail, ID_SIZE).data, ID_SIZE);
    memcpy(&key.code, bytes_take(&key.trail, ID_SIZE).data, ID_SIZE);
    return key;
}

/* The keys that have changed and are yet to be written. */
struct page_of_keys {
    struct rekeying *rekeying;
    struct scope *scope;
    struct job *job;
};

static bool write_keys(struct page_of_keys *page, struct error *err)
{
    struct job *job = page->job;
    page->job = NULL;
    return !job || batch_query(page->rekeying->session, job, err);
}

static bool fetch_parent_keys(struct page_of_keys *page, struct scope *scope,
                              const struct node *node, json_t *parents, struct error *err)
{
    struct rows rows;
    key_add_unknown_parents(node, parents);
    if (!write_keys(page, err) ||
        !session_query(page->rekeying->session, scope, PARENT_KEYS_SQL,
                       PARAMS({"parents", param_jsonb(scope, parents)}), &rows, err))
        return false;
    rekey_read_parents(rows, parents);
    return true;
}

static bool is_stored(struct row row, const struct id *node, const struct reuse_key *key)
{
    if (!row_text(row, "key"))
        return id_equal(&key->key, node);
    return bytes_equal(row_bytes(row, "key"), id_bytes(&key->key)) &&
           bytes_equal(row_bytes(row, "code"), id_bytes(&key->code)) &&
           bytes_equal(row_bytes(row, "trail"), key->trail);
}

static void put_key(struct page_of_keys *page, struct row row, const struct id *id,
                    struct reuse_key key)
{
    static const struct query query = {POOL_BULK, "SELECT * FROM code.store_keys($*)", {""}};
    if (is_stored(row, id, &key))
        return;
    if (page->rekeying->wrong) {
        json_array_append_new(page->rekeying->wrong, json_string(id_hex(id).text));
        return;
    }
    if (!page->job)
        page->job = job_new(page->scope, &query, NO_PARAMS);
    job_add_row(page->job, 0, PARAMS(KEY_PARAMS(id, &key)));
}

static bool rekey_node(struct page_of_keys *page, struct row row, struct error *err)
{
    SCOPE(scope);
    const struct equivalences *all = &page->rekeying->all;
    struct chain chain;
    struct id id;
    struct error damage; /* which is for `verify` to report */
    row_id(row, "id", &id);
    if (row_bool(row, "is_known")) {
        put_key(page, row, &id, recall_key(&page->rekeying->known, &id));
        return true;
    }
    if (!in_force_open_chain(&scope, row_bytes(row, "chain"), &chain, &damage) ||
        !(chain.tip || chain_reaches_model(&chain)) ||
        !id_equal(&id, chain.tip ? &chain.tip->id : &chain.stages[STAGE_MODEL]->id))
        return true;

    const struct node *node = chain.tip ? chain.tip : chain.stages[STAGE_MODEL];
    json_t *parents = scope_json(&scope, json_object());
    if (row_bool(row, "has_keyed_parent") && !fetch_parent_keys(page, &scope, node, parents, err))
        return false;
    const struct reuse_key key =
        chain.tip ? key_of_node(&scope, node, parents) : key_of_model(&scope, all, &chain, parents);
    const struct equivalence *migration = chain.tip ? NULL : equivalences_migration(all, &chain);
    page->rekeying->unmoved += migration && migration == &all->items[all->count - 1] &&
                               !trail_has(key.trail, STEP_CHANGE, &migration->id);
    put_key(page, row, &id, key);
    return true;
}

bool rekey_through(struct rekeying *rekeying, int64_t seq, struct error *err)
{
    struct session *session = rekeying->session;
    if (!session_query(session, NULL, "SELECT code.open_rekeyed($*)",
                       PARAMS({"its_corpus", param_id(rekeying->corpus)},
                              {"after", param_integer(rekeying->through)},
                              {"upto", param_integer(seq)},
                              {"known", param_bytes(buffer_bytes(&rekeying->known.models))}),
                       NULL, err))
        return false;
    for (struct rows rows = {.count = 1}; rows.count > 0;) {
        SCOPE(scope);
        struct page_of_keys page = {rekeying, &scope, NULL};
        if (!session_query(session, &scope, "FETCH 200 FROM rekeyed", NO_PARAMS, &rows, err))
            return false;
        for (size_t i = 0; i < rows.count; i++)
            if (!rekey_node(&page, rows_at(rows, i), err))
                return false;
        if (!write_keys(&page, err))
            return false;
    }
    rekeying->through = seq;
    return session_script(session, "CLOSE rekeyed", err);
}

static bool take_in(struct rekeying *rekeying, int64_t seq, struct error *err)
{
    const int64_t after = rekeying->through;
    return rekey_through(rekeying, seq, err) &&
           session_query(rekeying->session, NULL, "SELECT code.catch_up_lenders($*)",
                         PARAMS({"after", param_integer(after)}), NULL, err);
}

/* Most of what came during a long rekeying is taken in before anybody has to wait. */
bool rekey_catch_up(struct rekeying *rekeying, struct error *err)
{
    int64_t settled;
    return read_settled(rekeying, &settled, err) && take_in(rekeying, settled, err) &&
           session_script(rekeying->session, "SELECT code.lock_out_writers()", err) &&
           take_in(rekeying, INT64_MAX, err);
}

bool rekey_imported(struct rekeying *rekeying, const char *author, struct error *err)
{
    struct session *session = rekeying->session;
    const int64_t after = rekeying->through;
    struct rows changed;
    if (!rekey_through(rekeying, INT64_MAX, err) ||
        !session_query(session, rekeying->scope, "SELECT * FROM code.corpora_to_rekey($*)",
                       PARAMS({"after", param_integer(after)}), &changed, err))
        return false;
    for (size_t i = 0; i < changed.count; i++) {
        struct id *corpus = SCOPE_NEW(rekeying->scope, struct id);
        rekeying->corpus = row_id(rows_at(changed, i), "corpus", corpus) ? corpus : NULL;
        rekeying->through = 0;
        if (!rekey_through(rekeying, INT64_MAX, err))
            return false;
    }
    return session_query(session, NULL, "SELECT code.finish_importing($*)",
                         PARAMS({"who", param_text(author)}), NULL, err);
}

static struct id digest_of_built_ins(const struct catalog *catalog)
{
    SCOPE(scope);
    json_t *lists = scope_json(&scope, json_object());
    const struct profile *profile;
    for (size_t i = 0; (profile = catalog_nth(catalog, i)); i++)
        json_object_set(lists, profile_name(profile),
                        member_get(profile_document(profile), "incidental"));
    return id_of(canonical_bytes(&scope, lists));
}

static bool update_built_ins(struct session *session, struct error *err)
{
    SCOPE(scope);
    const struct catalog *catalog;
    struct rows same;
    if (!catalog_open(&scope, NULL, &catalog, err))
        return false;
    const struct id digest = digest_of_built_ins(catalog);
    const struct params params = PARAMS({"digest", param_id(&digest)});
    if (!session_query(session, &scope, "SELECT FROM key_state WHERE built_ins = $digest", params,
                       &same, err))
        return false;

    struct rekeying rekeying = {session, .scope = &scope};
    int64_t settled;
    return same.count > 0 ||
           (rekey_begin(&rekeying, &settled, err) && rekey_load(&rekeying, err) &&
            rekey_through(&rekeying, settled, err) && rekey_catch_up(&rekeying, err) &&
            session_query(session, NULL, "UPDATE key_state SET built_ins = $digest", params, NULL,
                          err) &&
            session_script(session, "COMMIT", err));
}

bool rekey_for_built_ins(const struct database *database, struct error *err)
{
    struct session session = {.database = database, .timeout = MAX_SECONDS_AT_START};
    const bool ok = update_built_ins(&session, err);
    session_close(&session);
    return ok || error_wrap(err, "working out the reuse keys");
}
