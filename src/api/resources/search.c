/* GET /v1/nodes: turns the query parameters into a search, and its hits into a list. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/peers.h"
#include "api/core/reference.h"
#include "api/formats/criteria.h"
#include "config/tree.h"
#include "reuse/verdict.h"
#include "store/queries/joining.h"
#include "store/queries/nodes.h"
#include "store/queries/results.h"
#include "store/search/clauses.h"
#include "store/search/search.h"

#include <stdlib.h>

enum {
    MAX_REPEATS = 32, /* of `where`, and of `tag` */
    MAX_IDS = 100,
    MAX_CURSOR = 700, /* room for any double, spelt out */
};

struct listing {
    struct search search;
    const char *kind; /* may be NULL */
    size_t limit;
    size_t relatives_found;
    struct fact_sheet sheet; /* of the models of the hits that are in doubt */
};

static const char *argument(const struct call *call, const char *name)
{
    return request_argument(call->request, name);
}

static void set_text(json_t *asked, const char *name, const char *text)
{
    if (text)
        json_object_set_new(asked, name, json_string(text));
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

#define IS_ONE_OF(text, ...) is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

static bool has_condition(const struct call *call, bool (*is_such)(const char *))
{
    for (const struct argument *given = call->request->arguments; given && given->name; given++)
        if (strcmp(given->name, "where") == 0 && is_such(given->value))
            return true;
    return false;
}

/* Checks that `state` suits `kind`. If only one kind has that state, sets `kind` to it. */
static bool narrow_by_state(const char *state, const char **kind, struct error *err)
{
    const bool suits_run =
        (!*kind || strcmp(*kind, "run") == 0) &&
        IS_ONE_OF(state, "new", "running", "stopped", "failed", "done", "invalid");
    const bool suits_checkpoint = (!*kind || strcmp(*kind, "checkpoint") == 0) &&
                                  IS_ONE_OF(state, "available", "missing", "invalid");
    if (suits_run != suits_checkpoint)
        *kind = suits_run ? "run" : "checkpoint";
    return suits_run || suits_checkpoint ||
           error_set(err, ERROR_INPUT,
                     "'state' is for a run, which is new, running, stopped, failed, done or "
                     "invalid; or a checkpoint, which is available, missing or invalid");
}

/* Comes first, since what a condition means depends on the kind. */
static bool read_kind(const struct call *call, struct listing *listing, struct error *err)
{
    json_t *asked = listing->search.asked;
    const char *state = argument(call, "state");
    listing->kind = argument(call, "kind");
    if (!listing->kind && (argument(call, "sort") || has_condition(call, criteria_is_on_metric)))
        listing->kind = "checkpoint";
    if (state && !narrow_by_state(state, &listing->kind, err))
        return false;
    set_text(asked, "kind", listing->kind);
    set_text(asked, "state", state);

    /* Runs and checkpoints match on their model's fields too, and would bury the models among the
     * hits. So they are left out unless the search asks about a state or a budget. */
    if ((argument(call, "where") || argument(call, "profile")) && !state &&
        !has_condition(call, criteria_is_on_budget))
        json_object_set_new(asked, "other_kinds", json_pack("[s, s]", "run", "checkpoint"));
    return true;
}

static bool read_repeated(const struct call *call, const struct listing *listing, struct error *err)
{
    json_t *asked = listing->search.asked;
    size_t tags = 0;
    size_t conditions = 0;
    for (const struct argument *given = call->request->arguments; given && given->name; given++) {
        const bool is_tag = strcmp(given->name, "tag") == 0;
        if (!is_tag && strcmp(given->name, "where") != 0)
            continue;
        if ((is_tag ? ++tags : ++conditions) > MAX_REPEATS)
            return error_set(err, ERROR_INPUT, "a search may have at most %d %s", MAX_REPEATS,
                             is_tag ? "tags" : "conditions");
        if (is_tag)
            json_array_append_new(tree_array_at(asked, "tags"), json_string(given->value));
        else if (!criteria_add_condition(asked, listing->kind, given->value, err))
            return error_wrap(err, "condition %zu", conditions);
    }
    return true;
}

static bool read_ids(const char *text, json_t *asked, struct error *err)
{
    for (size_t count = 1; text; count++) {
        struct id id;
        const size_t size = strcspn(text, ",");
        if (!id_parse((struct bytes){text, size}, &id) || count > MAX_IDS)
            return error_set(err, ERROR_INPUT, "'ids' must be up to %d whole IDs, between commas",
                             MAX_IDS);
        json_array_append_new(tree_array_at(asked, "ids"), json_sprintf("\\x%s", id_hex(&id).text));
        text = text[size] ? text + size + 1 : NULL;
    }
    return true;
}

static bool read_hashes(const struct call *call, json_t *asked, struct error *err)
{
    struct id id;
    const char *facet = argument(call, "facet");
    if (facet && !id_parse(bytes_of(facet), &id))
        return error_set(err, ERROR_INPUT,
                         "'facet' must be a facet's hash: 64 lower-case hex digits");
    set_text(asked, "facet", facet);

    const char *fingerprint = argument(call, "fingerprint");
    const char *colon = fingerprint ? strchr(fingerprint, ':') : NULL;
    if (fingerprint && !colon)
        return error_set(err, ERROR_INPUT, "'fingerprint' must be SCHEME:VALUE");
    if (colon) {
        json_object_set_new(asked, "scheme",
                            json_stringn(fingerprint, (size_t)(colon - fingerprint)));
        set_text(asked, "fingerprint", colon + 1);
    }
    return read_ids(argument(call, "ids"), asked, err);
}

static bool read_facts(const struct call *call, json_t *asked, struct error *err)
{
    static const char *const facts[] = {"profile", "author"};
    static const char *const times[] = {"since", "until"};
    for (size_t i = 0; i < ARRAY_LEN(facts); i++)
        if (argument(call, facts[i]))
            clauses_add_fact(tree_array_at(asked, "clauses"), facts[i],
                             bytes_of(argument(call, facts[i])));
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        if (argument(call, times[i]) &&
            !criteria_set_time(asked, times[i], argument(call, times[i]), err))
            return false;
    return true;
}

static bool read_order(const struct call *call, const struct listing *listing, struct error *err)
{
    const char *order = argument(call, "order");
    if (order && (!IS_ONE_OF(order, "oldest", "newest") || argument(call, "sort")))
        return error_set(err, ERROR_INPUT, "'order' is oldest or newest, and excludes 'sort'");
    bool is_reversed = order && strcmp(order, "newest") == 0;

    if (argument(call, "sort")) {
        struct bytes sort = bytes_of(argument(call, "sort"));
        is_reversed = bytes_skip(&sort, "-");
        if (!bytes_skip(&sort, "metrics.") || strcmp(listing->kind, "checkpoint") != 0)
            return error_set(err, ERROR_INPUT,
                             "'sort' is for checkpoints: metrics.NAME, or -metrics.NAME for the "
                             "highest first");
        set_text(listing->search.asked, "sort", sort.data);
    }
    json_object_set_new(listing->search.asked, "direction", json_integer(is_reversed ? -1 : 1));
    return true;
}

static bool is_rank(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    return IS_ONE_OF(text, "NaN", "Infinity", "-Infinity") ||
           (end > text && !*end && !text[strspn(text, "0123456789.-")]);
}

/* A cursor is the last hit's seq. In a search sorted by a metric, it is RANK_SEQ. */
static bool read_cursor(const struct call *call, json_t *asked, struct error *err)
{
    const char *cursor = argument(call, "cursor");
    if (!cursor)
        return true;
    const size_t size = strcspn(cursor, "_");
    const bool is_sorted = json_object_get(asked, "sort") != NULL;
    const bool is_reversed = json_integer_value(json_object_get(asked, "direction")) < 0;
    const char *seq = is_sorted && cursor[size] ? cursor + size + 1 : cursor;
    const char *rank = scope_format(call->scratch, "%s%.*s", is_reversed && !is_sorted ? "-" : "",
                                    (int)size, cursor);
    const size_t digits = strspn(seq, "0123456789");
    if (is_sorted != (cursor[size] == '_') || size > MAX_CURSOR || !is_rank(rank) || seq[digits] ||
        digits == 0 || digits > 18)
        return error_set(err, ERROR_INPUT, "'cursor' must be the 'next' of an earlier page");
    set_text(asked, "after_rank", rank);
    set_text(asked, "after_seq", seq);
    return true;
}

/* Whether the hit is a run that has a result, which the verdict may yet refuse. */
static bool is_in_doubt(struct row hit)
{
    return row_bool(hit, "may_be_withheld") && bytes_are(row_bytes(hit, "state"), "done") &&
           row_text(hit, "preimage");
}

/* A run is done if it is so for any launcher. */
static const struct question any_launcher = {.any_inputs = true, .lossy = true};

static bool is_withheld(const struct joining *shared, struct row hit)
{
    SCOPE(scope);
    struct node run;
    struct id model;
    struct error damage;
    if (!is_in_doubt(hit) || !node_open(&scope, row_bytes(hit, "preimage"), &run, &damage))
        return false;
    row_id(hit, "model", &model);

    struct joining joining = *shared;
    joining.scope = &scope;
    struct question question = any_launcher;
    question.budget = budget_of_config(run.config);
    const struct facts facts =
        joining_facts(&joining, &(struct asker){&model, .budget = question.budget});
    return verdict_decide(&facts.progress, &question).action != ACTION_DONE;
}

static void write_hit(struct buffer *out, const struct search *search,
                      const struct joining *joining, size_t index)
{
    const struct row row = rows_at(search->nodes, index);
    write_object(out, NULL);
    node_row_write_members(out, row);
    if (row_text(row, "model")) { /* A run or a checkpoint has more members. */
        write_text(out, "state", is_withheld(joining, row) ? "withheld" : row_text(row, "state"));
        row_write_members(out, row, "model", "model");
        if (search->checkpoints.count && row_text(rows_at(search->checkpoints, index), "id"))
            result_row_write(out, "checkpoint", rows_at(search->checkpoints, index));
    }
    write_object_end(out);
}

static const char *cursor_after(struct call *call, struct row row)
{
    const long long seq = row_integer(row, "seq");
    return argument(call, "sort")
               ? scope_format(call->scratch, "%s_%lld", row_text(row, "rank"), seq)
               : scope_format(call->scratch, "%lld", seq);
}

static bool reply_with_hits(struct call *call, struct error *err)
{
    (void)err;
    const struct listing *listing = call->state;
    const struct rows nodes = listing->search.nodes;
    const struct joining joining =
        joining_new(call->scratch, &listing->sheet, &call->settings->equivalences, &any_launcher);
    size_t count = 0;
    write_object(call->reply, NULL);
    write_array(call->reply, "items");
    while (count < nodes.count && count < listing->limit &&
           row_text(rows_at(nodes, count), "preimage"))
        write_hit(call->reply, &listing->search, &joining, count++);
    write_array_end(call->reply);
    write_text(call->reply, "next",
               count < nodes.count ? cursor_after(call, rows_at(nodes, count - 1)) : NULL);
    if (member_bool(listing->search.asked, "wants_total", false))
        write_number(call->reply, "total", (double)listing->search.total);
    write_object_end(call->reply);
    return true;
}

static bool on_facts(struct call *call, struct error *err)
{
    struct listing *listing = call->state;
    return facts_read(call->scope, call->rows, &listing->sheet, err) &&
           peers_prepare(call, &listing->sheet, reply_with_hits, err);
}

static bool on_hits(struct call *call, struct error *err)
{
    const struct rows hits = ((struct listing *)call->state)->search.nodes;
    struct job *job = facts_job(call->scope);
    json_t *asked = scope_json(call->scratch, json_object());
    for (size_t i = 0; i < hits.count; i++) {
        struct id model;
        if (!is_in_doubt(rows_at(hits, i)) || !row_id(rows_at(hits, i), "model", &model) ||
            json_object_get(asked, id_hex(&model).text))
            continue;
        json_object_set(asked, id_hex(&model).text, json_true());
        facts_ask_with_peers(job, &model, NULL, 0, NULL);
    }
    job->pool = POOL_SEARCH; /* Many models' facts would hold up the launchers' look-ups. */
    return json_object_size(asked) > 0 ? call_await(call, job, on_facts)
                                       : reply_with_hits(call, err);
}

static const char *const relatives[] = {"under", "built_on"};

static call_step on_relative;

static bool find_relatives(struct call *call, struct error *err)
{
    struct listing *listing = call->state;
    for (; listing->relatives_found < ARRAY_LEN(relatives); listing->relatives_found++) {
        const char *text = argument(call, relatives[listing->relatives_found]);
        if (text)
            return reference_find(call, "node", text, NULL, on_relative, err);
    }
    return call_await(call, search_run(call->scope, &listing->search), on_hits);
}

static bool on_relative(struct call *call, struct error *err)
{
    struct listing *listing = call->state;
    clauses_add_fact(tree_array_at(listing->search.asked, "clauses"),
                     relatives[listing->relatives_found++], id_bytes(&call->id));
    return find_relatives(call, err);
}

bool search_nodes(struct call *call, struct error *err)
{
    struct listing *listing = call->state = SCOPE_NEW(call->scope, struct listing);
    json_t *asked = scope_json(call->scope, json_object());
    listing->search = (struct search){.settings = call->settings, .asked = asked};

    bool wants_total;
    if (!read_kind(call, listing, err) || !list_read_limit(call, &listing->limit, err) ||
        !call_flag(call, "count", &wants_total, err) || !read_facts(call, asked, err) ||
        !read_repeated(call, listing, err) || !read_hashes(call, asked, err) ||
        !read_order(call, listing, err) || !read_cursor(call, asked, err))
        return false;
    json_object_set_new(asked, "most", json_integer((json_int_t)listing->limit + 1));
    json_object_set_new(asked, "wants_total", json_boolean(wants_total));
    return find_relatives(call, err);
}
