#include "api/formats/provenance_suspects.h"

#include "config/members.h"
#include "config/tree.h"
#include "identity/rules/lookalikes.h"

static void add_stored(json_t *string, json_t *stored)
{
    json_object_set_nocheck(stored, json_string_value(string), json_true());
}

void suspects_add_stored(json_t *config, json_t *stored)
{
    tree_visit_strings(config, add_stored, stored);
}

static void mask_config(const json_t *stored, json_t *value, bool is_suspect)
{
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        mask_config(stored, inner, is_suspect || lookalikes_may_be_secret(key, inner));
    json_array_foreach (value, index, inner)
        mask_config(stored, inner, is_suspect);
    if (is_suspect && json_is_string(value) && !json_object_get(stored, json_string_value(value)))
        json_string_set(value, "***");
}

/* A short number, as in `--max-tokens 512`, is a setting. */
static bool is_harmless(const json_t *stored, const char *text)
{
    const bool is_number = strlen(text) < 16 && !text[strspn(text, "0123456789.")];
    return is_number || json_object_get(stored, text);
}

static void mask_command(const json_t *stored, json_t *words)
{
    const char *option = NULL; /* the word before, if it may take this one as its value */
    size_t index;
    json_t *word;
    json_array_foreach (words, index, word) {
        SCOPE(scope);
        const char *text = json_string_value(word), *equals = strchr(text, '=');
        if (option && *text != '-' && lookalikes_may_be_secret(option, word)) {
            if (!is_harmless(stored, text))
                json_string_set(word, "***");
        } else if (equals && !is_harmless(stored, text) && !is_harmless(stored, equals + 1)) {
            const char *name = scope_text(&scope, (struct bytes){text, (size_t)(equals - text)});
            if (lookalikes_may_be_secret(name, word))
                json_string_set(word, scope_format(&scope, "%s=***", name));
        }
        option = *json_string_value(word) == '-' && !equals ? json_string_value(word) : NULL;
    }
}

void suspects_mask(const json_t *stored, const char *name, json_t *part)
{
    if (strcmp(name, "launch") == 0)
        mask_command(stored, member_get(part, "command"));
    else if (strcmp(name, "config") == 0 || strcmp(name, "corpus") == 0)
        mask_config(stored, part, false);
}
