/* jansson does the parsing. A pass before it checks the limits on depth and memory, and rewrites
 * the tokens that jansson would refuse: NaN, Infinity and very long integers. Errors are mapped
 * back to positions in the original text. */
#include "config/formats/json.h"

#include "config/formats/position.h"
#include "config/place.h"
#include "config/tree.h"

struct pass {
    struct bytes text;
    struct buffer respelt; /* the text up to `copied`, with the insertions; often empty */
    size_t copied;
    struct buffer insertions; /* the offset in `respelt` of each inserted byte, as a size_t */
};

static bool is_word_byte(char c)
{
    const char lower = (char)(c | 0x20);
    return (c >= '0' && c <= '9') || (lower >= 'a' && lower <= 'z') || c == '-' || c == '+' ||
           c == '.';
}

/* The offset just past the first quote from `at` on that follows an even number of backslashes. */
static size_t string_end(struct bytes text, size_t at)
{
    for (const char *quote; (quote = memchr(text.data + at, '"', text.size - at));) {
        const char *plain = quote;
        while (plain[-1] == '\\')
            plain--;
        at = (size_t)(quote + 1 - text.data);
        if ((quote - plain) % 2 == 0)
            return at;
    }
    return text.size;
}

/* The offset just past the token that starts at `at`: a string, a word or else one byte. */
static inline size_t token_end(struct bytes text, size_t at)
{
    size_t end = at + 1;
    if (text.data[at] == '"')
        return string_end(text, end);
    if (is_word_byte(text.data[at]))
        while (end < text.size && is_word_byte(text.data[end]))
            end++;
    return end;
}

/* Points `err` at the field that was being read where `text` ends. `text` is the valid part of a
 * document, up to a fault. */
static void blame_field(struct bytes text, struct error *err)
{
    SCOPE(scope);
    struct place places[TREE_MAX_DEPTH + 1] = {0};
    struct bytes keys[TREE_MAX_DEPTH + 1] = {0};
    bool in_object[TREE_MAX_DEPTH + 1] = {0};
    size_t depth = 0;

    for (size_t at = 0, end; at < text.size; at = end) {
        const char c = text.data[at];
        end = token_end(text, at);
        if ((c == '{' || c == '[') && depth < TREE_MAX_DEPTH) {
            in_object[++depth] = c == '{';
            keys[depth].size = places[depth].index = 0;
        } else if ((c == '}' || c == ']') && depth > 0) {
            depth--;
        } else if (c == ',') {
            places[depth].index++;
            keys[depth].size = 0;
        } else if (c == '"' && keys[depth].size == 0) {
            keys[depth] = (struct bytes){text.data + at, end - at};
        }
    }

    const struct place *place = NULL;
    for (size_t level = 1; level <= depth; level++) {
        if (in_object[level]) {
            json_t *key = json_loadb(keys[level].data, keys[level].size, JSON_DECODE_ANY, NULL);
            places[level].key = json_string_value(scope_json(&scope, key));
            if (!key)
                break;
        }
        places[level].parent = place;
        place = &places[level];
    }
    place_blame(err, place);
}

/* Adds the line and column of the last character of `text`. */
static bool blame_position(struct bytes text, struct error *err)
{
    size_t last = text.size - (text.size > 0);
    while (last > 0 && (text.data[last] & 0xC0) == 0x80)
        last--;
    return position_blame(err, text, last);
}

static void insert(struct pass *pass, size_t at, const char *addition)
{
    buffer_append(&pass->respelt, pass->text.data + pass->copied, at - pass->copied);
    pass->copied = at;
    for (; *addition; addition++) {
        buffer_append(&pass->insertions, &pass->respelt.size, sizeof pass->respelt.size);
        buffer_add_char(&pass->respelt, *addition);
    }
}

static bool is_long_integer(struct bytes word)
{
    bytes_skip(&word, "-");
    if (word.size < 16 || word.data[0] == '0')
        return false;
    for (size_t i = 0; i < word.size; i++)
        if (word.data[i] < '0' || word.data[i] > '9')
            return false;
    return true;
}

/* Rewrites a word that jansson would refuse or round. Returns the memory that it will cost beyond a
 * plain value. */
static size_t respell_word(struct pass *pass, size_t at, size_t end)
{
    const struct bytes word = {pass->text.data + at, end - at};
    const bool is_long = is_long_integer(word);

    if (is_long && tree_integer_is_exact(word)) {
        if (word.size > 18)
            /* Read it as a double, since it may overflow jansson's integers. */
            insert(pass, end, ".0");
        return 0;
    }
    if (is_long || bytes_are(word, "NaN") || bytes_are(word, "Infinity") ||
        bytes_are(word, "-Infinity")) {
        insert(pass, at, "\"");
        insert(pass, end, "\"");
        return TREE_COST_STRING + 2 * sizeof at;
    }
    return 0;
}

