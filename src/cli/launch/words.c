#include "cli/launch/words.h"

#include "base/buffer.h"
#include "cli/project/inputs.h"
#include "config/members.h"
#include "identity/experiment.h"
#include "identity/secrets/secrets.h"

#include <fnmatch.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum secrecy {
    SECRECY_NONE,
    SECRECY_MASKED,   /* a credential, which does not count */
    SECRECY_DIGESTED, /* perhaps a credential, and perhaps a parameter */
};

/* What the profile's rules would do to a field of that name. */
static enum secrecy secrecy_of(const struct profile *profile, struct bytes name)
{
    SCOPE(scope);
    while (bytes_skip(&name, "-"))
        ;
    const char *key = scope_text(&scope, name);
    json_t *probe = scope_json(&scope, json_pack("{s:s}", key, "x"));
    if (!probe)
        return SECRECY_NONE;
    secrets_scrub(profile, probe);
    /* --use-auth-token may be a switch, and then the word after it is no secret, and counts. */
    const bool may_be_switch =
        fnmatch("@(use|no|with|ask|prompt)[-_]*", key, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    if (!member_text(probe, key))
        return may_be_switch ? SECRECY_DIGESTED : SECRECY_MASKED;
    /* In a config `token` is seldom a secret. As an option it is, unless a vocabulary's. */
    const bool is_token =
        fnmatch("!(@(bos|eos|pad|unk|sep|cls|mask)?)token", key, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    return strcmp(member_text(probe, key), "x") != 0 || is_token ? SECRECY_DIGESTED : SECRECY_NONE;
}

static void add_value(struct buffer *out, enum secrecy secrecy, struct bytes value)
{
    SCOPE(scope);
    if (secrecy == SECRECY_NONE)
        buffer_add_bytes(out, value);
    else
        buffer_add(out, secrecy == SECRECY_MASKED ? "***" : inputs_text_digest(&scope, value));
}

size_t words_shell_size(const char *text, const char *separators)
{
    size_t size = 0;
    while (text[size] && !strchr(separators, text[size])) {
        const char *closing =
            strchr("'\"", text[size]) ? strchr(text + size + 1, text[size]) : NULL;
        size = closing ? (size_t)(closing - text) + 1 : size + 1;
    }
    return size;
}

/* A secret's option may also be a switch, and then the next option is not its value. */
static bool is_option(const char *word)
{
    return word[0] == '-';
}

bool words_is_script(const char *word)
{
    return strpbrk(word, BLANKS ";&|<>") != NULL;
}

static void mask_script(struct buffer *out, const struct profile *profile, const char *text)
{
    while (*text) {
        const size_t name = strspn(text, NAME_CHARACTERS);
        if (strncmp(text, "Bearer ", strlen("Bearer ")) == 0) {
            buffer_add(out, "Bearer ***");
            text += name + 1 + strcspn(text + name + 1, BLANKS "'\"");
            continue;
        }
        const size_t gap = text[name] == '=' ? 1 : is_option(text) ? strspn(text + name, " \t") : 0;
        const char *value = text + name + gap;
        const bool has_value = name && gap && (text[name] == '=' || !is_option(value));
        const enum secrecy secrecy =
            has_value ? secrecy_of(profile, (struct bytes){text, name}) : SECRECY_NONE;
        /* In a URL's query, the profile's own rules know where a value ends. */
        const bool is_in_query = out->size && strchr("?&", out->data[out->size - 1]);
        if (secrecy == SECRECY_NONE || is_in_query) {
            buffer_append(out, text, name ? name : 1);
            text += name ? name : 1;
            continue;
        }
        const size_t size = is_option(text) || strchr("'\"", *value)
                                ? words_shell_size(value, BLANKS ";&|")
                                : strcspn(value, BLANKS ";&|,");
        buffer_append(out, text, name + gap);
        add_value(out, secrecy, (struct bytes){value, size});
        text = value + size;
    }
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

static struct bytes mask_word(struct scope *scope, const struct profile *profile,
                              const char *previous, const char *word)
{
    struct buffer out = {.scope = scope};
    const struct bytes name = {word, strspn(word, NAME_CHARACTERS)};
    const bool is_value =
        is_option(previous) && !previous[strspn(previous, NAME_CHARACTERS)] && !is_option(word);
    const enum secrecy as_value = is_value ? secrecy_of(profile, bytes_of(previous)) : SECRECY_NONE;
    const enum secrecy as_pair =
        is_option(word) && word[name.size] == '=' ? secrecy_of(profile, name) : SECRECY_NONE;

    if (as_value != SECRECY_NONE) {
        add_value(&out, as_value, bytes_of(word));
    } else if (as_pair != SECRECY_NONE) {
        buffer_append(&out, word, name.size + 1);
        add_value(&out, as_pair, bytes_of(word + name.size + 1));
    } else {
        mask_script(&out, profile, word);
    }
    return excuse_our_variables(scope, secrets_mask_text(scope, profile, buffer_bytes(&out)));
}

bool words_counted(struct scope *scope, const struct profile *profile, const char *const *words,
                   json_t **counted, struct error *err)
{
    *counted = scope_json(scope, json_array());
    for (size_t i = 0; words[i]; i++) {
        const struct bytes word = mask_word(scope, profile, i ? words[i - 1] : "", words[i]);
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
    if (probe && experiment_identify(&scope, catalog, probe, false, &experiment, &ignored) &&
        experiment.budget.amount == amount &&
        json_object_size(experiment.nodes[STAGE_MODEL]->taken))
        return experiment.budget;
    return (struct budget){UNIT_NONE, 0};
}

bool words_check_budget(const struct catalog *catalog, const struct profile *profile,
                        const char *const *words, struct budget budget, struct error *err)
{
    for (size_t i = 1; words[i] && budget.unit != UNIT_NONE; i++) {
        const struct bytes name = {words[i], strspn(words[i], NAME_CHARACTERS "+")};
        const char *rest = words[i] + name.size;
        const char *value = *rest == '='                    ? rest + 1
                            : !*rest && is_option(words[i]) ? words[i + 1]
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
    const size_t name = strspn(text + 1, NAME_CHARACTERS);
    *size = name + 2;
    return text[name + 1] == '}' ? json_string_value(json_object_getn(values, text + 1, name))
                                 : NULL;
}

static bool is_empty_pair(const json_t *values, const char *word)
{
    const char *rest = word + strspn(word, NAME_CHARACTERS "+");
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
        if (words_is_script(word) && value[strspn(value, NAME_CHARACTERS "/:@%+=,")])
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
