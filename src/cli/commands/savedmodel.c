/* `expid fingerprint DIR`: recomputes a SavedModel's fingerprint, and checks the stored one. */
#include "compat/savedmodel.h"
#include "base/buffer.h"
#include "base/file.h"
#include "cli/commands/fingerprint.h"

#include <errno.h>
#include <sys/stat.h>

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
    fingerprint_print(call, reply);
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
