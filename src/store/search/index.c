#include "store/search/index.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/canonical.h"
#include "identity/rules/with_defaults.h"
#include "store/queries/nodes.h"
#include "store/search/postings.h"
#include "store/search/terms.h"

/* A pass ends early once it has taken this long, or made this many postings past its first node. */
static const double pass_seconds = 0.5;
enum {
    PASS_POSTINGS = 16000
};

/* Among the defaults_hashes, this key stands for any profile that the catalog lacks. */
#define UNKNOWN_PROFILE "?"

/* A node that the pass indexes, or one that such a node was made from. */
struct source {
    struct row row;
    const char *kind;
    struct source *parent;
    size_t visitor; /* 1 + the number of the last node whose walk came through it */
    bool is_read;
    struct buffer own;       /* the numbers of the terms that it alone has */
    struct buffer inherited; /* those of the terms that the stages below it have too */
};

struct pass {
    struct session *session;
    const struct horizon *horizon;
    struct scope *scope;
    struct source *sources;
    json_t *numbers; /* of each source, by its ID */
    struct source **stack;
    struct postings postings;
    json_t *defaults_hashes; /* of the profiles that were met */

    /* A term is added to `list` if that is set, and otherwise is marked on the nth node. */
    struct buffer *list;
    size_t nth; /* the nodes to index are the first sources */
};

static void take_term(void *context, struct bytes term)
{
    struct pass *pass = context;
    const uint32_t number = postings_number(&pass->postings, term);
    if (pass->list)
        buffer_append(pass->list, &number, sizeof number);
    else
        postings_mark(&pass->postings, number, pass->nth);
}

static struct term_sink into(struct pass *pass, struct buffer *list)
{
    pass->list = list;
    return (struct term_sink){take_term, pass};
}

static void mark_all(struct pass *pass, const struct buffer *list)
{
    uint32_t number;
    for (size_t at = 0; at < list->size; at += sizeof number) {
        memcpy(&number, list->data + at, sizeof number);
        postings_mark(&pass->postings, number, pass->nth);
    }
}

static bool is_a(const struct source *source, const char *kind)
{
    return strcmp(source->kind, kind) == 0;
}

static bool is_training(const struct source *source)
{
    return is_a(source, "run") || is_a(source, "checkpoint");
}

static bool read_preimage(struct pass *pass, struct scope *scope, const struct source *source,
                          struct bytes *preimage, struct error *err)
{
    struct id id;
    row_id(source->row, "id", &id);
    *preimage = row_bytes(source->row, "preimage");
    return preimage->data || nodes_fetch_preimage(pass->session, scope, &id, preimage, err);
}

static bool read_source(struct pass *pass, struct source *source, struct error *err)
{
    SCOPE(scope);
    struct bytes preimage;
    struct node node;
    source->is_read = true;
    if (!read_preimage(pass, &scope, source, &preimage, err))
        return false;
    /* One node that cannot be read must not fail every search of its block. */
    if (!node_open(&scope, preimage, &node, err)) {
        log_event(LOG_WARNING, "index.skipped", "%s, so its fields cannot be searched",
                  err->message);
        return true;
    }
    if (is_training(source)) {
        json_object_del(node.config, "nonce");
        terms_of_config(into(pass, &source->inherited), SUBJECT_PROGRESS,
                        is_a(source, "run") ? "budget." : "", node.config);
        return true;
    }

    /* A profile that this build lacks gives no defaults, and must not stop the index for good. */
    const struct profile *profile = catalog_find(pass->horizon->catalog, node.rules);
    const json_t *config = config_by_catalog(&scope, pass->horizon->catalog, &node);
    const char *hashed_as = profile ? node.rules : UNKNOWN_PROFILE;
    json_object_set(pass->defaults_hashes, hashed_as,
                    json_object_get(pass->horizon->defaults_hashes, hashed_as));

    struct buffer *list = is_a(source, "model") ? &source->inherited : &source->own;
    terms_of_fact(into(pass, list), "profile", bytes_of(node.rules));
    terms_of_config(into(pass, list), SUBJECT_CONFIG, "", config);
    if (is_a(source, "corpus") || is_a(source, "preprocessed") || is_a(source, "encoded"))
        terms_of_config(into(pass, &source->inherited), SUBJECT_CONFIG, "corpus.", config);
    return true;
}

