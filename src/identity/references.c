#include "identity/references.h"

#include <ctype.h>

struct bytes word_at(struct bytes text, size_t at)
{
    size_t end = at;
    while (end < text.size && (isalnum((unsigned char)text.data[end]) || text.data[end] == '_'))
        end++;
    return (struct bytes){text.data + at, end - at};
}

void references_collect(struct bytes text, json_t *words)
{
    const char *last = memrchr(text.data, '}', text.size);
    text.size = last ? (size_t)(last - text.data) : 0;

    size_t depth = 0;
    for (size_t at = 0; at < text.size;) {
        const struct bytes word = word_at(text, at);
        if (word.size && depth)
            json_object_setn_new_nocheck(words, word.data, word.size, json_true());
        else if (text.data[at] == '{' && (depth || (at && text.data[at - 1] == '$')))
            depth++;
        else if (text.data[at] == '}' && depth)
            depth--;
        at += word.size ? word.size : 1;
    }
}

bool references_name(const json_t *words, const char *key)
{
    const struct bytes text = bytes_of(key);
    for (size_t at = 0; at < text.size; at++) {
        const struct bytes word = word_at(text, at);
        if (word.size && !json_object_getn(words, word.data, word.size))
            return false;
        at += word.size;
    }
    return json_object_size(words) > 0;
}

static size_t skip_space(struct bytes text, size_t at)
{
    while (at < text.size && isspace((unsigned char)text.data[at]))
        at++;
    return at;
}

/* Whether `text` goes on with `word`, and then with `mark`, white space aside. */
static bool begins(struct bytes text, const char *word, char mark)
{
    if (!bytes_skip(&text, word))
        return false;
    const size_t at = skip_space(text, 0);
    return at < text.size && text.data[at] == mark;
}

static bool is_in_capitals(struct bytes word)
{
    for (size_t i = 0; i < word.size; i++)
        if (islower((unsigned char)word.data[i]))
            return false;
    return isupper((unsigned char)word.data[0]);
}

/* `text` follows a `${`. NULL if the value may lie in `config`. */
static const char *source_of(struct bytes text, const json_t *config,
                             const struct elsewhere *elsewhere)
{
    if (begins(text, "oc.env", ':') || begins(text, "env", ':'))
        return "the environment";
    if (begins(text, "hydra", ':') || begins(text, "now", ':'))
        return "the launcher";
    if (elsewhere->is_corpus && begins(text, "corpus", '.'))
        return "the corpus config";

    const struct bytes word = word_at(text, 0);
    if (word.size == 0 || json_object_getn(config, word.data, word.size))
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(elsewhere->configs); i++)
        if (json_object_getn(elsewhere->configs[i], word.data, word.size))
            return "a field that belongs to another stage";
    return is_in_capitals(word) ? "the environment" : NULL;
}

bool references_leave(struct bytes text, const json_t *config, const struct elsewhere *elsewhere,
                      const char **what)
{
    *what = NULL;
    for (const char *found; !*what && (found = memmem(text.data, text.size, "${", 2));) {
        const size_t at = skip_space(text, (size_t)(found - text.data) + 2);
        text = (struct bytes){text.data + at, text.size - at};
        *what = source_of(text, config, elsewhere);
    }
    return *what != NULL;
}
