/* Other systems' hashes, computed here and not by the service. */
#include "compat/fingerprint.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/input/config_file.h"
#include "cli/output/print.h"
#include "compat/clgen.h"
#include "compat/savedmodel.h"
#include "compat/schemes.h"
#include "config/tree.h"

#include <errno.h>
#include <sys/stat.h>

static const struct command_option fingerprint_options[] = {
    {"json", NULL, "print JSON, as POST /v1/fingerprints gives it"},
    {0},
};

/* Prints a line for each member, with any `warning` on standard error. With --json, prints one line
 * of JSON. */
static void print_reply(const struct invocation *call, json_t *reply)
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
    print_reply(call, reply);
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
    print_reply(call, reply);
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

/* Protobuf's own limit. */
#define LARGEST_FILE ((size_t)INT32_MAX)

static bool is_absent(const char *path)
{
    struct stat status;
    return stat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* Leaves `data` NULL if there is no such file. */
static bool read_part(struct scope *scope, const char *directory, const char *name,
                      struct bytes *content, struct error *err)
{
    const char *path = scope_format(scope, "%s/%s", directory, name);
    *content = (struct bytes){0};
    return is_absent(path) || file_read(scope, path, LARGEST_FILE, content, err);
}

static bool is_blank(const struct savedmodel_fingerprint *fingerprint)
{
    return memcmp(fingerprint, &(struct savedmodel_fingerprint){0}, sizeof *fingerprint) == 0;
}

/* Compares the computed numbers with those in fingerprint.pb, and adds the outcome to `reply`. */
static void add_verdict(struct scope *scope, const struct savedmodel_fingerprint *computed,
                        const struct savedmodel_fingerprint *stored, json_t *reply)
{
    struct buffer names = {.scope = scope};
    for (size_t i = 0; i < SAVEDMODEL_NUMBERS; i++)
        if (computed->numbers[i] != stored->numbers[i])
            buffer_format(&names, "%s%s", names.size ? ", " : "", savedmodel_names[i]);

    const char *verdict = is_blank(stored) ? "missing" : names.size ? "stale" : "current";
    json_object_set_new(reply, "stored", json_string(verdict));
    if (is_blank(stored) || names.size == 0)
        return;
    json_object_set_new(reply, "differs", json_string(buffer_text(&names)));
    if (strcmp(names.data, savedmodel_names[SAVEDMODEL_SIGNATURES]) == 0)
        json_object_set_new(reply, "warning",
                            json_string("older TensorFlow hashed signatures without their names, "
                                        "so this model may be unaltered"));
}

static bool describe_chunked(const char *directory, const struct savedmodel_fingerprint *stored,
                             json_t *reply, struct error *err)
{
    if (is_blank(stored))
        return error_set(err, ERROR_UNSUPPORTED,
                         "%s is a chunked model, whose fingerprint cannot be recomputed, and it "
                         "has none in fingerprint.pb",
                         directory);
    savedmodel_describe(stored, reply);
    json_object_set_new(reply, "stored", json_string("declared"));
    json_object_set_new(reply, "warning",
                        json_string("a chunked model: these numbers are read, not recomputed"));
    return true;
}

static bool describe_savedmodel(struct scope *scope, const char *directory, json_t *reply,
                                struct error *err)
{
    struct bytes model;
    struct bytes index;
    struct bytes record;
    struct savedmodel_fingerprint computed;
    struct savedmodel_fingerprint stored;
    if (!read_part(scope, directory, "saved_model.pb", &model, err) ||
        !read_part(scope, directory, "variables/variables.index", &index, err) ||
        !read_part(scope, directory, "fingerprint.pb", &record, err))
        return false;
    if (!savedmodel_read_stored(record, &stored, err))
        return error_wrap(err, "%s/fingerprint.pb", directory);

    if (!model.data && !is_absent(scope_format(scope, "%s/saved_model.cpb", directory)))
        return describe_chunked(directory, &stored, reply, err);
    if (!model.data)
        return error_set(err, ERROR_INPUT,
                         "%s is not a directory with a saved_model.pb; for other schemes, see "
                         "'expid fingerprint --help'",
                         directory);
    if (!savedmodel_compute(model, index, &computed, err))
        return error_wrap(err, "%s/saved_model.pb", directory);
    savedmodel_describe(&computed, reply);
    add_verdict(scope, &computed, &stored, reply);
    return true;
}

static bool run_savedmodel(struct invocation *call, struct error *err)
{
    json_t *reply = scope_json(call->scope, json_object());
    if (!describe_savedmodel(call->scope, call->operands[0], reply, err))
        return false;
    print_reply(call, reply);
    call->status = option_flag(call, "check") &&
                   strcmp(json_string_value(json_object_get(reply, "stored")), "current") != 0;
    return true;
}

static const struct command_option savedmodel_options[] = {
    {"check", NULL, "exit with 1 unless fingerprint.pb is current"},
    {0},
};

#define SAVEDMODEL_DETAILS                                                                         \
    "Recomputes TensorFlow's five numbers and the singleprint. 'stored' says whether\n"            \
    "fingerprint.pb is current, stale or missing, or for a chunked model, only declared."

const struct command fingerprint_command = {
    .name = "fingerprint",
    .operands = "DIR",
    .summary = "Print the fingerprint of a TensorFlow SavedModel",
    .details = SAVEDMODEL_DETAILS
    "\n\nFor other systems: expid fingerprint SCHEME FILE, with clgen, clgen-legacy,\n"
    "lightautoml, lingvo or typed. Each has a --help of its own.",
    .example = "expid fingerprint export/1",
    .options = {savedmodel_options, fingerprint_options},
    .run = run_savedmodel,
};

const struct command fingerprint_savedmodel_command = {
    .name = "fingerprint savedmodel",
    .operands = "DIR",
    .summary = "The same as 'expid fingerprint DIR'",
    .details = SAVEDMODEL_DETAILS,
    .example = "expid fingerprint savedmodel export/1",
    .options = {savedmodel_options, fingerprint_options},
    .run = run_savedmodel,
};
