/* IDs depend on these guesses, so they are as frozen as the other ID rules.
 * docs/reference/secrets.md gives them in full. */
#include "identity/secrets/guess.h"

#include "identity/secrets/redaction.h"

#include <ctype.h>

enum {
    MIXED_RUN = 12, /* so many letters and digits in a row, with both among them, are no word */
    ANY_RUN = 24,   /* and neither are so many of any sort */
    SHORTEST = 16,  /* of a text that is judged by how often it changes between sorts */
    SHORTEST_TOKEN = 20,
};

static bool holds(struct bytes text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

static size_t span(struct bytes text, const char *accepted)
{
    size_t size = 0;
    while (size < text.size && text.data[size] && strchr(accepted, text.data[size]))
        size++;
    return size;
}

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

bool guess_looks_random(struct bytes text)
{
    size_t run = 0, digits = 0, changes = 0;
    for (size_t i = 0; i < text.size; i++) {
        const unsigned char c = (unsigned char)text.data[i];
        const unsigned char before = run ? (unsigned char)text.data[i - 1] : c;
        run = isalnum(c) ? run + 1 : 0;
        digits = run ? digits + (isdigit(c) != 0) : 0;
        if (run >= ANY_RUN || (run >= MIXED_RUN && digits > 0 && digits < run))
            return true;
        changes += run && (!isdigit(c) != !isdigit(before) || (isupper(c) && islower(before)));
    }
    return text.size >= SHORTEST && 4 * changes >= text.size;
}

/* Whether it stands for a value that is elsewhere, or that has been hidden already. A digest would
 * also keep a reference from the rules that have to see it. */
static bool is_stand_in(struct bytes text)
{
    struct bytes rest = text;
    if (bytes_skip(&rest, "$") && span(rest, UPPER LOWER DIGITS "_") == rest.size)
        return true;
    const char last = text.data[text.size - 1];
    return holds(text, "***") || holds(text, "sha256:") || holds(text, "${") ||
           holds(text, REDACTION_MARK) || (text.data[0] == '<' && last == '>') ||
           (text.data[0] == '[' && last == ']') ||
           (text.data[0] == '{' && last == '}' && span(text, LOWER "_{}") == text.size);
}

/* Base64 may begin with a slash too, but hardly with a whole directory in lower case. */
static bool is_path(struct bytes text)
{
    if (bytes_skip(&text, "./") || bytes_skip(&text, "../") || bytes_skip(&text, "~/"))
        return true;
    if (!bytes_skip(&text, "/"))
        return false;
    const size_t size = span(text, LOWER DIGITS "_-");
    return size >= 3 && (size == text.size || text.data[size] == '/');
}

static bool is_setting(struct bytes text)
{
    static const char *const words[] = {"true", "false", "none", "null", "True", "False", "None"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (bytes_are(text, words[i]))
            return true;
    return text.size < 6 && span(text, DIGITS ".") == text.size;
}

bool guess_is_secret(enum suspicion suspicion, struct bytes value)
{
    if (suspicion == SUSPICION_NONE || value.size == 0)
        return false;
    const bool is_plain = span(value, LOWER "_-") == value.size;
    const bool is_likely = suspicion == SUSPICION_ALWAYS ||
                           (suspicion == SUSPICION_UNLESS_PLAIN && !is_plain) ||
                           guess_looks_random(value);
    return is_likely && !is_setting(value) && !is_stand_in(value) && !is_path(value);
}

bool guess_is_token(struct bytes word)
{
    static const char *const prefixes[] = {
        "sk-",  "sk_live_",    "sk_test_", "rk_live_", "ghp_",    "gho_",      "ghs_",
        "ghu_", "github_pat_", "glpat-",   "xoxb-",    "xoxp-",   "xapp-",     "AKIA",
        "ASIA", "AIza",        "eyJ",      "ya29.",    "pypi-Ag", "wandb_v1_",
    };
    for (size_t i = 0; word.size >= SHORTEST_TOKEN && i < ARRAY_LEN(prefixes); i++)
        if (word.data[0] == prefixes[i][0] && bytes_skip(&word, prefixes[i]))
            return guess_looks_random(word) && !holds(word, REDACTION_MARK);
    return false;
}
