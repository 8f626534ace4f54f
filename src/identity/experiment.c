#include "identity/experiment.h"

#include "config/canonical.h"
#include "config/tree.h"
#include "identity/includes.h"
#include "identity/label.h"
#include "identity/profile/profile.h"
#include "identity/rules/ignore.h"
#include "identity/rules/named_budget.h"
#include "identity/schema/request.h"
#include "identity/secrets/mask.h"
#include "identity/warnings.h"

#include <strings.h>

#define CONTENT_ID "content_id"
#define PRE_ENCODED_URL "pre_encoded_corpus_url"

/* Canonical text can be four times as long as what was sent, and must fit a line of an export. */
#define NODE_MAX_TEXT (40 * MIB)

enum {
    MOST_PARENTS = 1000
};

static const struct place corpus_place = {.key = "corpus"};
static const struct place model_place = {.key = "model"};
static const struct place inner_corpus_place = {&model_place, .key = "corpus"};
static const struct place parents_place = {.key = "parents"};

const char *stage_name(enum stage stage)
{
    static const char *const names[] = {"corpus", "preprocessed", "encoded", "model", "run"};
    return names[stage];
}

static bool find_profile(const struct catalog *catalog, const json_t *request,
                         const struct profile **profile, struct error *err)
{
    const char *name = member_text(request, "profile");
    return catalog_require(catalog, name ? name : DEFAULT_PROFILE, profile, err) ||
           place_blame(err, PLACE_KEY(NULL, "profile"));
}

static bool check_parents(const json_t *parents, struct error *err)
{
    if (json_object_size(parents) > MOST_PARENTS)
        return error_at(err, &parents_place, "a node may have at most %d parents", MOST_PARENTS);
    return node_check_parents(parents, err);
}

/* The request's member of that name, or a new empty object if it has none. */
static json_t *object_or_empty(struct scope *scope, const json_t *request, const char *name)
{
    json_t *object = member_get(request, name);
    return scope_json(scope, object ? json_incref(object) : json_object());
}

static void seal(const struct pass *pass, const char *kind, json_t *parents, struct node *node)
{
    *node = (struct node){
        .kind = kind,
        .rules = pass->ruleset ? pass->ruleset->name : DEFAULT_PROFILE,
        .config = pass->config,
        .parents = parents,
        .taken = json_object_size(pass->taken) ? pass->taken : NULL,
    };
    node_seal(pass->scope, node);
    if (node->taken)
        node->taken_text = canonical_bytes(pass->scope, node->taken);
}

/* `node` may be NULL. */
static bool check_size(const struct node *node, struct error *err)
{
    if (node && node->preimage.size + node->taken_text.size > NODE_MAX_TEXT)
        return error_set(err, ERROR_TOO_LARGE,
                         "spelt canonically, the %s's config is larger than the limit of %zu MiB",
                         node->kind, NODE_MAX_TEXT / MIB);
    return true;
}

/* Makes a stage's node, as a child of the last stage so far. `parents` may be NULL. */
static void add_stage(const struct pass *pass, enum stage stage, json_t *parents,
                      struct experiment *experiment)
{
    parents = parents ? parents : scope_json(pass->scope, json_object());
    for (enum stage above = stage; above-- > STAGE_CORPUS;) {
        const struct node *parent = experiment->nodes[above];
        if (parent) {
            json_object_set_new_nocheck(parents, parent->kind,
                                        json_string_nocheck(id_hex(&parent->id).text));
            break;
        }
    }
    experiment->nodes[stage] = SCOPE_NEW(pass->scope, struct node);
    seal(pass, stage_name(stage), parents, experiment->nodes[stage]);
}

/* 1 and 1.0 are the same value, except where the profile tells a count from a fraction. */
static bool is_one_value(const struct pass *pass, const char *key, json_t *a, json_t *b)
{
    struct pass both[2];
    for (size_t i = 0; i < ARRAY_LEN(both); i++) {
        both[i] = (struct pass){.scope = pass->scope, .ruleset = pass->ruleset};
        both[i].config =
            scope_json(pass->scope, json_pack("{s:o}", key, json_deep_copy(i ? b : a)));
        rules_mark_fractions(&both[i]);
    }
    return tree_equal(both[0].config, both[1].config);
}

