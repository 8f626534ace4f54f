#include "identity/secrets/mask.h"

#include "identity/rules/references.h"

#include <ctype.h>
#include <strings.h>

/* A text with spans replaced from left to right. Nothing is copied until the first is. */
struct edit {
    struct bytes text;
    struct buffer out;
    size_t done;
};

static void replace(struct edit *edit, const char *from, const char *to, const char *with)
{
    const char *rest = edit->text.data + edit->done;
    buffer_append(&edit->out, rest, (size_t)(from - rest));
    buffer_add(&edit->out, with);
    edit->done = (size_t)(to - edit->text.data);
}

static struct bytes finish(struct edit *edit)
{
    if (edit->done == 0)
        return edit->text;
    buffer_append(&edit->out, edit->text.data + edit->done, edit->text.size - edit->done);
    return (struct bytes){buffer_text(&edit->out), edit->out.size};
}

static bool ends_at(char c, const char *marks)
{
    return isspace((unsigned char)c) || (c && strchr(marks, c));
}

struct bytes url_authority(struct bytes text)
{
    size_t size = 0;
    while (size < text.size && !ends_at(text.data[size], "/?#"))
        size++;
    return (struct bytes){text.data, size};
}

static bool ends_in(const char *start, const char *end, const char *suffix)
{
    const size_t size = strlen(suffix);
    return (size_t)(end - start) >= size && strncasecmp(end - size, suffix, size) == 0;
}

static struct bytes mask_users(struct scope *scope, struct bytes text)
{
    struct edit edit = {text, .out.scope = scope};
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), "://", 3));) {
        const bool is_web = ends_in(text.data, at, "http") || ends_in(text.data, at, "https");
        at += 3;
        const struct bytes authority = url_authority((struct bytes){at, (size_t)(end - at)});
        const char *last = memrchr(at, '@', authority.size);
        if (last && (is_web || memchr(at, ':', (size_t)(last - at))))
            replace(&edit, at, last + 1, "");
    }
    return finish(&edit);
}

static bool removes(void *context, const void *rule, const json_t *value)
{
    (void)context;
    (void)value;
    return !((const struct rule *)rule)->secret.digests;
}

static bool is_secret_parameter(const struct rule_list *secrets, struct bytes name)
{
    SCOPE(scope);
    char *folded = scope_alloc(&scope, 2 * name.size + 1);
    name_fold(name, folded);
    for (size_t i = 0; i < secrets->count; i++) {
        const struct fields *parameters = &secrets->rules[i]->secret.parameters;
        for (size_t at = 0; at < parameters->count; at++)
            if (segment_matches(parameters->items[at].segments, PLACE_KEY(NULL, folded), NULL))
                return true;
    }
    return false;
}

static bool follows_secret_name(const struct rule_list *secrets, const char *start,
                                const char *equals)
{
    const char *first = equals;
    while (first > start && first[-1] &&
           (isalnum((unsigned char)first[-1]) || strchr("_.-", first[-1])))
        first--;
    const struct bytes name = {first, (size_t)(equals - first)};
    if (name.size == 0)
        return false;

    struct choice choice = {.accepts = removes};
    names_match(&secrets->patterns.names, name, &choice);
    const bool is_parameter = first > start && (first[-1] == '?' || first[-1] == '&');
    return choice.best || (is_parameter && is_secret_parameter(secrets, name));
}

static struct bytes mask_values(struct scope *scope, const struct rule_list *secrets,
                                struct bytes text)
{
    struct edit edit = {text, .out.scope = scope};
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memchr(at, '=', (size_t)(end - at)));) {
        if (!follows_secret_name(secrets, text.data, at++))
            continue;
        const char *value = at;
        while (at < end && !ends_at(*at, "&;,"))
            at++;
        replace(&edit, value, at, "***");
    }
    return finish(&edit);
}

static struct bytes mask_tokens(struct scope *scope, const struct secret_rule *secret,
                                struct bytes text)
{
    struct edit edit = {text, .out.scope = scope};
    const size_t prefix_size = strlen(secret->prefix);
    const char *end = text.data + text.size;
    for (const char *at = text.data;
         (at = memmem(at, (size_t)(end - at), secret->prefix, prefix_size));) {
        const bool begins_word = at == text.data || !word_at((struct bytes){at - 1, 1}, 0).size;
        at += prefix_size;
        if (!begins_word)
            continue;
        const struct bytes rest = word_at(text, (size_t)(at - text.data));
        if (rest.size >= secret->length && !memchr(rest.data, '_', rest.size)) {
            replace(&edit, at, at + rest.size, "***");
            at += rest.size;
        }
    }
    return finish(&edit);
}

struct bytes mask_text(struct scope *scope, const struct rule_list *secrets, struct bytes text)
{
    if (text.size == 0)
        return text;
    if (memchr(text.data, '@', text.size))
        text = mask_users(scope, text);
    text = mask_values(scope, secrets, text);
    for (size_t i = 0; i < secrets->count; i++) {
        const struct secret_rule *secret = &secrets->rules[i]->secret;
        if (secret->prefix && text.size > secret->length)
            text = mask_tokens(scope, secret, text);
    }
    return text;
}
