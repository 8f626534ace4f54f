#include "identity/compare.h"

#include "config/canonical.h"
#include "config/diff.h"
#include "config/match/path.h"
#include "config/members.h"
#include "identity/rules/with_defaults.h"

/* Pointers repeat the keys above them, so without a bound they could far outgrow the configs. */
#define MOST_POINTER_BYTES (4 * MIB)

enum {
    MOST_CHANGES = 1000
};

struct walk {
    struct comparison *comparison;
    const char *stage; /* the one being compared */
    size_t pointer_bytes;
};

struct chain chain_of(const struct experiment *experiment)
{
    struct chain chain = {.is_request = true};
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        chain.stages[stage] = experiment->nodes[stage];
    return chain;
}

void chain_add(struct chain *chain, const struct node *node)
{
    enum stage stage = 0;
    while (stage < STAGE_COUNT && strcmp(node->kind, stage_name(stage)) != 0)
        stage++;
    if (stage < STAGE_COUNT)
        chain->stages[stage] = node;
    else
        chain->tip = node;
}

bool chain_reaches_model(const struct chain *chain)
{
    return chain->stages[STAGE_CORPUS] && chain->stages[STAGE_ENCODED] &&
           chain->stages[STAGE_MODEL];
}

/* A section that only one side has is listed as one change, but each of its fields adds to the
 * count. */
static size_t count_fields(const json_t *value)
{
    size_t count = 0;
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member)
        count += count_fields(member);
    return count ? count : 1;
}

static void add_change(void *context, const struct place *place, const json_t *from,
                       const json_t *to)
{
    struct walk *walk = context;
    struct comparison *comparison = walk->comparison;
    if (!comparison->stage)
        comparison->stage = walk->stage;
    comparison->count += count_fields(from) + count_fields(to) - 1;
    if (json_array_size(comparison->changes) == MOST_CHANGES ||
        walk->pointer_bytes > MOST_POINTER_BYTES) {
        comparison->unlisted++;
        return;
    }

    SCOPE(scope);
    const char *pointer = place_pointer(&scope, place);
    walk->pointer_bytes += strlen(pointer);
    json_array_append_new(comparison->changes,
                          json_pack("{s:s, s:s, s:O*, s:O*}", "stage", walk->stage, "pointer",
                                    pointer, "from", from, "to", to));
}

/* A node's parents without the stage above it, whose differences are reported at that stage. */
static json_t *extra_parents(struct scope *scope, const struct node *node, const char *own_role)
{
    json_t *parents = scope_json(scope, json_copy(node->parents));
    json_object_del(parents, own_role);
    return parents;
}

static void compare_text(struct walk *walk, const char *key, const char *from, const char *to)
{
    SCOPE(scope);
    diff_walk(scope_json(&scope, json_string(from)), scope_json(&scope, json_string(to)),
              PLACE_KEY(NULL, key), add_change, walk);
}

/* `own_role` is NULL for a stage that takes no extra parents. */
static void compare_nodes(struct walk *walk, const struct node *from, const struct node *to,
                          const char *member, const char *own_role)
{
    SCOPE(scope);
    compare_text(walk, "kind", from->kind, to->kind);
    compare_text(walk, "profile", from->rules, to->rules);
    diff_walk(from->config, to->config, PLACE_KEY(NULL, member), add_change, walk);
    if (own_role)
        diff_walk(extra_parents(&scope, from, own_role), extra_parents(&scope, to, own_role),
                  PLACE_KEY(NULL, "parents"), add_change, walk);
}

static const struct node *last_of(const struct chain *chain)
{
    const struct node *last = chain->tip;
    for (enum stage stage = STAGE_COUNT; !last && stage--;)
        last = chain->stages[stage];
    return last;
}

static void compare_stages(struct walk *walk, const struct chain *from, const struct chain *to)
{
    static const char *const members[STAGE_COUNT] = {"corpus", "corpus", "corpus", "model",
                                                     "budget"};
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const struct node *ours = from->stages[stage];
        const struct node *theirs = to->stages[stage];
        walk->stage = stage_name(stage);

        if (ours && theirs)
            compare_nodes(walk, ours, theirs, members[stage],
                          stage == STAGE_MODEL ? stage_name(STAGE_ENCODED) : NULL);
        else if (stage == STAGE_PREPROCESSED && (ours || theirs) && from->stages[STAGE_ENCODED] &&
                 to->stages[STAGE_ENCODED]) /* One of them came already encoded. */
            add_change(walk, PLACE_KEY(NULL, "corpus"), ours ? ours->config : NULL,
                       theirs ? theirs->config : NULL);
    }
}

struct comparison compare_chains(struct scope *scope, const struct chain *from,
                                 const struct chain *to)
{
    struct comparison comparison = {.changes = scope_json(scope, json_array())};
    struct walk walk = {.comparison = &comparison};
    const bool share_a_chain = from->stages[STAGE_CORPUS] && to->stages[STAGE_CORPUS];

    if (share_a_chain)
        compare_stages(&walk, from, to);
    if (!share_a_chain || (from->tip && to->tip)) {
        walk.stage = last_of(from)->kind;
        compare_nodes(&walk, last_of(from), last_of(to), "config",
                      share_a_chain ? stage_name(STAGE_RUN) : "");
    }
    /* Two different nodes can agree on every stage that both have, as a model and its own run do.
     */
    if (comparison.count == 0 && !from->is_request && !to->is_request &&
        strcmp(last_of(from)->kind, last_of(to)->kind) != 0) {
        walk.stage = last_of(to)->kind;
        compare_text(&walk, "kind", last_of(from)->kind, last_of(to)->kind);
    }
    return comparison;
}

size_t comparison_total(const struct comparison *comparison)
{
    return json_array_size(comparison->changes) + comparison->unlisted;
}

static void add_defaults_of(const json_t *changes, const struct catalog *catalog,
                            const struct node *node, const char *side)
{
    SCOPE(scope);
    const json_t *config = node ? config_by_catalog(&scope, catalog, node) : NULL;
    size_t index;
    json_t *change;
    json_array_foreach (changes, index, change) {
        const char *pointer = member_text(change, "pointer");
        if (!node || json_object_get(change, side) ||
            strcmp(member_text(change, "stage"), node->kind) != 0 ||
            strcmp(pointer_next_key(&scope, &pointer), "parents") == 0)
            continue;
        const json_t *value = config;
        while (*pointer)
            value = json_object_get(value, pointer_next_key(&scope, &pointer));
        json_object_set(change, scope_format(&scope, "%s_default", side), (json_t *)value);
    }
}

void comparison_add_defaults(const struct comparison *comparison, const struct catalog *catalog,
                             const struct chain *from, const struct chain *to)
{
    for (enum stage stage = 0; stage <= STAGE_COUNT; stage++) {
        const bool is_tip = stage == STAGE_COUNT;
        add_defaults_of(comparison->changes, catalog, is_tip ? from->tip : from->stages[stage],
                        "from");
        add_defaults_of(comparison->changes, catalog, is_tip ? to->tip : to->stages[stage], "to");
    }
}

void comparison_write(struct buffer *out, const struct comparison *comparison)
{
    write_object(out, NULL);
    write_bool(out, "same", comparison->count == 0);
    write_text(out, "stage", comparison->stage);
    write_tree(out, "changes", comparison->changes);
    write_number(out, "total", (double)comparison_total(comparison));
    write_bool(out, "truncated", comparison->unlisted > 0);
    write_object_end(out);
}