static bool merge_corpus(struct pass *pass, json_t *inner, struct error *err)
{
    json_t *moved = scope_json(pass->scope, json_object());
    pass->moved = moved;
    pass->moved_from = &inner_corpus_place;

    const char *key;
    json_t *value;
    json_object_foreach (inner, key, value) {
        json_t *other = json_object_get(pass->config, key);
        if (!other) {
            json_object_set_nocheck(pass->config, key, value);
            json_object_set_nocheck(moved, key, json_true());
        } else if (!json_equal(value, other) && !is_one_value(pass, key, value, other)) {
            return error_at(err, PLACE_KEY(&inner_corpus_place, key),
                            "differs from the same field of /corpus; give it once");
        }
    }
    return true;
}

/* Schemes may be stacked, as in jdbc:postgresql://host. A file: URL is a path, host or not. */
static bool names_host(struct bytes url)
{
    const size_t schemes_size = strcspn(url.data, "/");
    if (schemes_size < 2)
        return false;
    const char *colon = url.data + schemes_size - 1;
    const char *before = memrchr(url.data, ':', schemes_size - 1);
    const bool is_file = strncasecmp(before ? before + 1 : url.data, "file:", strlen("file:")) == 0;
    url = (struct bytes){colon, url.size - schemes_size + 1};
    if (is_file || !bytes_skip(&url, "://"))
        return false;
    const struct bytes authority = url_authority(url);
    const char *user_end = memrchr(authority.data, '@', authority.size);
    const char *host = user_end ? user_end + 1 : authority.data;
    return host < authority.data + authority.size && *host != ':';
}

/* Takes `content_id` out of the corpus config, and makes the corpus node's config of it. */
static bool take_content_id(struct pass *pass, bool *is_pre_encoded, struct pass *content,
                            struct error *err)
{
    json_t *url = member_get(pass->config, PRE_ENCODED_URL);
    if (url && !json_is_string(url))
        return error_at(err, pass_place(pass, PLACE_KEY(NULL, PRE_ENCODED_URL)),
                        "must be a string");
    *is_pre_encoded = json_string_length(url) > 0;

    json_t *id = member_get(pass->config, CONTENT_ID);
    if (!id && *is_pre_encoded && names_host(tree_bytes(url)))
        id = url;
    const struct bytes text = tree_bytes(id);
    const struct place *place = PLACE_KEY(NULL, id && id == url ? PRE_ENCODED_URL : CONTENT_ID);
    if (text.size == 0)
        return error_at(err, pass_place(pass, place),
                        "must be a string that pins the data, since a path does not: use what "
                        "'expid hash DIR' prints, or a version such as owner/name@commit");
    if (memmem(text.data, text.size, "***", 3))
        return error_at(err, pass_place(pass, place),
                        "holds a credential or ***, so it cannot pin the data; give a content_id "
                        "without one, such as 'expid hash DIR' prints");

    *content = *pass;
    content->ruleset = NULL;
    content->config = scope_json(pass->scope, json_object());
    json_object_set_nocheck(content->config, CONTENT_ID, id);
    json_object_del(pass->config, CONTENT_ID);
    return true;
}

/* `model` is the model config as it was sent, or NULL. It is needed only to check references. */
static bool identify_corpus(struct pass *pass, const json_t *model, struct experiment *experiment,
                            struct error *err)
{
    bool is_pre_encoded = false;
    struct pass content;
    rules_hide_secrets(pass);
    if (!take_content_id(pass, &is_pre_encoded, &content, err) ||
        !ignore_prepare(pass, "corpus", err) ||
        !rules_check_resolved(&content,
                              &(struct elsewhere){.model = model, .sibling = pass->config}, err))
        return false;
    add_stage(&content, STAGE_CORPUS, NULL, experiment);
    warn_of_content_id(&content, experiment->warnings);

