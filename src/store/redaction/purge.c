/*
 * A redaction must change the stored configs, their reuse keys and the settings at one moment.
 * Otherwise a launch would work out its key from a redacted config, and look for results under the
 * keys of unredacted ones.
 *
 * So the rows are first found while writers go on. Then writers are locked out, and those rows and
 * any newer ones are rewritten in the transaction that stores the redaction. A server learns of it
 * only at its next poll, and may store the text again until then. A late pass takes care of that.
 */
#include "store/redaction/purge.h"

#include "base/asset.h"
#include "config/canonical.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "identity/secrets/leaks.h"
#include "store/engine/batch.h"
#include "store/engine/in_force.h"
#include "store/engine/settings.h"
#include "store/queries/registration.h"
#include "store/queries/rekey.h"
#include "store/redaction/known.h"
#include "store/redaction/rewrite.h"

#include <limits.h>

enum {
    FEWEST_CHARACTERS = 5, /* different ones */
    LONGEST_NUMBER = 17,   /* a longer integer is stored as a string */
    MOST_PLAIN_HITS = 100,
    MOST_FOUND = 1000,
};

struct work {
    struct session *session;
    struct scope *scope;
    struct purge *purge;
    struct text_tables tables;
    struct buffer items; /* the stored redactions, and then the new ones */
    size_t stored;
    json_t *digests; /* of all of them, as keys */
    struct rewrite rewrite;
};

static size_t count_of(const struct work *work)
{
    return work->items.size / sizeof(struct redaction);
}

static void open_redactions(struct work *work)
{
    work->rewrite.redactions =
        redactions_open(work->scope, (const struct redaction *)work->items.data, count_of(work));
}

static void add(struct work *work, const struct redaction *redaction)
{
    if (json_object_get(work->digests, id_hex(&redaction->digest).text))
        return;
    json_object_set(work->digests, id_hex(&redaction->digest).text, json_null());
    buffer_append(&work->items, redaction, sizeof *redaction);
}

/* Choosing the texts */

/* Why the text cannot be redacted in any registry, or NULL. */
static const char *fault_of(struct bytes text)
{
    bool is_used[UCHAR_MAX + 1] = {0};
    size_t different = 0;
    for (size_t i = 0; i < text.size; i++) {
        different += !is_used[(unsigned char)text.data[i]];
        is_used[(unsigned char)text.data[i]] = true;
    }
    if (text.size < REDACTION_MIN_SIZE || different < FEWEST_CHARACTERS)
        return "is too short: it needs 8 bytes, and 5 different ones";
    if (text.size > MEMBER_MAX_TEXT || memchr(text.data, '\0', text.size))
        return "is too long, or holds a NUL";
    if (text.size <= LONGEST_NUMBER && strspn(text.data, "0123456789.-") == text.size)
        return "is a number, and numbers are never redacted";
    for (const struct asset *asset = NULL;
         redaction_of(text).is_plain && (asset = asset_next("", asset));)
        if (memmem(asset->content.data, asset->content.size, text.data, text.size))
            return "is too common: expid itself uses it";
    return NULL;
}

/* If the text holds one that was redacted earlier, what is stored has a marker in its place. */
static bool add_text(struct work *work, const struct redactions *stored, struct error *err)
{
    struct purge *purge = work->purge;
    if (fault_of(purge->text))
        return error_at(err, PLACE_KEY(NULL, "text"), "%s", fault_of(purge->text));
    struct redaction redaction = redaction_of(purge->text);
    if (!json_object_get(work->digests, id_hex(&redaction.digest).text))
        redaction =
            redaction_of(redact_text(&(struct redactor){work->scope, .all = stored}, purge->text));
    purge->marker = redaction_marker(purge->scope, &redaction);
    add(work, &redaction);
    return true;
}

static void note_found(struct work *work, const struct text_row *row, const struct leaks *leaks)
{
    size_t index;
    json_t *pointer;
    const char *id = strcmp(row->table->name, "node") == 0 ? row_text(row->row, "id") : NULL;
    json_array_foreach (leaks->pointers, index, pointer)
        if (json_array_size(work->purge->found) < MOST_FOUND)
            json_array_append_new(work->purge->found,
                                  json_pack("{s:s, s:s?, s:O}", "table", row->table->name, "node",
                                            id, "pointer", pointer));

    /* A weak secret is hidden where the rules find it. Elsewhere the same word may be harmless. */
    const char *text;
    json_t *unused;
    json_object_foreach (leaks->texts, text, unused) {
        if (fault_of(bytes_of(text)))
            continue;
        const struct redaction redaction = redaction_of(bytes_of(text));
        if (!redaction.is_plain)
            add(work, &redaction);
    }
}