/* NULL for no ID, and for a node that a damaged registry has lost. */
static struct source *find_source(const struct pass *pass, const char *id)
{
    const json_t *number = id ? json_object_getn(pass->numbers, id, ID_SIZE) : NULL;
    return number ? &pass->sources[json_integer_value(number)] : NULL;
}

/* Gives each parent in turn, and then false. The first is the stage above, and may be NULL. */
static bool nth_parent(const struct pass *pass, const struct source *child, size_t nth,
                       struct source **parent)
{
    const struct bytes others = row_bytes(child->row, "others");
    if (nth * ID_SIZE > others.size)
        return false;
    *parent = nth ? find_source(pass, others.data + (nth - 1) * ID_SIZE) : child->parent;
    return true;
}

static void mark_relative(struct pass *pass, const char *name, const struct source *relative)
{
    terms_of_fact(into(pass, NULL), name, row_bytes(relative->row, "id"));
}

static void mark_ancestors(struct pass *pass, struct source *node)
{
    struct source *parent;
    size_t depth = 0;
    pass->stack[depth++] = node;
    while (depth) {
        const struct source *child = pass->stack[--depth];
        for (size_t i = 0; nth_parent(pass, child, i, &parent); i++) {
            if (!parent || parent->visitor == pass->nth + 1)
                continue;
            parent->visitor = pass->nth + 1;
            pass->stack[depth++] = parent;
            mark_relative(pass, "under", parent);
        }
    }

    /* What has a run or a checkpoint as a parent is built on their model too. */
    for (size_t i = 0; !is_training(node) && nth_parent(pass, node, i, &parent); i++)
        for (; parent; parent = is_training(parent) ? parent->parent : NULL)
            mark_relative(pass, "built_on", parent);
}

static bool mark_node(struct pass *pass, struct source *node, struct error *err)
{
    terms_of_fact(into(pass, NULL), "author", row_bytes(node->row, "author"));
    mark_ancestors(pass, node);
    for (struct source *stage = node; stage; stage = stage->parent) {
        if (!stage->is_read && !read_source(pass, stage, err))
            return false;
        mark_all(pass, &stage->inherited);
    }
    mark_all(pass, &node->own);
    return true;
}

static void list_sources(struct pass *pass, struct rows rows)
{
    pass->sources = SCOPE_ARRAY(pass->scope, struct source, rows.count);
    pass->stack = SCOPE_ARRAY(pass->scope, struct source *, rows.count);
    pass->numbers = scope_json(pass->scope, json_object());
    for (size_t i = 0; i < rows.count; i++) {
        const struct row row = rows_at(rows, i);
        pass->sources[i] = (struct source){row, row_text(row, "kind"), .own.scope = pass->scope,
                                           .inherited.scope = pass->scope};
        json_object_setn_new_nocheck(pass->numbers, row_text(row, "id"), ID_SIZE,
                                     json_integer((json_int_t)i));
    }
    for (size_t i = 0; i < rows.count; i++)
        pass->sources[i].parent = find_source(pass, row_text(rows_at(rows, i), "parent"));
}

static bool mark_nodes(struct pass *pass, struct rows rows, struct error *err)
{
    const double deadline = clock_now() + pass_seconds;
    size_t most = 0;
    do {
        if (!mark_node(pass, &pass->sources[pass->nth], err))
            return false;
        most = most ? most : postings_count(&pass->postings) + PASS_POSTINGS;
    } while (++pass->nth < rows.count && row_text(rows_at(rows, pass->nth), "place") &&
             postings_count(&pass->postings) < most && clock_now() < deadline);
    return true;
}

