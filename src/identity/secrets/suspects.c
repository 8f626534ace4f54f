#include "identity/secrets/suspects.h"

#include "base/digest.h"
#include "config/tree.h"
#include "identity/secrets/guess.h"
#include "identity/secrets/mask.h"

#include <ctype.h>
#include <fnmatch.h>

enum {
    LONGEST_NAME = 128,
    LARGEST_PAIR = 6, /* members of an object that may be a name and a value */
    SHORTEST_TEXT = 6,
};

static bool is_like(struct bytes name, const char *pattern)
{
    char text[LONGEST_NAME + 1] = {0};
    return name.size <= LONGEST_NAME &&
           fnmatch(pattern, memcpy(text, name.data, name.size), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static enum suspicion at_most(enum suspicion suspicion, enum suspicion most)
{
    return suspicion < most ? suspicion : most;
}

static enum suspicion at_least(enum suspicion suspicion, enum suspicion least)
{
    return suspicion > least ? suspicion : least;
}

static enum suspicion suspicion_of_rule(const struct rule *rule, struct bytes name)
{
    if (!rule || is_like(name, "?(*[-_.])@(bos|eos|pad|unk|sep|cls|mask|special)?([-_])token?(s)"))
        return SUSPICION_NONE;
    /* --use-auth-token may be a switch, and then the word after it is no secret. */
    if (is_like(name, "*(-)@(use|no|with|ask|prompt)[-_]*"))
        return SUSPICION_IF_RANDOM;
    return rule->secret.suspicion ? rule->secret.suspicion : SUSPICION_ALWAYS;
}

/* For a name that is no field's key, such as an option's or a variable's. */
static enum suspicion suspicion_of(const struct suspects *suspects, struct bytes name)
{
    struct choice choice = {0};
    while (bytes_skip(&name, "$") || bytes_skip(&name, "+"))
        ;
    if (name.size <= LONGEST_NAME)
        names_match(&suspects->rules->patterns.names, name, &choice);
    return suspicion_of_rule(choice.best ? choice.best->rule : NULL, name);
}

struct bytes suspects_digest(const struct suspects *suspects, struct bytes value)
{
    const struct id digest = id_of(value);
    if (suspects->found)
        json_object_setn_nocheck(suspects->found, value.data, value.size, json_null());
    return bytes_of(scope_format(suspects->scope, "sha256:%s", id_hex(&digest).text));
}

/* Inside a text */

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static bool is_among(char c, const char *marks)
{
    return c && strchr(marks, c);
}

static struct bytes take_name(struct bytes *rest)
{
    size_t size = 0;
    while (size < rest->size && is_name_character(rest->data[size]))
        size++;
    return bytes_take(rest, size);
}

static struct bytes take_until(struct bytes *rest, const char *ends)
{
    size_t size = 0;
    while (size < rest->size && !is_among(rest->data[size], ends))
        size++;
    return bytes_take(rest, size);
}

#define BLANKS " \t\r\n"

/* A value that has been found after a name, and what is to become of it. */
struct candidate {
    struct bytes value;
    enum suspicion suspicion;
};

/* A webhook's secret is its path. Some other URLs have a token in place of a user. */
static struct candidate candidate_in_url(struct bytes rest)
{
    const struct bytes authority = url_authority(rest);
    const char *at = memchr(authority.data, '@', authority.size);
    if (at)
        return (struct candidate){{rest.data, (size_t)(at - rest.data)}, SUSPICION_IF_RANDOM};

    bytes_take(&rest, authority.size);
    const bool is_hook =
        is_like(authority, "@(?(*.)?(web)hook?(s).*|api.telegram.org|hc-ping.com)") ||
        is_like((struct bytes){rest.data, rest.size < 32 ? rest.size : 32}, "*/?(web)hook?(s)/*");
    if (!is_hook || !bytes_skip(&rest, "/"))
        return (struct candidate){0};
    return (struct candidate){take_until(&rest, BLANKS "\"'<>"), SUSPICION_IF_RANDOM};
}

/* Reads `=value`, `: value`, `": "value"` or ` value`, which `rest` may begin with. */
static struct candidate candidate_after(const struct suspects *suspects, struct bytes name,
                                        struct bytes rest)
{
    if (bytes_skip(&rest, "://"))
        return candidate_in_url(rest);
    if (rest.size == 0 || !is_among(rest.data[0], "=: \t\"'"))
        return (struct candidate){0};
    enum suspicion suspicion = suspicion_of(suspects, name);
    if (suspicion == SUSPICION_NONE)
        return (struct candidate){0};

    const bool is_quoted_name = bytes_skip(&rest, "\"") || bytes_skip(&rest, "'");
    const bool is_assigned = bytes_skip(&rest, "=") || (is_quoted_name && bytes_skip(&rest, ":"));
    bytes_skip(&rest, ":");
    while (bytes_skip(&rest, " ") || bytes_skip(&rest, "\t"))
        ;
    if (!is_assigned && bytes_skip(&rest, "-"))
        return (struct candidate){0};
    /* Anything else may be prose, as in "the password is wrong". */
    if (!is_assigned && name.data[0] != '-')
        suspicion = at_most(suspicion, SUSPICION_IF_RANDOM);
    const char *ends = bytes_skip(&rest, "\"")  ? "\"\n"
                       : bytes_skip(&rest, "'") ? "'\n"
                                                : BLANKS "\"';&,)";
    return (struct candidate){take_until(&rest, ends), suspicion};
}

struct bytes suspects_digest_text(const struct suspects *suspects, struct bytes text)
{
    if (text.size < SHORTEST_TEXT || !suspects->rules->has_suspects)
        return text;
    struct buffer out = {.scope = suspects->scope};
    const char *copied = text.data;
    for (struct bytes rest = text; rest.size;) {
        const struct bytes name = take_name(&rest);
        if (name.size == 0) {
            bytes_take(&rest, 1);
            continue;
        }
        struct bytes value = name;
        bool is_secret = guess_is_token(name);
        if (bytes_are(name, "-----BEGIN")) {
            struct bytes line = rest;
            const struct bytes title = take_until(&line, "-\n");
            is_secret = is_like(title, "*PRIVATE KEY*");
            value = is_secret ? (struct bytes){name.data, name.size + rest.size} : name;
        } else if (!is_secret) {
            const struct candidate candidate = candidate_after(suspects, name, rest);
            if (!candidate.value.data)
                continue;
            value = candidate.value;
            is_secret = guess_is_secret(candidate.suspicion, value);
            /* A single word may itself be a name, as in "Authorization: Bearer ...". Any other
             * value is passed over, since reading it again for each name in it would take quadratic
             * time. */
            struct bytes word = value;
            if (!is_secret && take_name(&word).size == value.size)
                continue;
        }
        if (is_secret) {
            buffer_append(&out, copied, (size_t)(value.data - copied));
            buffer_add_bytes(&out, suspects_digest(suspects, value));
            copied = value.data + value.size;
        }
        bytes_take(&rest, (size_t)(value.data + value.size - rest.data));
    }
    if (copied == text.data)
        return text;
    buffer_append(&out, copied, (size_t)(text.data + text.size - copied));
    return (struct bytes){buffer_text(&out), out.size};
}

/* In a tree. A container's `note` is set if all that it holds is under suspicion. */

void suspects_enter(struct match *container)
{
    const char *key = container->place->key;
    if (container->parent->note ||
        suspicion_of_rule(match_rule(container), bytes_of(key ? key : "")))
        container->note = container;
}

static bool is_all_name(struct bytes text)
{
    bytes_skip(&text, "$");
    return take_name(&text).size > 0 && text.size == 0;
}

/* As in ["--api-key", VALUE], or ["API_KEY", VALUE]. */
static enum suspicion suspicion_of_word(const struct suspects *suspects, const struct match *field)
{
    const struct bytes name =
        tree_bytes(json_array_get(field->parent->value, field->place->index - 1));
    struct bytes text = tree_bytes(field->value);
    if (!name.data || !is_all_name(name) || bytes_skip(&text, "--"))
        return SUSPICION_NONE;
    const enum suspicion suspicion = suspicion_of(suspects, name);
    return name.data[0] == '-' && text.data[0] != '-' ? suspicion
                                                      : at_most(suspicion, SUSPICION_IF_RANDOM);
}

/* As in {"name": "API_KEY", "value": VALUE}. */
static enum suspicion suspicion_of_pair(const struct suspects *suspects, const struct match *field)
{
    enum suspicion suspicion = SUSPICION_NONE;
    if (json_object_size(field->parent->value) > LARGEST_PAIR ||
        !strcasestr(field->place->key, "val"))
        return suspicion;
    const char *key;
    json_t *value;
    json_object_foreach (field->parent->value, key, value)
        if (json_is_string(value) && is_all_name(tree_bytes(value)) &&
            is_like(bytes_of(field->place->key), "@(*value|val)") &&
            is_like(bytes_of(key), "@(*name|*key|var|variable|env|header)"))
            suspicion = at_least(suspicion, suspicion_of(suspects, tree_bytes(value)));
    return suspicion;
}

static enum suspicion suspicion_of_field(const struct suspects *suspects, const struct match *field)
{
    const char *key = field->place->key;
    const enum suspicion inherited = field->parent->note ? SUSPICION_IF_RANDOM : SUSPICION_NONE;
    if (!key)
        return at_least(inherited, suspicion_of_word(suspects, field));
    const enum suspicion own = key[0] == '$' ? suspicion_of(suspects, bytes_of(key))
                                             : suspicion_of_rule(match_rule(field), bytes_of(key));
    return at_least(at_least(inherited, own), suspicion_of_pair(suspects, field));
}

struct bytes suspects_digest_field(const struct suspects *suspects, const struct match *field,
                                   struct bytes text)
{
    if (!suspects->rules->has_suspects ||
        !guess_is_secret(suspicion_of_field(suspects, field), text))
        return suspects_digest_text(suspects, text);
    return suspects_digest(suspects, text);
}
