/* Other systems' hashes, computed locally. SavedModel's is in savedmodel.c. */
#include "cli/commands/fingerprint.h"

#include "base/file.h"
#include "cli/input/config_file.h"
#include "cli/output/print.h"
#include "compat/clgen.h"
#include "compat/fingerprint.h"
#include "compat/schemes.h"
#include "config/tree.h"

const struct command_option fingerprint_options[] = {
    {"json", NULL, "print JSON, as POST /v1/fingerprints gives it"},
    {0},
};

void fingerprint_print(const struct invocation *call, json_t *reply)
{
    if (option_flag(call, "json")) {
        print_json(reply);
        return;
    }
    int width = 0;
    const char *name;
    json_t *value;
    json_object_foreach (reply, name, value)
        width = (int)strlen(name) > width ? (int)strlen(name) : width;
    json_object_foreach (reply, name, value) {
        if (strcmp(name, "warning") == 0)
            print_note("warning: %s", json_string_value(value));
        else
            print_line("%-*s  %s", width, name, json_string_value(value));
    }
}

/* The file is a request, and the command's second word is the scheme. */
static bool answer_request(struct invocation *call, struct error *err)
{
    const char *path = call->operands[0];
    struct bytes request;
    json_t *reply;
    if (!file_read(call->scope, path, TREE_MAX_TEXT, &request, err))
        return false;
    if (!fingerprint_compute(call->scope, strchr(call->command->name, ' ') + 1, request, &reply,
                             err))
        return error_wrap(err, "%s", path);
    fingerprint_print(call, reply);
    return true;
}

/* Tells a request for the scheme from a CLgen config. A request has just one of these members, and
 * perhaps content_id. A CLgen message of that shape means the same either way. */
static bool is_clgen_request(const json_t *config)
{
    const bool has_content_id = json_object_get(config, "content_id");
    return json_object_size(config) == 1U + has_content_id &&
           (json_object_get(config, "corpus") || json_object_get(config, "model") ||
            json_object_get(config, "sampler"));
}

static bool run_clgen(struct invocation *call, struct error *err)
{
    struct scope *scope = call->scope;
    const char *path = call->operands[0];
    const char *given = option_text(call, "content-id");
    json_t *content_id = scope_json(scope, json_string(given));
    json_t *reply = scope_json(scope, json_object());
    json_t *config;
    if (!config_file_load(scope, path, &config, err))
        return false;

    const bool is_request = is_clgen_request(config);
    if (is_request && content_id)
        json_object_set(config, "content_id", content_id);
    if (is_request ? !clgen_answer(scope, config, reply, err)
                   : !clgen_describe(scope, config, content_id, reply, err))
        return error_wrap(err, "%s", path);
    fingerprint_print(call, reply);
    return true;
}

static bool run_lingvo(struct invocation *call, struct error *err)
{
    const char *path = call->operands[0];
    json_t *reply = scope_json(call->scope, json_object());
    json_t *request;
    if (!config_file_load(call->scope, path, &request, err))
        return false;
    if (!json_object_get(request, "hyperparam"))
        request = scope_json(call->scope, json_pack("{sO}", "hyperparam", request));
    if (!lingvo_answer(call->scope, request, reply, err))
        return error_wrap(err, "%s", path);

    if (option_flag(call, "json")) {
        print_json(reply);
        return true;
    }
    print_verbatim(tree_bytes(json_object_get(reply, "text")));
    if (json_is_false(json_object_get(reply, "exact")))
        print_note("not exact: the message lacks what Lingvo would print for the values in < >");
    return true;
}

static const struct command_option clgen_options[] = {
    {"content-id", "ID", "of the corpus, as 'expid hash --scheme clgen' gives it"},
    {0},
};

const struct command fingerprint_clgen_command = {
    .name = "fingerprint clgen",
    .operands = "FILE",
    .summary = "Print CLgen's own IDs for a config",
    .details = "FILE is an instance, a model, a corpus or a sampler, as .pbtxt, .pb or JSON.",
    .example = "expid fingerprint clgen --content-id \"$(expid hash --scheme clgen src/)\" a.pbtxt",
    .options = {clgen_options, fingerprint_options},
    .run = run_clgen,
};

const struct command fingerprint_clgen_legacy_command = {
    .name = "fingerprint clgen-legacy",
    .operands = "FILE",
    .summary = "Print the ID that CLgen 0.3 or 0.4 gave",
    .details = "FILE is JSON: {\"content_id\", \"corpus\"}, or {\"corpus_id\", \"model\"}.",
    .example = "expid fingerprint clgen-legacy corpus.json",
    .options = {fingerprint_options},
    .run = answer_request,
};

const struct command fingerprint_lightautoml_command = {
    .name = "fingerprint lightautoml",
    .operands = "FILE",
    .summary = "Print LightAutoML's hash of texts, and a content ID",
    .details = "FILE is JSON: {\"text\"}, or {\"texts\"}. Unless the texts were a list, add\n"
               "\"printed\": str(texts).",
    .example = "echo '{\"texts\": [\"a\", \"b\"]}' | expid fingerprint lightautoml -",
    .options = {fingerprint_options},
    .run = answer_request,
};

const struct command fingerprint_lingvo_command = {
    .name = "fingerprint lingvo",
    .operands = "FILE",
    .summary = "Write Lingvo's params.txt from its Hyperparam message",
    .details = "FILE is .pbtxt, .pb or JSON. A note says if the text cannot be exact.",
    .example = "expid fingerprint lingvo params.pbtxt >params.txt",
    .options = {fingerprint_options},
    .run = run_lingvo,
};

const struct command fingerprint_typed_command = {
    .name = "fingerprint typed",
    .operands = "FILE",
    .summary = "Print the ID of a tensor, a struct or a federated value",
    .details = "FILE is JSON: {\"type\", \"value\"}. The ID serves as a content ID.",
    .example = "echo '{\"type\": {\"dtype\": \"int32\", \"shape\": [2]}, \"value\": [1, 2]}' |\n"
               "    expid fingerprint typed -",
    .options = {fingerprint_options},
    .run = answer_request,
};
