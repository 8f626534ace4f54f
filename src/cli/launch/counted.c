#include "cli/launch/counted.h"

#include "base/digest.h"
#include "config/members.h"
#include "config/tree.h"
#include "content/content.h"

#include <ctype.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Sets a member to `value`, which is borrowed. The config may have it only with that value. */
static bool set_once(json_t *config, const char *name, json_t *value, struct error *err)
{
    const json_t *present = json_object_get(config, name);
    if (!member_check(config, MEMBER_OBJECT, PLACE_KEY(NULL, "model"), err))
        return false;
    if (present && !tree_equal(present, value))
        return error_at(err, PLACE_KEY(PLACE_KEY(NULL, "model"), name),
                        "expid sets this field, and the config gives it another value; rename it "
                        "there");
    json_object_set(config, name, value);
    return true;
}

bool counted_set_all(json_t *config, json_t *fields, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value)
        if (!set_once(config, name, value, err))
            return false;
    return true;
}

const char *counted_digest(struct scope *scope, struct bytes text)
{
    const struct id digest = id_of(text);
    return scope_format(scope, "sha256:%s", id_hex(&digest).text);
}

static bool has_extension(const char *name)
{
    const char *c = strrchr(name, '.');
    if (!c || !*++c)
        return false;
    while (isalpha((unsigned char)*c))
        c++;
    return !*c;
}

/* A mistyped path must not pass for a label, under which edits would go unseen. */
static bool is_label(const char *part)
{
    struct stat status;
    return lstat(part, &status) != 0 &&
           (strpbrk(part, "@:") || !(strchr(part, '/') || has_extension(part)));
}

/* Whether `path`, which need not exist yet, is at or below `directory`. */
static bool is_within(const char *path, const char *directory)
{
    SCOPE(scope);
    char *existing = scope_text(&scope, bytes_of(path));
    const char *inner;
    while (!(inner = scope_adopt(&scope, realpath(existing, NULL), free)) && existing[1])
        existing = dirname(existing);
    if (!inner)
        inner = scope_adopt(&scope, realpath(".", NULL), free);
    const char *outer = scope_adopt(&scope, realpath(directory, NULL), free);
    struct bytes rest = bytes_of(inner ? inner : "");
    return outer && bytes_skip(&rest, outer) && (rest.size == 0 || rest.data[0] == '/');
}

/* Among several parts a file has its name, or two could swap their contents unseen. */
static bool identify(struct scope *scope, const char *part, bool is_alone, const char *output_dir,
                     const char **value, struct error *err)
{
    static const char *const not_code[] = {".git", "__pycache__", NULL};
    *value = part;
    if (!*part)
        return error_set(err, ERROR_INPUT, "it is empty");
    if (is_label(part))
        return true;
    if (output_dir && is_within(output_dir, part))
        return error_set(err, ERROR_INPUT,
                         "the output directory %s is inside %s, so each checkpoint would change "
                         "the ID; name only the sources",
                         output_dir, part);

    struct content content;
    struct stat status;
    if (!content_identify(scope, part, &(struct content_options){.skipped = not_code}, &content,
                          err))
        return false;
    *value =
        is_alone || (stat(part, &status) == 0 && S_ISDIR(status.st_mode))
            ? content.id
            : scope_format(scope, "%s %s", content.id, basename(scope_text(scope, bytes_of(part))));
    return true;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool read_code(const struct invocation *call, const json_t *more_files,
                      const char *output_dir, json_t *fields, struct error *err)
{
    size_t given = 0;
    while (option_nth(call, "code", given))
        given++;
    if (given == 0)
        return error_set(err, ERROR_INPUT,
                         "--code is required, so that edited code is not taken for done: give a "
                         "version label, or the files that the training runs");

    const size_t count = given + json_array_size(more_files);
    const char **values = SCOPE_ARRAY(call->scope, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const char *part = i < given ? option_nth(call, "code", i)
                                     : json_string_value(json_array_get(more_files, i - given));
        if (!identify(call->scope, part, count == 1, output_dir, &values[i], err))
            return error_wrap(err, "--code");
    }

    qsort(values, count, sizeof *values, compare_texts);
    json_t *code = scope_json(call->scope, json_array());
    for (size_t i = 0; i < count; i++)
        if ((i == 0 || strcmp(values[i], values[i - 1]) != 0) &&
            json_array_append_new(code, json_string(values[i])) != 0)
            return error_set(err, ERROR_INPUT, "--code is not UTF-8");
    json_object_set(fields, "code", count == 1 ? json_array_get(code, 0) : code);
    return true;
}

bool counted_read(const struct invocation *call, const json_t *more_files, const char *output_dir,
                  json_t **fields, struct error *err)
{
    double number = 0;
    if (!option_number(call, "replicate", &number, err))
        return false;
    json_t *replicate = scope_json(call->scope, json_real(number));
    if (!member_check(replicate, MEMBER_COUNT, NULL, err))
        return error_set(err, ERROR_INPUT, "--replicate must be a whole number, 0 or more");

    *fields = scope_json(call->scope, json_object());
    /* Replicate 0 is the run that was made without one. */
    if (number > 0)
        json_object_set(*fields, "replicate", replicate);
    return read_code(call, more_files, output_dir, *fields, err);
}
