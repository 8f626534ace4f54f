#include "reuse/miss.h"

#include "config/members.h"
#include "reuse/reason.h"

#define UNKNOWN_CODE "<unknown>" /* as in the Python client's adoption/runs.py */

enum {
    MOST_FIELDS = 3, /* that may differ outside the code */
    MOST_NAMED = 3,
};

/* The key that a JSON Pointer's segment stands for. */
static const char *key_of(struct scope *scope, const char *segment)
{
    struct buffer key = {.scope = scope};
    for (const char *c = segment; *c && *c != '/'; c++)
        if (*c == '~' && c[1])
            buffer_add_char(&key, *++c == '1' ? '/' : '~');
        else
            buffer_add_char(&key, *c);
    return buffer_text(&key);
}

/* The keys of `code` are paths, but for `$NAME`, a variable, and `--name`, an option. */
static const char *name_of(struct scope *scope, const char *pointer, bool *is_code)
{
    struct bytes rest = bytes_of(pointer);
    *is_code = bytes_skip(&rest, "/model/code") && (rest.size == 0 || rest.data[0] == '/');
    if (!*is_code)
        return pointer;
    if (rest.size == 0)
        return "the code";
    if (bytes_are(rest, "/" UNKNOWN_CODE))
        return "the adopted run's unknown code";
    const char *key = key_of(scope, rest.data + 1);
    if (key[0] == '$')
        return scope_format(scope, "the environment variable %s", key + 1);
    struct bytes flag = bytes_of(key);
    if (bytes_skip(&flag, "--python -"))
        return bytes_are(flag, "W") ? "which warnings are errors (-W or PYTHONWARNINGS)"
                                    : scope_format(scope, "Python's option -%s", flag.data);
    return key[0] == '-' ? scope_format(scope, "the option %s", key) : key;
}

static const char *verb_of(const json_t *change)
{
    if (!json_object_get(change, "from"))
        return "has been added";
    return json_object_get(change, "to") ? "has changed" : "has been removed";
}

/*
 * Whether the stored model was adopted with unknown code, and the launch contradicts nothing else
 * in it. The launch may well have more fields, since a folder or a tracker shows only some.
 */
static bool lacks_only_code(struct scope *scope, const struct comparison *comparison)
{
    bool is_adopted = false;
    size_t index;
    json_t *change;
    json_array_foreach (comparison->changes, index, change) {
        const char *pointer = member_text(change, "pointer");
        const json_t *stored = json_object_get(change, "from");
        bool is_code;
        name_of(scope, pointer, &is_code);
        if (stored && !is_code)
            return false;
        is_adopted |= stored && (strcmp(pointer, "/model/code/" UNKNOWN_CODE) == 0 ||
                                 json_object_get(stored, UNKNOWN_CODE));
    }
    return is_adopted && comparison->unlisted == 0;
}

const char *miss_describe(struct scope *scope, const struct comparison *comparison,
                          const struct id *model)
{
    if (lacks_only_code(scope, comparison))
        return scope_format(scope, "model %.*s was adopted with unknown code, which may differ",
                            REASON_ID_DIGITS, id_hex(model).text);
    struct buffer line = {.scope = scope};
    const size_t count = json_array_size(comparison->changes);
    size_t fields = 0;
    size_t index;
    json_t *change;
    json_array_foreach (comparison->changes, index, change) {
        bool is_code;
        const char *name = name_of(scope, member_text(change, "pointer"), &is_code);
        fields += !is_code;
        if (index < MOST_NAMED)
            buffer_format(&line, "%s%s %s",
                          index == 0           ? ""
                          : index + 1 == count ? " and "
                                               : ", ",
                          name, verb_of(change));
    }
    /* With other data and anything else, it is most likely somebody's unrelated model. */
    if (count == 0 || fields > MOST_FIELDS || comparison->unlisted > 0 ||
        (count > 1 && strcmp(comparison->stage, stage_name(STAGE_CORPUS)) == 0))
        return NULL;
    buffer_format(&line, " since model %.*s", REASON_ID_DIGITS, id_hex(model).text);
    if (count > MOST_NAMED)
        buffer_format(&line, ", with %zu more", count - MOST_NAMED);
    return buffer_text(&line);
}

static const char *with_command(struct scope *scope, const char *line, const struct id *from,
                                const struct id *to, const char *options)
{
    return scope_format(
        scope, "%s; if that cannot change the result: expid equate %.*s %.*s%s --reason '...'",
        line, REASON_ID_DIGITS, id_hex(from).text, REASON_ID_DIGITS, id_hex(to).text, options);
}

const char *miss_add_step(struct scope *scope, const char *line,
                          const struct comparison *comparison, const struct id *stored,
                          const struct id *asked)
{
    size_t index;
    json_t *change;
    json_array_foreach (comparison->changes, index, change) {
        struct bytes pointer = bytes_of(member_text(change, "pointer"));
        if (strcmp(member_text(change, "stage"), stage_name(STAGE_CORPUS)) == 0 ||
            bytes_skip(&pointer, "/parents/"))
            return line;
    }
    return with_command(scope, line, stored, asked, "");
}

/* The name comes from somebody's record, and the line may be pasted into a shell. */
static const char *quote(struct scope *scope, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:=-";
    if (!word[strspn(word, plain)])
        return word;
    struct buffer out = {.scope = scope};
    buffer_add_char(&out, '\'');
    for (const char *c = word; *c; c++)
        if (*c == '\'')
            buffer_add(&out, "'\\''");
        else
            buffer_add_char(&out, *c);
    buffer_add_char(&out, '\'');
    return buffer_text(&out);
}

const char *miss_of_input(struct scope *scope, const struct progress *progress,
                          const struct question *question, const struct verdict *verdict,
                          const struct id *asked)
{
    const struct checkpoint *nearest = verdict->skipped[0];
    if (verdict->checkpoint || !nearest ||
        fit_of(progress->schedules, nearest, question) != FIT_INPUT_DIFFERS)
        return NULL;
    const struct input_set *set = nearest->inputs;
    if (strcmp(member_text(set->digests, set->differing), INPUT_CHANGED) == 0)
        return NULL;

    /* A name with a colon is no path, and the command line may be unable to find its digest. */
    const char *name = set->differing;
    const char *edit = strchr(name, ':')
                           ? scope_format(scope, "%s=%s", name, member_text(question->inputs, name))
                           : name;
    /* If it is a declaration's files that have changed, declaring again takes them as they are. */
    const char *options = json_object_get(set->declared, name)
                              ? ""
                              : scope_format(scope, " --input %s", quote(scope, edit));
    /* A launcher asks once it has its claim, and need not be told of that. */
    struct verdict unheld = *verdict;
    unheld.hold = NULL;
    return with_command(scope, reason_for_run(scope, progress, question, &unheld),
                        nearest->peer ? &nearest->peer->subject : asked, asked, options);
}