static bool prepare(struct pass *pass, struct error *err)
{
    const struct bytes text = pass->text;
    size_t cost = 0;
    int depth = 0;
    bool in_object[TREE_MAX_DEPTH + 1] = {0};
    bool key_is_due = false;

    for (size_t at = 0, end; at < text.size; at = end) {
        const char c = text.data[at];
        end = token_end(text, at);
        if (c == '{' || c == '[') {
            if (++depth > TREE_MAX_DEPTH) {
                error_set(err, ERROR_INPUT, "nested more than %d levels deep", TREE_MAX_DEPTH);
                return blame_position((struct bytes){text.data, end}, err);
            }
            key_is_due = in_object[depth] = c == '{';
            cost += TREE_COST_VALUE + (c == '{' ? TREE_COST_OBJECT : TREE_COST_ARRAY);
        } else if (c == '}' || c == ']') {
            depth -= depth > 0;
        } else if (c == ',' || c == ':') {
            key_is_due = c == ',' && in_object[depth];
        } else if (c == '"') {
            cost += TREE_COST_VALUE + TREE_COST_STRING; /* A key costs as much. */
        } else if (is_word_byte(c) && !key_is_due) {
            cost += TREE_COST_VALUE + respell_word(pass, at, end);
        }
    }
    if (cost > TREE_MAX_MEMORY)
        return error_set(err, ERROR_TOO_LARGE,
                         "too many values: they would take more than %zu MiB of memory",
                         TREE_MAX_MEMORY / MIB);
    return true;
}

/* Takes jansson's message without the token that it quotes, which might be a secret. Unclear
 * messages are replaced with our own. */
static void describe(const json_error_t *failure, struct bytes seen, struct error *err)
{
    const enum json_error_code code = json_error_code(failure);
    const char *quote = strstr(failure->text, " near ");
    struct bytes cause = {failure->text,
                          quote ? (size_t)(quote - failure->text) : strlen(failure->text)};

    if (code == json_error_duplicate_key)
        cause = bytes_of("duplicate key");
    else if (code == json_error_null_byte_in_key)
        cause = bytes_of("a key may not hold a NUL character");
    else if (code == json_error_numeric_overflow)
        cause = bytes_of("the number overflows a double");
    else if (code == json_error_invalid_utf8)
        cause = bytes_of("invalid UTF-8; save the file as UTF-8");
    else if (code == json_error_premature_end_of_input)
        cause = bytes_of("the JSON ends too early");
    else if (quote && (quote[7] == '/' || quote[7] == '#'))
        cause = bytes_of(JSON_COMMENT_FAULT);
    else if (quote && quote[7] == '\'')
        cause = bytes_of("JSON's strings take double quotes");
    else if (seen.size && (seen.data[seen.size - 1] == '}' || seen.data[seen.size - 1] == ']') &&
             (strstr(failure->text, "string or '}'") || strstr(failure->text, "unexpected token")))
        cause = bytes_of("a value is missing, or the comma before this is one too many");
    error_set(err, ERROR_INPUT, "%.*s", BYTES_ARGS(cause));
}

static bool refuse(const struct pass *pass, const json_error_t *failure, struct error *err)
{
    struct bytes seen = {pass->text.data, (size_t)failure->position};
    const size_t *insertions = (const size_t *)pass->insertions.data;
    for (size_t i = 0; i < pass->insertions.size / sizeof *insertions; i++)
        seen.size -= insertions[i] < (size_t)failure->position;

    describe(failure, seen, err);
    blame_field(seen, err);
    return blame_position(seen, err);
}

bool json_read(struct scope *scope, struct bytes text, json_t **value, struct error *err)
{
    bytes_skip(&text, "\uFEFF");
    /* Refuse NULs here, because jansson silently skips one that follows a number. */
    const char *nul = memchr(text.data, '\0', text.size);
    if (nul) {
        error_set(err, ERROR_INPUT, "a NUL byte; if this is UTF-16, save it as UTF-8");
        return blame_position((struct bytes){text.data, (size_t)(nul + 1 - text.data)}, err);
    }

    SCOPE(scratch);
    struct pass pass = {text, .respelt.scope = &scratch, .insertions.scope = &scratch};
    if (!prepare(&pass, err))
        return false;
    if (pass.copied) {
        insert(&pass, text.size, "");
        text = buffer_bytes(&pass.respelt);
    }

    json_error_t failure;
    const size_t flags = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
    *value = scope_json(scope, json_loadb(text.data, text.size, flags, &failure));
    return *value || refuse(&pass, &failure, err);
}
