#include "cli/launch/check.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "cli/launch/location.h"
#include "cli/project/inputs.h"
#include "config/members.h"
#include "content/content.h"

#include <fnmatch.h>
#include <math.h>

enum {
    POLL_SECONDS = 2,
    DEEPEST_STAGE = 32 /* records are other people's, and could name each other in a circle */
};

struct asking {
    const struct checker *checker;
    int depth; /* above 0, the question is a consumer's, about a stage */
};

static const char *recipe_path(struct scope *scope, const struct project *project,
                               const char *stage)
{
    const char *cache = content_cache_directory(scope);
    struct buffer key = {.scope = scope};
    buffer_append(&key, project->root, strlen(project->root) + 1);
    buffer_add(&key, stage);
    const struct id digest = id_of(buffer_bytes(&key));
    return cache ? scope_format(scope, "%s/recipes/%s", cache, id_hex(&digest).text) : NULL;
}

void check_remember_recipe(const struct project *project, const char *stage, const char *recipe)
{
    SCOPE(scope);
    struct error ignored;
    const char *path = recipe_path(&scope, project, stage);
    if (path)
        file_replace(path, bytes_of(recipe), &ignored);
}

const char *check_recall_recipe(struct scope *scope, const struct project *project,
                                const char *stage)
{
    struct bytes recipe;
    struct error ignored;
    const char *path = recipe_path(scope, project, stage);
    return path && file_read(scope, path, MIB, &recipe, &ignored) && recipe.size ? recipe.data
                                                                                 : NULL;
}

const char *check_output_digest(struct scope *scope, const json_t *output, const char **gaps)
{
    struct content content;
    struct error ignored;
    const char *uri = member_text(output, "uri");
    *gaps = INPUT_ABSENT;
    /* What was made from an output stays done when the output has been deleted. */
    if (!location_is_local(uri) || location_is_gone(uri))
        return member_text(output, member_text(output, "digest") ? "digest" : "id");
    if (!content_identify(scope, uri, &(struct content_options){.show_progress = true}, &content,
                          &ignored))
        return NULL;
    *gaps = content.gaps ? content.gaps : INPUT_ABSENT;
    return content.id;
}

static bool ask_stage(struct asking asking, const char *stage, double wait, json_t **next,
                      struct error *err);

static bool digest_output(struct asking asking, const char *stage, const char **digest,
                          const char **gaps, struct error *err)
{
    json_t *next;
    *digest = *gaps = NULL;
    if (asking.depth >= DEEPEST_STAGE)
        return true;
    if (!ask_stage(asking, stage, 0, &next, err))
        return err->code == ERROR_NOT_FOUND || err->code == ERROR_INPUT;
    *gaps = INPUT_ABSENT;
    *digest = reply_says(next, "action", "done")
                  ? check_output_digest(asking.checker->scope, member_get(next, "output"), gaps)
                  : INPUT_ABSENT;
    return true;
}

/* Whether the inputs name code, and none of it is here: the stage was made in another project. */
static bool is_foreign(json_t *inputs)
{
    const char *name;
    const json_t *digest;
    bool names_code = false;
    json_object_foreach (inputs, name, digest) {
        if (fnmatch("code:*", name, 0) != 0)
            continue;
        if (json_is_string(digest) && strcmp(json_string_value(digest), INPUT_ABSENT) != 0)
            return false;
        names_code = true;
    }
    return names_code;
}

/* To a consumer's question, null matches anything. */
static void blank_what_a_consumer_cannot_tell(json_t *inputs)
{
    const char *pattern =
        is_foreign(inputs)
            ? "!(output:*|gaps:*|recipe:*)"
            : "@(aliases|comments|config|cwd|data|descriptor|env|field|float|given|int|key|keys|"
              "machine|named|size|spelt|stdin|types|unmade|variables):*";
    const char *name;
    const json_t *digest;
    json_object_foreach (inputs, name, digest)
        if (fnmatch(pattern, name, FNM_EXTMATCH) == 0)
            json_object_set_new(inputs, name, json_null());
}