static bool scan_row(void *context, struct text_row *row, struct error *err)
{
    (void)err;
    struct work *work = context;
    struct leaks leaks = {scope_json(row->scope, json_object()),
                          scope_json(row->scope, json_array())};
    struct node node;
    if (strcmp(row->table->name, "node") == 0 && rewrite_open_node(row, &node))
        leaks_clean_node(row->scope, work->rewrite.catalog, &node, &leaks);

    json_t *record = scope_json(row->scope, json_object()), *value;
    for (size_t i = 0; i < row->table->width; i++) {
        const struct text_column *column = &row->table->columns[i];
        const struct bytes text = row_bytes(row->row, column->name);
        struct error damage;
        if (text.data && column->form == FORM_TEXT)
            json_object_set_new(record, column->name, json_stringn(text.data, text.size));
        else if (text.data && column->form == FORM_JSON &&
                 json_read(row->scope, text, &value, &damage))
            json_object_set(record, column->name, value);
    }
    leaks_clean_prose(work->rewrite.catalog, record, &leaks);
    note_found(work, row, &leaks);
    return true;
}

static bool choose(struct work *work, const struct redactions *stored, struct error *err)
{
    const struct purge *purge = work->purge;
    for (size_t i = 0; i < stored->count; i++)
        add(work, &stored->items[i]);
    work->stored = stored->count;
    for (size_t i = 0; i < purge->adopted.count; i++)
        add(work, &purge->adopted.items[i]);
    if ((purge->text.data && !add_text(work, stored, err)) ||
        (purge->scans && !texts_walk(work->session, &work->tables,
                                     &(struct text_walk){.visit = scan_row, .context = work}, err)))
        return false;
    if (count_of(work) > REDACTIONS_MAX)
        return error_set(err, ERROR_CONFLICT, "a registry may have at most %d redactions",
                         REDACTIONS_MAX);
    open_redactions(work);
    return true;
}

/* Why a new redaction would harm this registry, or NULL. */
static const char *obstacle_to(const struct work *work, size_t index)
{
    size_t *const *hits = work->rewrite.hits;
    const bool is_plain = work->rewrite.redactions.items[index].is_plain;
    if (hits[SITE_FIXED][index])
        return "is part of an ID, a kind, a token's name or a profile's rules, which cannot change";
    if (hits[SITE_SCHEDULE][index] && is_plain)
        return "decides the schedule of a stored model";
    if (work->purge->is_forced)
        return NULL;
    if (hits[SITE_LOCATION][index] && (is_plain || work->purge->scans))
        return "is in locations, which would then lead nowhere; force it if it is a secret";
    if (hits[SITE_RECORD][index] > MOST_PLAIN_HITS && is_plain)
        return "is too common: it is stored in over 100 places; force it if it is a secret";
    return NULL;
}

/* A scan only guesses, so it passes over what a named text is refused for. */
static bool drop_harmful(struct work *work, struct error *err)
{
    struct redaction *items = (struct redaction *)work->items.data;
    size_t kept = work->stored;
    for (size_t i = work->stored; i < count_of(work); i++) {
        const char *obstacle = obstacle_to(work, i);
        if (obstacle && work->purge->text.data)
            return error_at(err, PLACE_KEY(NULL, "text"), "%s", obstacle);
        if (obstacle && !work->purge->scans)
            return error_set(err, ERROR_CONFLICT, "the text of %s %s",
                             redaction_marker(work->scope, &items[i]), obstacle);
        if (!obstacle)
            items[kept++] = items[i];
    }
    work->items.size = kept * sizeof *items;
    open_redactions(work);
    return true;
}

/* What follows from the configs */

static bool restate_page(struct work *work, struct rows rows, struct error *err)
{
    static const struct query query = {POOL_BULK, "SELECT * FROM code.restate_models($*)", {""}};
    SCOPE(scope);
    const struct catalog *catalog = work->rewrite.catalog;
    struct job *job = job_new(&scope, &query, NO_PARAMS);
    for (size_t i = 0; i < rows.count; i++) {
        SCOPE(scratch);
        struct chain chain;
        struct schedule schedules[UNIT_NONE];
        if (!in_force_open_chain(&scratch, row_bytes(rows_at(rows, i), "chain"), &chain, err))
            return false;
        const struct node *model = chain.stages[STAGE_MODEL];
        if (!chain_reaches_model(&chain) || !catalog_find(catalog, model->rules))
            continue;
        schedule_judge(&scratch, catalog_find(catalog, model->rules), model->config, schedules);
        registration_add_model(job, 0, &scratch, catalog, &chain, schedules);
    }
    return job->tables[0].count == 0 || batch_query(work->session, job, err);
}

static bool restate_models(struct work *work, struct params nodes, struct error *err)
{
    if (!session_query(work->session, NULL, "SELECT code.open_models_below($*)", nodes, NULL, err))
        return false;
    for (struct rows rows = {.count = 1}; rows.count > 0;) {
        SCOPE(scope);
        if (!session_query(work->session, &scope, "FETCH 200 FROM models", NO_PARAMS, &rows, err) ||
            !restate_page(work, rows, err))
            return false;
    }
    return session_script(work->session, "CLOSE models", err);
}

