#include "identity/secrets/output.h"

#include "base/buffer.h"
#include "identity/secrets/command.h"
#include "identity/secrets/secrets.h"

enum {
    MOST_LINES = 20,
    LONGEST_LINE = 500,
    MOST_BYTES = 2000,  /* which leaves the service room to mask more */
    SHORTEST_SECRET = 6 /* a shorter value, such as "1" or "true", would be found everywhere */
};

/* The size of the escape sequence at the start of `text`, such as one that sets a colour. */
static size_t escape_size(struct bytes text)
{
    size_t size = 2;
    if (text.size < size || text.data[1] != '[')
        return 1;
    while (size < text.size && text.data[size] >= ' ' && text.data[size] < '@')
        size++;
    return size < text.size ? size + 1 : size;
}

/* The size of the UTF-8 character at the start of `text`, or 0 if there is none. */
static size_t character_size(struct bytes text)
{
    for (size_t size = 1; size <= 4 && size <= text.size; size++) {
        json_t *probe = json_stringn(text.data, size);
        json_decref(probe);
        if (probe)
            return size;
    }
    return 0;
}

/* A progress bar redraws its line after a carriage return, so only its last state is kept. */
static char *as_shown(struct scope *scope, struct bytes text)
{
    struct buffer out = {.scope = scope};
    size_t line = 0;
    bool has_returned = false;
    while (text.size > 0) {
        const unsigned char c = (unsigned char)text.data[0];
        const size_t size = c == '\033' ? escape_size(text) : character_size(text);
        const struct bytes taken = bytes_take(&text, size ? size : 1);
        if (c == '\r') {
            has_returned = true;
        } else if (c == '\n') {
            buffer_add(&out, out.size > line ? "\n" : "");
            line = out.size;
        } else if (c == '\t' || (c >= ' ' && c != '\177')) {
            out.size = has_returned ? line : out.size;
            has_returned = false;
            buffer_add_bytes(&out, size ? taken : bytes_of("?"));
        }
    }
    return buffer_text(&out);
}

static const char *mask_word(struct scope *scope, const struct profile *profile,
                             const char *previous, const char *word)
{
    return scope_text(scope, command_mask_word(scope, profile, previous, word, DOUBT_MASKED));
}

/* Finds the part of `word` that the rules mask, and masks that wherever `text` has it. */
static char *mask_echoes(struct scope *scope, const struct profile *profile, char *text,
                         const char *previous, const char *word)
{
    SCOPE(scratch);
    const char *masked = mask_word(&scratch, profile, previous, word);
    for (; *word && *word == *masked; word++)
        masked++;
    struct bytes secret = bytes_of(word);
    for (size_t left = strlen(masked);
         left > 0 && secret.size > 0 && masked[left - 1] == word[secret.size - 1]; left--)
        secret.size--;
    const char *wanted = scope_text(&scratch, secret);
    if (secret.size < SHORTEST_SECRET || !strstr(text, wanted))
        return text;

    struct buffer out = {.scope = scope};
    for (char *found; (found = strstr(text, wanted)); text = found + secret.size)
        buffer_format(&out, "%.*s***", (int)(found - text), text);
    buffer_add(&out, text);
    return buffer_text(&out);
}

/* Programs print `'api_key': 'x'` or `API_KEY = "x"`, where the end of the value cannot be told. So
 * all that follows a secret's name on the line goes. */
static void cut_after_secret_name(const struct profile *profile, char *line)
{
    for (char *at = line; *at;) {
        SCOPE(scope);
        const size_t size = strspn(at, COMMAND_NAME_CHARACTERS);
        const char *pair = scope_format(&scope, "%.*s=x", (int)size, at);
        at += size ? size : 1;
        char *sign = at + strspn(at, "'\"] ");
        if (size && (*sign == ':' || *sign == '=') && strlen(sign) > strlen("=***") &&
            strcmp(mask_word(&scope, profile, "", pair), pair) != 0) {
            memcpy(sign + 1 + (sign[1] == ' '), "***", sizeof "***");
            return;
        }
    }
}

static const char *mask_line(struct scope *scope, const struct profile *profile, const char *line)
{
    char *masked = (char *)mask_word(scope, profile, "", line);
    cut_after_secret_name(profile, masked);
    size_t size = strlen(masked);
    if (size <= LONGEST_LINE)
        return masked;
    for (size = LONGEST_LINE; (masked[size] & 0xc0) == 0x80;)
        size--;
    return scope_format(scope, "%.*s...", (int)size, masked);
}

const char *output_last_lines(struct scope *scope, const struct profile *profile,
                              struct bytes output, const char *const *words,
                              const char *const *variables)
{
    char *text = as_shown(scope, output);
    for (size_t i = 0; *text && words[i]; i++)
        text = mask_echoes(scope, profile, text, i ? words[i - 1] : "", words[i]);
    for (; *text && *variables; variables++)
        text = mask_echoes(scope, profile, text, "", *variables);
    text = scope_text(scope, secrets_mask_text(scope, profile, bytes_of(text)));

    const char *lines = "";
    for (int count = 0; *text && count < MOST_LINES;) {
        char *end = strrchr(text, '\n');
        const char *line = mask_line(scope, profile, end ? end + 1 : text);
        *(end ? end : text) = '\0';
        if (strlen(line) + strlen(lines) >= MOST_BYTES)
            break;
        if (line[strspn(line, " \t")])
            lines = count++ ? scope_format(scope, "%s\n%s", line, lines) : line;
    }
    return lines;
}