/* Gives each name that the reply wants checked a digest, or null. */
static bool add_digests(struct asking asking, const json_t *reply, json_t *inputs, bool *has_grown,
                        struct error *err)
{
    const struct checker *checker = asking.checker;
    const json_t *next = member_get(reply, "next"), *item;
    json_t *local = scope_json(checker->scope, json_array());
    const size_t before = json_object_size(inputs);
    size_t index;
    json_array_foreach (member_get(next ? next : reply, "check"), index, item) {
        const char *name = json_string_value(item), *digest = NULL, *gaps;
        struct bytes rest = bytes_of(name);
        if (bytes_skip(&rest, "recipe:")) {
            digest = check_recall_recipe(checker->scope, checker->project, rest.data);
        } else if (bytes_skip(&rest, "output:") || bytes_skip(&rest, "gaps:")) {
            /* One walk gives both. */
            if (json_object_get(inputs, name))
                continue;
            if (!digest_output(asking, rest.data, &digest, &gaps, err))
                return false;
            json_object_update_missing_new(inputs, json_pack("{s+:s?, s+:s?}", "output:", rest.data,
                                                             digest, "gaps:", rest.data, gaps));
            continue;
        } else {
            json_array_append(local, (json_t *)item);
        }
        json_object_set_new(inputs, name, json_pack("s?", digest));
    }
    inputs_digest_all(checker->project, local, inputs);
    if (asking.depth > 0)
        blank_what_a_consumer_cannot_tell(inputs);
    *has_grown = json_object_size(inputs) > before;
    return true;
}

static bool ask(struct asking asking, const char *path, json_t *body, json_t **reply,
                struct error *err)
{
    const struct checker *checker = asking.checker;
    const double timeout = checker->client->timeout;
    bool ok = true;
    checker->client->timeout += member_number(body, "wait", 0);
    for (bool has_grown = true; ok && has_grown;)
        ok = client_call(checker->client, checker->scope, "POST", path, body, reply, err) &&
             add_digests(asking, *reply, member_get(body, "inputs"), &has_grown, err);
    checker->client->timeout = timeout;
    return ok;
}

void check_skip(json_t *question, json_t *unseen)
{
    json_object_set(question, "unseen", unseen);
    json_object_del(question, "wait");
}

void check_pause(double wait)
{
    clock_sleep(fmin(wait, POLL_SECONDS));
}

/*
 * Prefers an output that we can read. Without one, the first stands, since what was made from an
 * output stays done when the output has been deleted.
 */
static bool ask_stage(struct asking asking, const char *stage, double wait, json_t **next,
                      struct error *err)
{
    struct scope *scope = asking.checker->scope;
    const char *path = client_path(scope, "/v1/nodes/{}/next", stage);
    json_t *question = scope_json(scope, json_pack("{s:{}, s:f}", "inputs", "wait", wait));
    json_t *unseen = scope_json(scope, json_array()), *first = NULL;
    asking.depth++;
    while (ask(asking, path, question, next, err)) {
        if (!reply_says(*next, "action", "done")) {
            if (first && reply_says(*next, "action", "wait"))
                check_pause(wait);
            else if (first)
                *next = first;
            return true;
        }
        if (location_choose(member_get(*next, "output"), NULL, unseen))
            return true;
        first = first ? first : *next;
        check_skip(question, unseen);
    }
    return false;
}

bool check_stage(const struct checker *checker, const char *stage, double wait, json_t **next,
                 struct error *err)
{
    return ask_stage((struct asking){checker, 0}, stage, wait, next, err);
}

bool check_ask(const struct checker *checker, const char *path, json_t *body, json_t **reply,
               struct error *err)
{
    return ask((struct asking){checker, 0}, path, body, reply, err);
}

bool check_remote(struct remote *remote, const char *path, struct error *err)
{
    struct project project;
    const struct checker checker = {remote->scope, &remote->client, &project};
    if (!project_open(remote->scope, NULL, DEFAULT_OUTPUT_DIR, &project, err))
        return false;
    if (!member_get(remote->body, "inputs"))
        json_object_set_new(remote->body, "inputs", json_object());
    for (bool has_grown = true; has_grown;)
        if (!remote_await(remote, "POST", path, err) ||
            !add_digests((struct asking){&checker, 0}, remote->reply,
                         member_get(remote->body, "inputs"), &has_grown, err))
            return false;
    return true;
}