static bool rekey(struct work *work, struct params nodes, struct error *err)
{
    struct rekeying rekeying = {work->session, .scope = work->scope};
    struct rows corpora;
    if (!rekey_load(&rekeying, err) ||
        !session_query(work->session, work->scope, "SELECT * FROM code.redacted_corpora($*)", nodes,
                       &corpora, err))
        return false;
    for (size_t i = 0; i < corpora.count; i++) {
        struct id *corpus = SCOPE_NEW(work->scope, struct id);
        row_id(rows_at(corpora, i), "corpus", corpus);
        rekeying.corpus = corpus;
        rekeying.through = row_integer(rows_at(corpora, i), "after");
        if (!rekey_through(&rekeying, INT64_MAX, err))
            return false;
    }
    return true;
}

/* The steps */

static bool read_present(struct work *work, const char **present, struct error *err)
{
    struct rows rows;
    if (!session_query(work->session, work->purge->scope, "SELECT code.present_xid()", NO_PARAMS,
                       &rows, err))
        return false;
    *present = row_text(rows_at(rows, 0), "present_xid");
    return true;
}

static bool find(struct work *work, json_t *changed, struct error *err)
{
    struct rewrite *rewrite = &work->rewrite;
    for (enum site site = 0; site < SITE_COUNT; site++)
        rewrite->hits[site] = SCOPE_ARRAY(work->scope, size_t, count_of(work));
    return texts_walk(work->session, &work->tables,
                      &(struct text_walk){work->purge->since, false, rewrite_row, rewrite, changed},
                      err) &&
           drop_harmful(work, err);
}

static bool rewrite(struct work *work, const char *since, json_t *changed, struct error *err)
{
    const struct redaction *new = work->rewrite.redactions.items;
    json_t *list = redactions_list(work->scope, new ? new + work->stored : NULL,
                                   count_of(work) - work->stored);
    json_t *nodes = work->rewrite.nodes = scope_json(work->scope, json_array());
    struct rows begun;
    json_object_clear(changed);
    if (!session_query(work->session, work->scope, "SELECT * FROM code.begin_redacting($*)",
                       PARAMS({"new", param_jsonb(work->scope, list)}), &begun, err) ||
        !row_is_accepted(rows_at(begun, 0), err) ||
        !texts_walk(work->session, &work->tables,
                    &(struct text_walk){since, true, rewrite_row, &work->rewrite, changed}, err))
        return false;

    const struct param ids = param_jsonb(work->scope, nodes);
    json_t *detail = scope_json(
        work->scope, json_pack("{s:s*, s:I, s:O}", "marker", work->purge->marker, "added",
                               (json_int_t)json_array_size(list), "changed", changed));
    return restate_models(work, PARAMS({"ids", ids}), err) &&
           rekey(work, PARAMS({"ids", ids}), err) &&
           session_query(work->session, NULL, "SELECT code.finish_redacting($*)",
                         PARAMS({"ids", ids}, {"detail", param_jsonb(work->scope, detail)},
                                {"who", param_text(work->purge->author)}),
                         NULL, err);
}

bool purge_run(struct session *session, struct purge *purge, struct error *err)
{
    SCOPE(scope);
    struct work work = {session, &scope, purge, .items.scope = &scope,
                        .digests = scope_json(&scope, json_object())};
    const struct settings *settings;
    const char *present;
    purge->changed = scope_json(purge->scope, json_object());
    purge->found = scope_json(purge->scope, json_array());
    if (!read_present(&work, &present, err) ||
        !settings_current(session, &scope, NULL, &settings, err) ||
        !texts_list(session, &scope, &work.tables, err))
        return false;
    work.rewrite = (struct rewrite){settings->catalog, .cleans_all = purge->scans};
    if (!choose(&work, &settings->redactions, err))
        return false;
    if (purge->adopted.count > 0 && count_of(&work) == work.stored)
        return true;
    if (!find(&work, purge->changed, err))
        return false;

    /* A key on the way to a secret may be another. */
    purge->found = redact_tree(&(struct redactor){purge->scope, .all = &work.rewrite.redactions},
                               purge->found);
    purge->added = count_of(&work) - work.stored;
    if (purge->is_preview || (purge->added == 0 && json_object_size(purge->changed) == 0))
        return true;
    purge->since = present;
    return rewrite(&work, present, purge->changed, err);
}

static bool run_alone(struct session *session, void *context, struct error *err)
{
    return session_script(session, "BEGIN; LOCK profile IN EXCLUSIVE MODE", err) &&
           purge_run(session, context, err) && session_script(session, "COMMIT", err);
}

struct job *purge_job(struct purge *purge)
{
    return job_task(purge->scope, POOL_BULK, run_alone, purge);
}

/* A server that has not polled for two seconds takes no more calls. */
static bool run_late(struct session *session, void *context, struct error *err)
{
    const struct purge *first = context;
    struct purge late = {.author = first->author, .scope = first->scope, .since = first->since};
    return session_script(
               session, "SELECT pg_sleep(2.5) WHERE (SELECT count(*) FROM code.running_server) > 1",
               err) &&
           session_script(session, "SELECT code.settled()", err) &&
           run_alone(session, &late, err) && session_script(session, "DELETE FROM export", err);
}

struct job *purge_late_job(struct purge *purge)
{
    return job_task(purge->scope, POOL_BULK, run_late, purge);
}
