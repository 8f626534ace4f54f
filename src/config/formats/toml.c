#include "config/formats/toml.h"

#include "config/formats/position.h"
#include "config/formats/toml_parser.h"
#include "config/tree.h"

#include <stdio.h>

/* toml++ takes some hundred bytes for each value, and has no limit of its own. */
#define TOML_MAX_TEXT MIB

/* The offset after the string or comment that begins at `at`. */
static size_t skip_text(struct bytes text, size_t at)
{
    const char mark = text.data[at];
    const char triple[] = {mark, mark, mark, '\0'};
    struct bytes rest = {text.data + at, text.size - at};
    const bool is_long = mark != '#' && bytes_skip(&rest, triple);
    if (!is_long)
        rest = (struct bytes){rest.data + 1, rest.size - 1};
    while (rest.size) {
        if (is_long && bytes_skip(&rest, triple)) {
            while (bytes_skip(&rest, triple + 2)) /* The string may end in quotes of its own. */
                continue;
            break;
        }
        if (!is_long && (*rest.data == '\n' || (mark != '#' && bytes_skip(&rest, triple + 2))))
            break;
        const size_t size = mark == '"' && *rest.data == '\\' && rest.size > 1 ? 2 : 1;
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    return text.size - rest.size;
}

/*
 * toml++ does not limit the parts of a dotted key, and would overflow the stack. This bounds the
 * depth roughly, by counting each bracket and each dot of the key or value that is being read.
 */
static bool check_nesting(struct bytes text, struct error *err)
{
    size_t bases[TREE_MAX_DEPTH + 2] = {0}, brackets = 0, depth = 0;
    for (size_t at = 0; at < text.size;) {
        const char c = text.data[at];
        if (c == '[' || c == '{')
            bases[++brackets] = ++depth;
        else if (c == '.')
            depth++;
        else if ((c == ']' || c == '}') && brackets)
            depth = bases[--brackets];
        else if (c == ',' || c == '\n')
            depth = bases[brackets];
        if (depth > TREE_MAX_DEPTH) {
            error_set(err, ERROR_INPUT, "nested deeper than %d levels", TREE_MAX_DEPTH);
            return position_blame(err, text, at);
        }
        at = c == '"' || c == '\'' || c == '#' ? skip_text(text, at) : at + 1;
    }
    return true;
}

static json_t *integer_of(json_int_t value)
{
    char literal[24];
    snprintf(literal, sizeof literal, "%lld", value);
    return tree_integer(bytes_of(literal));
}

bool toml_read(struct scope *scope, struct bytes text, json_t **value, struct error *err)
{
    if (text.size > TOML_MAX_TEXT)
        return error_set(err, ERROR_TOO_LARGE,
                         "TOML may be at most 1 MiB; give a larger config as JSON");
    if (!check_nesting(text, err))
        return false;

    json_error_t fault;
    *value =
        toml_parse(text.data, text.size, &(struct toml_scalars){integer_of, tree_double}, &fault);
    if (!*value) {
        /* The rest of the library's message quotes the text, which may be a secret. */
        int size = (int)strcspn(fault.text, "'");
        const char *seen = strstr(fault.text, ", saw");
        size = seen ? (int)(seen - fault.text) : size;
        while (size > 0 && fault.text[size - 1] == ' ')
            size--;
        return error_set(err, ERROR_INPUT, "line %d, column %d: %.*s", fault.line, fault.column,
                         size, fault.text);
    }
    /* An empty file is what a failed export leaves, so it is null, as in YAML. */
    if (json_object_size(scope_json(scope, *value)) == 0)
        *value = json_null();
    return tree_depth(*value) <= TREE_MAX_DEPTH ||
           error_set(err, ERROR_INPUT, "nested deeper than %d levels", TREE_MAX_DEPTH);
}
