#include "cli/project/script.h"

#include "base/file.h"
#include "cli/project/paths.h"
#include "cli/project/variables.h"
#include "config/tree.h"

#include <limits.h>
#include <regex.h>
#include <stdlib.h>

#define VARIABLE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

const char *script_load(struct scope *scope, const char *path)
{
    struct bytes text;
    struct error ignored;
    return file_read(scope, path, 16 * MIB, &text, &ignored) ? text.data : "";
}

static void add_variable(const struct project *project, struct bytes text, json_t *names)
{
    SCOPE(scope);
    const char *name = scope_text(&scope, text);
    const bool is_argument = *name >= '0' && *name <= '9';
    if (*name && !is_argument && !variables_is_exempt(project, name))
        path_set_add(names, name);
}

void script_add_variables(const struct project *project, const char *text, json_t *names)
{
    for (const char *at = text; (at = strchr(at, '$'));) {
        at += 1 + strspn(at + 1, "{#!");
        add_variable(project, (struct bytes){at, strspn(at, VARIABLE_CHARACTERS)}, names);
    }
    /* A script may hold a program in another language, as after `python -c`. */
    variables_add_mentioned(project, bytes_of(text), names);
    /* Arithmetic reads variables without a dollar sign, as in $((BATCH * 2)). */
    for (const char *at = text; (at = strstr(at, "(("));) {
        const char *end = strstr(at, "))");
        for (at += 2; end && at < end; at++) {
            const size_t size = strspn(at, VARIABLE_CHARACTERS);
            add_variable(project, (struct bytes){at, size}, names);
            at += size;
        }
        if (!end)
            break;
    }
}

void script_add_imports(const char *text, bool only_in_blocks, json_t *modules)
{
    for (const char *at = text; at; at = strpbrk(at, "\n:")) {
        at += *at == '\n' || *at == ':';
        const size_t indent = strspn(at, " \t");
        struct bytes line = {at + indent, strnlen(at + indent, strlen("import "))};
        if ((only_in_blocks && !indent) ||
            !(bytes_skip(&line, "import ") || bytes_skip(&line, "from ")))
            continue;
        const char *name = line.data + strspn(line.data, " .");
        if (strncmp(name, "import ", strlen("import ")) == 0)
            name += strlen("import ");
        if (strspn(name, VARIABLE_CHARACTERS))
            json_object_setn(modules, name, strspn(name, VARIABLE_CHARACTERS), json_true());
    }
}

bool script_tries_imports(const char *text)
{
    return strstr(text, "find_spec(") ||
           ((strstr(text, "import_module(") || strstr(text, "__import__(")) &&
            (strstr(text, "ImportError") || strstr(text, "ModuleNotFoundError")));
}

bool script_reads_stdin(const char *text)
{
    return strstr(text, "sys.stdin.read") || strstr(text, "sys.stdin)") ||
           strstr(text, "in sys.stdin") || strstr(text, "/dev/stdin");
}

bool script_matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    const bool is_match = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_match;
}

static void add_pieces(const char *text, const char *separators, json_t *texts)
{
    while (*(text += strspn(text, separators))) {
        const size_t size = strcspn(text, separators);
        if (size < PATH_MAX)
            json_object_setn_nocheck(texts, text, size, json_true());
        text += size;
    }
}

void script_add_pieces(const char *text, json_t *texts)
{
    /* A path may itself hold blanks or an equals sign, so each way of cutting gives pieces. */
    const char *equals = strchr(text, '=');
    add_pieces(text, "", texts);
    add_pieces(equals ? equals + 1 : "", "", texts);
    add_pieces(text, "'\"", texts);
    add_pieces(text, " \t\r\n;&|<>()'\"\\", texts);
    add_pieces(text, " \t\r\n;&|<>()'\"\\=,:@[]", texts);
}

static void add_string(json_t *string, json_t *texts)
{
    if (json_string_length(string) < PATH_MAX)
        script_add_pieces(json_string_value(string), texts);
}

void script_add_strings(json_t *value, json_t *texts)
{
    tree_visit_strings(value, add_string, texts);
}