    rules_normalize(pass);
    warn_of_revisions(pass, experiment->warnings);
    warn_of_values(pass, experiment->warnings);
    const struct pass encoder = is_pre_encoded ? *pass : rules_split_encoder(pass);
    if (!is_pre_encoded) {
        if (!rules_check_resolved(
                pass, &(struct elsewhere){.model = model, .sibling = encoder.config}, err))
            return false;
        add_stage(pass, STAGE_PREPROCESSED, NULL, experiment);
    }
    if (!rules_check_resolved(&encoder, &(struct elsewhere){.model = model}, err))
        return false;
    add_stage(&encoder, STAGE_ENCODED, NULL, experiment);
    return true;
}

static bool identify_model(struct pass *pass, const json_t *request, struct experiment *experiment,
                           struct error *err)
{
    json_t *warnings = scope_json(pass->scope, json_array());
    warn_of_framework(pass, experiment->profile->catalog, warnings);
    const char *budget_field = member_text(request, "budget_field");
    if (!includes_check(pass->config, &model_place, err) ||
        (budget_field && !named_budget_prepare(pass, budget_field, warnings, err)) ||
        !ignore_prepare(pass, "model", err))
        return false;
    rules_hide_secrets(pass);
    rules_normalize(pass);
    if (!rules_check_resolved(pass, &(struct elsewhere){.is_corpus = true}, err))
        return false;
    add_stage(pass, STAGE_MODEL, object_or_empty(pass->scope, request, "parents"), experiment);

    /* The warnings about the framework and the budget matter most, so they go before the corpus's.
     */
    warn_of_budget(pass, warnings);
    ignore_warn(pass->ignored, warnings);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        json_array_insert(experiment->warnings, i, json_array_get(warnings, i));
    while (json_array_size(experiment->warnings) > WARNINGS_MAX)
        json_array_remove(experiment->warnings, WARNINGS_MAX);
    warn_of_revisions(pass, experiment->warnings);
    warn_of_values(pass, experiment->warnings);

    const struct budget budget = experiment->budget = pass->budget;
    const struct pass run = {pass->scope, .config = scope_json(pass->scope, json_object())};
    if (budget.unit != UNIT_NONE)
        json_object_set_new_nocheck(run.config, unit_name(budget.unit), json_real(budget.amount));
    add_stage(&run, STAGE_RUN, NULL, experiment);
    return true;
}

static bool check_experiment(const json_t *request, struct error *err)
{
    static const struct member members[] = {
        {"profile", MEMBER_TEXT},
        {"corpus", MEMBER_OBJECT},
        {"model", MEMBER_OBJECT},
        {"parents", MEMBER_OBJECT},
        {"ignore", MEMBER_ARRAY},
        {"budget_field", MEMBER_TEXT},
        {0},
    };
    const json_t *parents = member_get(request, "parents");
    const char *own_role = stage_name(STAGE_ENCODED);
    if (!members_check(request, members, NULL, err))
        return false;
    if (json_object_size(parents) > 0 && !member_get(request, "model"))
        return error_at(err, &parents_place, "these are the model's, but there is no model");
    if (member_get(request, "budget_field") && !member_get(request, "model"))
        return error_at(err, PLACE_KEY(NULL, "budget_field"),
                        "this is the model's, but there is no model");
    if (json_object_get(parents, own_role))
        return error_at(err, PLACE_KEY(&parents_place, own_role),
                        "the model's corpus has this role; choose another");
    return check_parents(parents, err);
}