/* Indexes the next nodes of a block. Call it within a transaction. */
static bool run_pass(struct session *session, const struct horizon *horizon, int64_t block,
                     bool *was_needed, struct error *err)
{
    static const char begin[] = "SELECT * FROM code.begin_indexing($*)";
    static const char end[] = "SELECT code.end_indexing($*)";
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, begin,
                       PARAMS({"which", param_integer(block)},
                              {"horizon", param_integer(horizon->seq)},
                              {"defaults_hashes", param_jsonb(&scope, horizon->defaults_hashes)},
                              {"most", param_integer(POSTINGS_MAX_NODES)}),
                       &rows, err))
        return false;
    *was_needed = rows.count > 0;
    if (!*was_needed)
        return true;

    struct pass pass = {session, horizon, &scope, .postings = postings_new(&scope),
                        .defaults_hashes = scope_json(&scope, json_object())};
    list_sources(&pass, rows);
    if (!mark_nodes(&pass, rows, err))
        return false;

    struct param arrays[3];
    postings_encode(&pass.postings, &scope, row_integer(rows_at(rows, 0), "place"), arrays);
    return session_query(
        session, &scope, end,
        PARAMS({"which", param_integer(block)},
               {"upto", param_integer(row_integer(rows_at(rows, pass.nth - 1), "seq"))},
               {"defaults_hashes", param_jsonb(&scope, pass.defaults_hashes)}, {"terms", arrays[0]},
               {"firsts", arrays[1]}, {"bitmaps", arrays[2]}),
        NULL, err);
}

bool index_block(struct session *session, const struct horizon *horizon, int64_t block,
                 bool *was_needed, struct error *err)
{
    return session_script(session, "BEGIN", err) &&
           run_pass(session, horizon, block, was_needed, err) &&
           session_script(session, "COMMIT", err);
}

bool index_any_block(struct session *session, const struct horizon *horizon, bool *was_needed,
                     struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    if (!session_script(session, "BEGIN", err) ||
        !session_query(session, &scope, "SELECT code.pick_block($*) AS block",
                       PARAMS({"horizon", param_integer(horizon->seq)},
                              {"defaults_hashes", param_jsonb(&scope, horizon->defaults_hashes)}),
                       &rows, err))
        return false;
    const int64_t block = row_integer(rows_at(rows, 0), "block");
    *was_needed = false;
    return (!block || run_pass(session, horizon, block, was_needed, err)) &&
           session_script(session, "COMMIT", err);
}

bool index_list_fields(struct session *session, int64_t block, struct error *err)
{
    return session_query(session, NULL, "SELECT code.list_fields($*)",
                         PARAMS({"which", param_integer(block)}), NULL, err);
}

bool index_list_any_fields(struct session *session, const struct horizon *horizon, bool *was_needed,
                           struct error *err)
{
    static const char sql[] = "SELECT max(id) AS block FROM block "
                              "WHERE fields_listed < indexed AND indexed >= least(last, $horizon)";
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, sql, PARAMS({"horizon", param_integer(horizon->seq)}),
                       &rows, err))
        return false;
    const int64_t block = row_integer(rows_at(rows, 0), "block");
    *was_needed = block != 0;
    return !block || index_list_fields(session, block, err);
}

bool index_refresh_summaries(struct session *session, bool *has_more, struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, "SELECT code.refresh_summaries() AS is_done", NO_PARAMS,
                       &rows, err))
        return false;
    *has_more = !row_bool(rows_at(rows, 0), "is_done");
    return true;
}

bool index_assign_blocks(struct session *session, struct horizon *horizon, struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, "SELECT code.assign_blocks($*) AS is_done",
                       PARAMS({"horizon", param_integer(horizon->seq)}), &rows, err))
        return false;
    horizon->is_in_blocks = row_bool(rows_at(rows, 0), "is_done");
    return true;
}

bool index_find_horizon(struct session *session, struct scope *scope, const struct settings *known,
                        struct horizon *horizon, struct error *err)
{
    struct rows rows;
    const struct settings *settings;
    if (!session_query(session, scope, "SELECT * FROM code.search_horizon()", NO_PARAMS, &rows,
                       err) ||
        !settings_current(session, scope, known, &settings, err))
        return false;

    const struct catalog *catalog = settings->catalog;
    json_t *hashes = defaults_hashes(scope, catalog);
    const struct id all = id_of(canonical_bytes(scope, hashes));
    json_object_set_new(hashes, UNKNOWN_PROFILE, json_string(id_short(&all).text));
    *horizon = (struct horizon){row_integer(rows_at(rows, 0), "horizon"), catalog, hashes,
                                row_bool(rows_at(rows, 0), "is_in_blocks")};
    return true;
}
