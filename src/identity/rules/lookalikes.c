#include "identity/rules/lookalikes.h"

#include "config/match/names.h"
#include "config/tree.h"
#include "identity/profile/condition.h"
#include "identity/rules/arguments.h"
#include "identity/rules/code.h"

#include <strings.h>

enum {
    LONGEST_KEY = 64 /* only the end of a longer key is read */
};

struct folded {
    char text[2 * LONGEST_KEY + 1];
};

static struct folded fold(const char *key)
{
    const size_t size = strlen(key);
    struct folded folded;
    key += size > LONGEST_KEY ? size - LONGEST_KEY : 0;
    folded.text[name_fold(bytes_of(key), folded.text)] = '\0';
    return folded;
}

/* Each word in `words` has a space before and after it. */
static bool is_among(struct bytes word, const char *words)
{
    const char *end = words + strlen(words);
    for (const char *at = words;
         word.size && (at = memmem(at, (size_t)(end - at), word.data, word.size)); at++)
        if (at > words && at[-1] == ' ' && at[word.size] == ' ')
            return true;
    return false;
}

static struct bytes last_word(const struct folded *key)
{
    const char *mark = strrchr(key->text, '_');
    return bytes_of(mark ? mark + 1 : key->text);
}

bool lookalikes_is_budget_key(const char *key)
{
    static const char units[] = " epoch epochs nepoch nepochs steps nsteps iter iters niter niters "
                                "iterations updates timesteps time duration hours minutes budget ";
    static const char measures[] =
        " n nb num number of max maximum total train training trainer limit ";
    static const char others[] =
        " max_step max_update t_total total_tokens train_tokens train_samples ";
    const char *dot = strrchr(key, '.');
    const struct folded folded = fold(dot ? dot + 1 : key);

    bool has_unit = false;
    for (const char *at = folded.text; *at; at += *at == '_') {
        const struct bytes word = {at, strcspn(at, "_")};
        if (is_among(word, units))
            has_unit = true;
        else if (!is_among(word, measures))
            return is_among(bytes_of(folded.text), others);
        at += word.size;
    }
    return has_unit;
}

static bool is_budget(const char *key, const json_t *value)
{
    double number;
    if (!lookalikes_is_budget_key(key))
        return false;
    if (value_as_number(value, &number))
        return number > 0;
    return value_is_on(value) && arguments_budget_unit(value) == UNIT_NONE;
}

static bool seek_budget(void *context, const char *key, json_t *value)
{
    bool *is_found = context;
    *is_found |= is_budget(key, value);
    return !*is_found;
}

static bool is_command_with_budget(const char *key, const json_t *value)
{
    if (!json_is_string(value) && !json_is_array(value))
        return false;
    bool is_found = false;
    const struct folded folded = fold(key);
    if (is_among(last_word(&folded), " command cmd args argv arguments overrides opts flags "))
        arguments_read(value, seek_budget, &is_found);
    return is_found;
}

static bool holds_budget(const json_t *container, const struct place *place)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)container, key, value) {
        const struct place *inner = PLACE_KEY(place, key);
        if (!code_is_entry(inner, value) &&
            (is_budget(key, value) || is_command_with_budget(key, value) ||
             holds_budget(value, inner)))
            return true;
    }
    for (size_t i = 0; i < json_array_size(container); i++)
        if (holds_budget(json_array_get(container, i), PLACE_INDEX(place, i)))
            return true;
    return false;
}

bool lookalikes_have_budget(const json_t *config)
{
    return holds_budget(config, NULL);
}

bool lookalikes_may_be_secret(const char *key, const json_t *value)
{
    if (!key || !(json_is_string(value) || tree_is_container(value)))
        return false;
    const struct folded folded = fold(key);
    return strstr(folded.text, "secret") || strstr(folded.text, "password") ||
           is_among(last_word(&folded),
                    " token tokens key keys auth pass pwd passphrase credential "
                    "cookie cookies headers webhook dsn ");
}

json_t *lookalikes_mask_secrets(struct scope *scope, const char *key, json_t *value)
{
    if (lookalikes_may_be_secret(key, value))
        return scope_json(scope, json_string("***"));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set(
            value, at,
            lookalikes_mask_secrets(scope, json_object_iter_key(at), json_object_iter_value(at)));
    for (size_t i = 0; i < json_array_size(value); i++)
        lookalikes_mask_secrets(scope, NULL, json_array_get(value, i));
    return value;
}

bool lookalikes_is_placeholder(const char *key, struct bytes text)
{
    return key && bytes_skip(&text, "<") && text.size == strlen(key) + 1 &&
           strncasecmp(text.data, key, text.size - 1) == 0 && strstr(text.data, "_TOKEN>");
}

bool lookalikes_is_dump(const json_t *object)
{
    return json_object_get(object, "per_device_train_batch_size") != NULL;
}