bool experiment_identify(struct scope *scope, const struct catalog *catalog, json_t *request,
                         enum rule_report report, struct experiment *experiment, struct error *err)
{
    *experiment = (struct experiment){
        .budget = {UNIT_NONE, 0},
        .warnings = scope_json(scope, json_array()),
        .steps = report == REPORT_STEPS ? scope_json(scope, json_array()) : NULL,
    };
    if (report == REPORT_TAKINGS) {
        experiment->takings = SCOPE_NEW(scope, struct buffer);
        experiment->takings->scope = scope;
    }
    if (!find_profile(catalog, request, &experiment->profile, err) ||
        !schema_apply(scope, experiment->profile, request, err) || !check_experiment(request, err))
        return false;

    json_t *model = member_get(request, "model");
    json_t *inner = json_object_get(model, "corpus");
    struct pass pass = {scope,
                        profile_rules(experiment->profile, "corpus"),
                        object_or_empty(scope, request, "corpus"),
                        &corpus_place,
                        .steps = experiment->steps,
                        .takings = experiment->takings};
    if (!ignore_read(scope, member_get(request, "ignore"), model ? "model" : "corpus",
                     &pass.ignored, err) ||
        (json_is_object(inner) && !merge_corpus(&pass, inner, err)) ||
        !identify_corpus(&pass, model, experiment, err) ||
        !check_size(experiment->nodes[STAGE_PREPROCESSED], err) ||
        !check_size(experiment->nodes[STAGE_ENCODED], err))
        return false;
    if (!model) {
        ignore_warn(pass.ignored, experiment->warnings);
        return true;
    }

    if (json_is_object(inner))
        json_object_del(model, "corpus");
    pass = (struct pass){scope,
                         profile_rules(experiment->profile, "model"),
                         object_or_empty(scope, request, "model"),
                         &model_place,
                         .ignored = pass.ignored,
                         .steps = experiment->steps,
                         .takings = experiment->takings};
    return identify_model(&pass, request, experiment, err) &&
           check_size(experiment->nodes[STAGE_MODEL], err);
}

void experiment_write(struct buffer *out, const struct experiment *experiment)
{
    write_object(out, "ids");
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const struct node *node = experiment->nodes[stage];
        write_id(out, stage_name(stage), node ? &node->id : NULL);
    }
    write_object_end(out);

    if (experiment->nodes[STAGE_RUN])
        budget_write(out, "budget", experiment->budget);
    else
        write_null(out, "budget");
    write_tree(out, "warnings", experiment->warnings);
}

bool node_identify(struct scope *scope, const struct catalog *catalog, json_t *request,
                   struct node *node, const struct profile **profile, struct error *err)
{
    static const struct member members[] = {
        {"kind", MEMBER_TEXT | MEMBER_REQUIRED},
        {"config", MEMBER_OBJECT | MEMBER_REQUIRED},
        {"parents", MEMBER_OBJECT},
        {"profile", MEMBER_TEXT},
        {"ignore", MEMBER_ARRAY},
        {0},
    };
    const char *kind = member_text(request, "kind");
    if (!find_profile(catalog, request, profile, err) ||
        !schema_apply(scope, *profile, request, err) ||
        !members_check(request, members, NULL, err) ||
        !label_check(kind, "a kind", PLACE_KEY(NULL, "kind"), err) ||
        !check_parents(member_get(request, "parents"), err))
        return false;
    if (label_is_own_kind(kind))
        return error_at(err, PLACE_KEY(NULL, "kind"),
                        "a %s node comes of registering an experiment or recording a checkpoint; "
                        "choose another kind",
                        kind);

    struct pass pass = {scope, profile_rules(*profile, kind), json_object_get(request, "config"),
                        .origin = PLACE_KEY(NULL, "config")};
    rules_hide_secrets(&pass);
    if (!ignore_read(scope, member_get(request, "ignore"), "config", &pass.ignored, err) ||
        !ignore_prepare(&pass, "config", err))
        return false;
    rules_normalize(&pass);
    if (!rules_check_resolved(&pass, &(struct elsewhere){0}, err))
        return false;
    seal(&pass, scope_text(scope, bytes_of(kind)), object_or_empty(scope, request, "parents"),
         node);
    return check_size(node, err);
}
