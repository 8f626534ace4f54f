#include "identity/secrets/command.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "config/members.h"
#include "identity/secrets/secrets.h"

#include <fnmatch.h>

enum secrecy {
    SECRECY_NONE,
    SECRECY_MASKED,   /* a credential, which does not count */
    SECRECY_DOUBTFUL, /* perhaps a credential, and perhaps a parameter */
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
        return may_be_switch ? SECRECY_DOUBTFUL : SECRECY_MASKED;
    /* In a config `token` is seldom a secret. As an option it is, unless a vocabulary's. */
    const bool is_token =
        fnmatch("!(@(bos|eos|pad|unk|sep|cls|mask)?)token", key, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    return strcmp(member_text(probe, key), "x") != 0 || is_token ? SECRECY_DOUBTFUL : SECRECY_NONE;
}

static void add_value(struct buffer *out, enum secrecy secrecy, enum doubt doubt,
                      struct bytes value)
{
    const struct id digest = id_of(value);
    if (secrecy == SECRECY_MASKED || doubt == DOUBT_MASKED)
        buffer_add(out, "***");
    else
        buffer_format(out, "sha256:%s", id_hex(&digest).text);
}

/* The size of the first word of a script. A quoted part may hold separators. */
static size_t first_word_size(const char *text, const char *separators)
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

static void mask_script(struct buffer *out, const struct profile *profile, enum doubt doubt,
                        const char *text)
{
    while (*text) {
        const size_t name = strspn(text, COMMAND_NAME_CHARACTERS);
        if (strncmp(text, "Bearer ", strlen("Bearer ")) == 0) {
            buffer_add(out, "Bearer ***");
            text += name + 1 + strcspn(text + name + 1, COMMAND_BLANKS "'\"");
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
                                ? first_word_size(value, COMMAND_BLANKS ";&|")
                                : strcspn(value, COMMAND_BLANKS ";&|,");
        buffer_append(out, text, name + gap);
        add_value(out, secrecy, doubt, (struct bytes){value, size});
        text = value + size;
    }
}

struct bytes command_mask_word(struct scope *scope, const struct profile *profile,
                               const char *previous, const char *word, enum doubt doubt)
{
    struct buffer out = {.scope = scope};
    const struct bytes name = {word, strspn(word, COMMAND_NAME_CHARACTERS)};
    const bool is_value = is_option(previous) &&
                          !previous[strspn(previous, COMMAND_NAME_CHARACTERS)] && !is_option(word);
    const enum secrecy as_value = is_value ? secrecy_of(profile, bytes_of(previous)) : SECRECY_NONE;
    const enum secrecy as_pair =
        is_option(word) && word[name.size] == '=' ? secrecy_of(profile, name) : SECRECY_NONE;

    if (as_value != SECRECY_NONE) {
        add_value(&out, as_value, doubt, bytes_of(word));
    } else if (as_pair != SECRECY_NONE) {
        buffer_append(&out, word, name.size + 1);
        add_value(&out, as_pair, doubt, bytes_of(word + name.size + 1));
    } else {
        mask_script(&out, profile, doubt, word);
    }
    return secrets_mask_text(scope, profile, buffer_bytes(&out));
}
