#include "cli/launch/words.h"

#include "base/buffer.h"
#include "identity/experiment.h"
#include "identity/secrets/command.h"

#include <stdlib.h>

/* A word may be a whole script, as after `sh -c`, with options of its own. */
static bool is_script(const char *word)
{
    return strpbrk(word, COMMAND_BLANKS ";&|<>") != NULL;
}

/* The service refuses ${NAME} as a value from elsewhere, but ours come from the experiment. */
static struct bytes excuse_our_variables(struct scope *scope, struct bytes text)
{
    struct buffer out = {.scope = scope};
    while (text.size) {
        if (bytes_skip(&text, "${EXPID_")) {
            buffer_add(&out, "$\\{EXPID_");
        } else {
            buffer_add_char(&out, *text.data++);
            text.size--;
        }
    }
    return buffer_bytes(&out);
}

bool words_counted(struct scope *scope, const struct profile *profile, const char *const *words,
                   json_t **counted, struct error *err)
{
    *counted = scope_json(scope, json_array());
    for (size_t i = 0; words[i]; i++) {
        const struct bytes word =
            excuse_our_variables(scope, command_mask_word(scope, profile, i ? words[i - 1] : "",
                                                          words[i], DOUBT_DIGESTED));
        if (json_array_append_new(*counted, json_stringn(word.data, word.size)) != 0)
            return error_set(err, ERROR_INPUT, "word %zu of the command is not UTF-8", i + 1);
    }
    return true;
}

/* The budget that the profile would read from a config with just this field, if it is one. */
static struct budget budget_named(const struct catalog *catalog, const struct profile *profile,
                                  struct bytes name, double amount)
{
    SCOPE(scope);
    char *path = scope_text(&scope, name);
    path += strspn(path, "-+");
    for (char *dash = path; (dash = strchr(dash, '-'));)
        *dash = '_';
    json_t *model = json_real(amount);
    for (char *dot; (dot = strrchr(path, '.')); *dot = '\0')
        model = json_pack("{s:o}", dot + 1, model);

    json_t *probe =
        scope_json(&scope, json_pack("{s:s, s:{s:s}, s:{s:o}}", "profile", profile_name(profile),
                                     "corpus", "content_id", "probe", "model", path, model));
    struct experiment experiment;
    struct error ignored;
    /* A default budget is not taken from the config. */
    if (probe &&
        experiment_identify(&scope, catalog, probe, REPORT_NOTHING, &experiment, &ignored) &&
        experiment.budget.amount == amount &&
        json_object_size(experiment.nodes[STAGE_MODEL]->taken))
        return experiment.budget;
    return (struct budget){UNIT_NONE, 0};
}

bool words_check_budget(const struct catalog *catalog, const struct profile *profile,
                        const char *const *words, struct budget budget, struct error *err)
{
    for (size_t i = 1; words[i] && budget.unit != UNIT_NONE; i++) {
        const struct bytes name = {words[i], strspn(words[i], COMMAND_NAME_CHARACTERS "+")};
        const char *rest = words[i] + name.size;
        const char *value = *rest == '='                   ? rest + 1
                            : !*rest && words[i][0] == '-' ? words[i + 1]
                                                           : NULL;
        char *end = NULL;
        const double amount = value ? strtod(value, &end) : 0;
        if (!value || !(amount > 0) || *end || name.size > 200)
            continue;
        const struct budget typed = budget_named(catalog, profile, name, amount);
        if (typed.unit != UNIT_NONE && !budget_equal(typed, budget))
            return error_set(
                err, ERROR_INPUT,
                "the command sets %.*s to %s, which is not the config's budget; put the "
                "budget in the config, and pass it as {%s}",
                BYTES_ARGS(name), value, unit_name(typed.unit));
    }
    return true;
}

/* The value of the placeholder at the start of `text`, or NULL. */
static const char *placeholder(const json_t *values, const char *text, size_t *size)
{
    if (*text != '{')
        return NULL;
    const size_t name = strspn(text + 1, COMMAND_NAME_CHARACTERS);
    *size = name + 2;
    return text[name + 1] == '}' ? json_string_value(json_object_getn(values, text + 1, name))
                                 : NULL;
}

static bool is_empty_pair(const json_t *values, const char *word)
{
    const char *rest = word + strspn(word, COMMAND_NAME_CHARACTERS "+");
    size_t size;
    const char *value = *rest == '=' ? placeholder(values, rest + 1, &size) : NULL;
    return value && !*value && !rest[1 + size];
}

static bool fill_word(struct buffer *out, const json_t *values, const char *word, struct error *err)
{
    for (const char *c = word; *c;) {
        size_t size;
        const char *value = c > word && c[-1] == '$' ? NULL : placeholder(values, c, &size);
        if (!value) {
            buffer_add_char(out, *c++);
            continue;
        }
        /* A teammate recorded the checkpoint's URI, and it must not become a command. */
        if (is_script(word) && value[strspn(value, COMMAND_NAME_CHARACTERS "/:@%+=,")])
            return error_set(err, ERROR_INPUT,
                             "the value of %.*s is not safe inside a script; use its EXPID_ "
                             "variable there, in double quotes",
                             (int)size, c);
        buffer_add(out, value);
        c += size;
    }
    return true;
}

bool words_fill(struct scope *scope, const char *const *words, const json_t *values,
                const char *const **filled, struct error *err)
{
    struct buffer list = {.scope = scope};
    for (size_t i = 0; words[i]; i++) {
        struct buffer word = {.scope = scope};
        if (i > 0 && is_empty_pair(values, words[i]))
            continue;
        if (!fill_word(&word, values, words[i], err))
            return false;
        buffer_append(&list, &(const char *){buffer_text(&word)}, sizeof *words);
    }
    buffer_append(&list, &(const char *){NULL}, sizeof *words);
    *filled = (const char *const *)list.data;
    return true;
}
