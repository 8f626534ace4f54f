#include "cli/launch/named_files.h"

#include "cli/launch/words.h"
#include "config/formats/document.h"

#include <strings.h>
#include <sys/stat.h>
#include <wordexp.h>

enum {
    DEEPEST_SCRIPT = 4,
    MOST_DIRECTORIES = 64
};

struct search {
    struct scope *scope;
    json_t *found;
    json_t *excluded;    /* the run's own config, and what a script overwrites */
    json_t *directories; /* that a relative path may be in: "", and each that `cd` may lead to */
};

static bool is_file(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode);
}

/* JSON is as often data or results, so it needs a sign in its name or in its option's. */
static bool is_config_name(const char *previous, const char *word, bool needs_no_sign)
{
    static const char *const signs[] = {"conf", "cfg", "deepspeed", "args", "params"};
    if (document_format_of_path(word) != DOCUMENT_JSON)
        return true;
    const char *extension = strrchr(word, '.');
    if (!extension || strcasecmp(extension, ".json") != 0)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (strstr(word, signs[i]) || (previous[0] == '-' && strstr(previous, signs[i])))
            return true;
    return needs_no_sign;
}

/* Adds each file that the path may mean. Returns whether there was one. */
static bool add_files(const struct search *search, const char *path, json_t *list)
{
    const size_t before = json_array_size(list);
    const size_t count = path[0] == '/' ? 1 : json_array_size(search->directories);
    for (size_t i = 0; i < count; i++) {
        const char *directory = json_string_value(json_array_get(search->directories, i));
        const char *whole = scope_format(search->scope, "%s%s", directory, path);
        if (is_file(whole, &(struct stat){0}))
            json_array_append_new(list, json_string(whole));
    }
    return json_array_size(list) > before;
}

/* A subshell may or may not come back, so the earlier directories stay. */
static void add_directory(const struct search *search, const char *path)
{
    const size_t count = path[0] == '/' ? 1 : json_array_size(search->directories);
    for (size_t i = 0; i < count && json_array_size(search->directories) < MOST_DIRECTORIES; i++) {
        const char *directory = json_string_value(json_array_get(search->directories, i));
        json_array_append_new(search->directories, json_sprintf("%s%s/", directory, path));
    }
}

static void search_script(const struct search *search, const char *script, int depth);

/* The path is the word, as in grid/lr=0.1.yaml, or else what follows its `=`. */
static void search_word(const struct search *search, const char *previous, const char *word,
                        int depth)
{
    const char *equals = strchr(word, '=');
    const bool stands_alone = depth == 0 && previous[0] != '-';
    if (is_config_name(previous, word, stands_alone) && add_files(search, word, search->found))
        return;
    if (words_is_script(word) && depth < DEEPEST_SCRIPT)
        search_script(search, word, depth + 1);
    const bool is_option =
        equals &&
        !words_is_script(scope_text(search->scope, (struct bytes){word, (size_t)(equals - word)}));
    if (is_option && is_config_name(previous, word, false))
        add_files(search, equals + 1, search->found);
}

static void release_words(void *words)
{
    wordfree(words);
}

/* What the shell would make of a word now: without running anything, or setting a variable. */
static wordexp_t expand(struct scope *scope, const char *word)
{
    wordexp_t *words = SCOPE_NEW(scope, wordexp_t);
    if (strstr(word, "${") || wordexp(word, words, WRDE_NOCMD | WRDE_UNDEF) != 0)
        return (wordexp_t){0};
    return *(wordexp_t *)scope_adopt(scope, words, release_words);
}

static void search_script(const struct search *search, const char *script, int depth)
{
    static const char separators[] = " \t\r\n;&|<>()";
    const char *previous = "";
    for (size_t gap; script[gap = strspn(script, separators)];) {
        const char *arrow = memchr(script, '>', gap);
        const bool is_overwritten = (arrow && arrow[1] != '>') || strcmp(previous, "tee") == 0;
        const struct bytes word = {script + gap, words_shell_size(script + gap, separators)};
        const char *typed = scope_text(search->scope, word);

        const wordexp_t words = expand(search->scope, typed);
        for (size_t i = 0; i < words.we_wordc; i++) {
            if (is_overwritten)
                add_files(search, words.we_wordv[i], search->excluded);
            else if (strcmp(previous, "cd") == 0)
                add_directory(search, words.we_wordv[i]);
            else if (!arrow)
                search_word(search, previous, words.we_wordv[i], depth);
        }
        previous = words.we_wordc ? words.we_wordv[0] : typed;
        script = word.data + word.size;
    }
}

static bool is_among(const json_t *paths, const char *path)
{
    struct stat sought;
    struct stat other;
    for (size_t i = 0; i < json_array_size(paths) && is_file(path, &sought); i++)
        if (is_file(json_string_value(json_array_get(paths, i)), &other) &&
            other.st_dev == sought.st_dev && other.st_ino == sought.st_ino)
            return true;
    return false;
}

/* A backslash at the end of a line joins it to the next. */
static const char *join_lines(struct scope *scope, const char *word)
{
    char *joined = scope_text(scope, bytes_of(word));
    for (char *at = joined; (at = strstr(at, "\\\n"));)
        memmove(at, at + 2, strlen(at + 2) + 1);
    return joined;
}

json_t *named_files(struct scope *scope, const char *const *words, const char *config)
{
    SCOPE(scratch);
    const struct search search = {&scratch, scope_json(scope, json_array()),
                                  scope_json(&scratch, json_array()),
                                  scope_json(&scratch, json_pack("[s]", ""))};
    if (config)
        add_files(&search, config, search.excluded);
    for (size_t i = 1; words[i]; i++)
        search_word(&search, words[i - 1], join_lines(&scratch, words[i]), 0);

    for (size_t i = json_array_size(search.found); i--;)
        if (is_among(search.excluded, json_string_value(json_array_get(search.found, i))))
            json_array_remove(search.found, i);
    return search.found;
}
