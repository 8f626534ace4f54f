#include "store/engine/statement.h"

#include <assert.h>
#include <ctype.h>

#define CODE "code."

void statement_bind(struct statement *statement, const char *prefix, const char *name,
                    unsigned type, struct bytes value)
{
    const int index = statement->count++;
    assert(index < STATEMENT_MAX_PARAMS);
    statement->prefixes[index] = prefix;
    statement->names[index] = name;
    statement->types[index] = type;
    statement->values[index] = value.data;
    statement->sizes[index] = (int)value.size;
}

void statement_bind_row(struct statement *statement, const struct table *table)
{
    assert(table->count <= 1);
    struct bytes rest = buffer_bytes(&table->values);
    for (size_t i = 0; i < table->width; i++)
        statement_bind(statement, "", table->columns[i].name, table->columns[i].type,
                       param_take(&rest));
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Always three digits, which PostgreSQL allows and which are quicker to write than by printf. */
static void add_placeholder(struct buffer *out, int index)
{
    const int number = index + 1;
    const char text[] = {'$', (char)('0' + number / 100), (char)('0' + number / 10 % 10),
                         (char)('0' + number % 10)};
    buffer_append(out, text, sizeof text);
}

static void add_arguments(struct buffer *out, const struct statement *statement)
{
    for (int i = 0; i < statement->count; i++) {
        buffer_add(out, i ? ", " : "");
        buffer_add(out, statement->prefixes[i]);
        buffer_add(out, statement->names[i]);
        buffer_add(out, " => ");
        add_placeholder(out, i);
    }
}

/* -1 if there is none. */
static int find_param(const struct statement *statement, struct bytes name)
{
    for (int i = 0; i < statement->count; i++) {
        struct bytes rest = name;
        if (bytes_skip(&rest, statement->prefixes[i]) &&
            bytes_equal(rest, bytes_of(statement->names[i])))
            return i;
    }
    return -1;
}

/* Writes the next word, parameter or other character, and returns what follows it. */
static const char *add_word(struct buffer *out, const struct statement *statement,
                            const char *code_schema, const char *word)
{
    if (word[0] == '$' && word[1] == '*') {
        add_arguments(out, statement);
        return word + 2;
    }
    if (strncmp(word, CODE, strlen(CODE)) == 0 && is_in_word(word[strlen(CODE)])) {
        buffer_add(out, code_schema);
        return word + strlen(CODE) - 1;
    }

    const char *end = word + 1;
    while ((*word == '$' || is_in_word(*word)) && is_in_word(*end))
        end++;
    const size_t size = (size_t)(end - word);
    const int index = *word == '$' ? find_param(statement, (struct bytes){word + 1, size - 1}) : -1;
    if (index >= 0)
        add_placeholder(out, index);
    else
        buffer_append(out, word, size);
    return end;
}

const char *statement_text(struct scope *scope, const struct statement *statement,
                           const char *code_schema)
{
    struct buffer out = {.scope = scope};
    for (const char *rest = statement->sql; *rest;)
        rest = add_word(&out, statement, code_schema, rest);
    return buffer_text(&out);
}
