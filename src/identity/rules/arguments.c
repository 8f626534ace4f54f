#include "identity/rules/arguments.h"

#include "config/canonical.h"
#include "config/tree.h"

#include <ctype.h>

struct reader {
    bool (*each)(void *context, const char *key, json_t *value);
    void *context;
    struct bytes flag; /* the last word, if it may yet get a value */
    bool has_stopped;
};

/* A flag without a value has a NULL `value.data`, and is passed on as true. */
static void emit(struct reader *reader, struct bytes key, struct bytes value)
{
    SCOPE(scope);
    while (bytes_skip(&key, "-") || bytes_skip(&key, "+"))
        continue;
    json_t *text = value.data ? json_stringn_nocheck(value.data, value.size) : json_true();
    if (!reader->each(reader->context, scope_text(&scope, key), scope_json(&scope, text)))
        reader->has_stopped = true;
}

static void end_flag(struct reader *reader, struct bytes value)
{
    if (reader->flag.size)
        emit(reader, reader->flag, value);
    reader->flag.size = 0;
}

static void read_word(struct reader *reader, struct bytes word)
{
    const bool is_flag =
        word.size > 1 && word.data[0] == '-' && !isdigit((unsigned char)word.data[1]);
    const char *equals = memchr(word.data, '=', word.size);
    if (!is_flag && !equals && reader->flag.size) {
        end_flag(reader, word);
        return;
    }
    end_flag(reader, (struct bytes){0});
    if (equals) {
        const size_t size = (size_t)(equals - word.data);
        emit(reader, (struct bytes){word.data, size},
             (struct bytes){equals + 1, word.size - size - 1});
    } else if (is_flag) {
        reader->flag = word;
    } else {
        emit(reader, bytes_of(""), word);
    }
}

static bool is_separator(char c)
{
    return c == '\0' || isspace((unsigned char)c) || c == '"' || c == '\'' || c == ';';
}

static void read_text(struct reader *reader, struct bytes text)
{
    for (size_t at = 0; at < text.size && !reader->has_stopped; at++) {
        const size_t start = at;
        while (at < text.size && !is_separator(text.data[at]))
            at++;
        /* In `--key="value"` the value is the next word. */
        const bool is_open = at > start + 1 && at < text.size && text.data[at - 1] == '=';
        if (is_open) {
            end_flag(reader, (struct bytes){0});
            reader->flag = (struct bytes){text.data + start, at - start - 1};
        } else if (at > start) {
            read_word(reader, (struct bytes){text.data + start, at - start});
        }
    }
}

void arguments_read(const json_t *command,
                    bool (*each)(void *context, const char *key, json_t *value), void *context)
{
    struct reader reader = {each, .context = context};
    read_text(&reader, tree_bytes(command));
    for (size_t i = 0; i < json_array_size(command); i++) {
        SCOPE(scope);
        const json_t *word = json_array_get(command, i);
        if (json_is_number(word))
            end_flag(&reader, canonical_bytes(&scope, word));
        else
            read_text(&reader, tree_bytes(word));
    }
    end_flag(&reader, (struct bytes){0});
}

json_t *arguments_as_field(struct scope *scope, const char *key, json_t *value)
{
    json_t *config = scope_json(scope, json_object());
    json_object_set_nocheck(config, key, value);
    return config;
}

enum unit arguments_budget_unit(const json_t *value)
{
    struct bytes text = tree_bytes(value);
    if (text.size < 2 || text.data[text.size - 1] != '}' || !bytes_skip(&text, "{"))
        return UNIT_NONE;
    return unit_named((struct bytes){text.data, text.size - 1});
}
