#include "identity/rules/references.h"

#include "config/tree.h"

#include <ctype.h>

struct bytes word_at(struct bytes text, size_t at)
{
    size_t end = at;
    while (end < text.size && (isalnum((unsigned char)text.data[end]) || text.data[end] == '_'))
        end++;
    return (struct bytes){text.data + at, end - at};
}

bool references_in(struct bytes text)
{
    /* Most texts have no `$`, which memchr finds out far sooner. */
    return memchr(text.data, '$', text.size) && memmem(text.data, text.size, "${", 2);
}

bool references_in_value(const json_t *value)
{
    return json_is_string(value) && references_in(tree_bytes(value));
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

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

/* Whether an operator follows, as in `epochs * 2` or `epochs // 2`. A lone `/` or `-` needs a space
 * before it, or for `/` a digit after it, since paths and names have those too. */
static bool has_operator_at(struct bytes text, size_t end)
{
    const size_t at = skip_space(text, end);
    struct bytes rest = {text.data + at, text.size - at};
    return bytes_skip(&rest, "*") || bytes_skip(&rest, "//") ||
           (rest.size > 1 && rest.data[0] == '/' && isdigit((unsigned char)rest.data[1])) ||
           (at > end && rest.size > 0 && is_one_of(rest.data[0], "/-+"));
}

bool references_any_operand(struct bytes text, bool (*is_sought)(void *context, struct bytes word),
                            void *context)
{
    bool is_marked = false; /* some sign that begins a reference, or an operator, has been passed */
    for (size_t at = 0; at < text.size;) {
        const struct bytes word = word_at(text, at);
        if (word.size && (is_marked || has_operator_at(text, at + word.size)) &&
            is_sought(context, word))
            return true;
        is_marked |= is_one_of(text.data[at], "$@%<{*");
        at += word.size ? word.size : 1;
    }
    return false;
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

static struct bytes from(struct bytes text, size_t at)
{
    return (struct bytes){text.data + at, text.size - at};
}

/* Skips a resolver whose argument is a key, as in `oc.select:a.b`. */
static void skip_selector(struct bytes *text)
{
    static const char *const selectors[] = {"oc.select", "oc.deprecated", "oc.dict.keys",
                                            "oc.dict.values"};
    for (size_t i = 0; i < ARRAY_LEN(selectors); i++) {
        if (begins(*text, selectors[i], ':')) {
            const size_t colon = skip_space(*text, strlen(selectors[i]));
            *text = from(*text, skip_space(*text, colon + 1));
            if (!bytes_skip(text, "'"))
                bytes_skip(text, "\"");
            return;
        }
    }
}

/* Takes one step of a key such as `a.b[c]`. */
static struct bytes next_word(struct bytes *text)
{
    const bool is_in_brackets = bytes_skip(text, "[");
    const struct bytes word = word_at(*text, 0);
    *text = from(*text, word.size);
    if (is_in_brackets)
        bytes_skip(text, "]");
    return word;
}

static bool has_key(const json_t *config, struct bytes word)
{
    return json_object_getn(config, word.data, word.size) != NULL;
}

/* `text` is what follows a `${`, in a string that lies `depth` levels down in the config. Returns
 * the outside source, or NULL if the value may lie in `config`. */
static const char *source_of(struct bytes text, size_t depth, const json_t *config,
                             const struct elsewhere *elsewhere)
{
    static const char other_stage[] = "a field that belongs to another stage";
    if (begins(text, "oc.env", ':') || begins(text, "env", ':'))
        return "the environment";
    if (begins(text, "hydra", ':') || begins(text, "now", ':'))
        return "the launcher";
    if (elsewhere->is_corpus && begins(text, "corpus", '.'))
        return "the corpus config";

    const bool may_be_variable = word_at(text, 0).size > 0 && is_in_capitals(word_at(text, 0));
    skip_selector(&text);
    size_t dots = 0; /* one for the string's own container, and one for each above it */
    while (bytes_skip(&text, "."))
        dots++;
    const struct bytes word = next_word(&text);
    if (word.size == 0 || (dots > 0 && dots < depth))
        return NULL;
    if (dots > depth)
        return "above the config";

    const bool goes_on = bytes_skip(&text, ".") || (text.size && text.data[0] == '[');
    const struct bytes inner = goes_on ? next_word(&text) : bytes_of("");
    if (elsewhere->is_corpus && bytes_are(word, "corpus") && inner.size &&
        !isdigit((unsigned char)inner.data[0]))
        return "the corpus config";
    if (bytes_are(word, "model") && has_key(elsewhere->model, inner) &&
        !has_key(json_object_get(config, "model"), inner))
        return other_stage;
    if (has_key(config, word))
        return NULL;
    if (has_key(elsewhere->model, word) || has_key(elsewhere->sibling, word))
        return other_stage;
    return may_be_variable ? "the environment" : NULL;
}

const char *references_source(struct bytes text, const struct place *place, const json_t *config,
                              const struct elsewhere *elsewhere)
{
    size_t depth = 0;
    for (; place; place = place->parent)
        depth++;
    const char *source = NULL;
    for (const char *found; !source && (found = memmem(text.data, text.size, "${", 2));) {
        text = from(text, skip_space(text, (size_t)(found - text.data) + 2));
        source = source_of(text, depth, config, elsewhere);
    }
    return source;
}
