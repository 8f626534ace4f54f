#include "cli/project/variables.h"

#include "base/buffer.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "content/bundle.h"

#include <ctype.h>
#include <elf.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_TEXT = 1 << 20,
    LARGEST_PROGRAM = 64 << 20,
};

/* The set of the names of all the variables that are set. */
static json_t *all_names(struct scope *scope)
{
    json_t *names = scope_json(scope, json_object());
    for (char **setting = environ; *setting; setting++)
        if (strchr(*setting, '='))
            json_object_setn_nocheck(names, *setting, strcspn(*setting, "="), json_true());
    return names;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *digest_of_set(struct scope *scope, json_t *names)
{
    struct buffer text = {.scope = scope};
    const char **settings = scope_alloc(scope, (json_object_size(names) + 1) * sizeof *settings);
    const char *name;
    const json_t *unused;
    size_t count = 0;
    json_object_foreach (names, name, unused)
        settings[count++] = scope_format(scope, "%s=%s", name, getenv(name));
    qsort(settings, count, sizeof *settings, by_text);
    for (size_t i = 0; i < count; i++)
        buffer_append(&text, settings[i], strlen(settings[i]) + 1);
    return inputs_text_digest(scope, buffer_bytes(&text));
}

const char *variables_digest_one(struct scope *scope, const struct project *project,
                                 const char *name)
{
    if (!strchr(name, '*')) {
        const char *value = getenv(name);
        return value ? inputs_text_digest(scope, bytes_of(value)) : INPUT_ABSENT;
    }
    json_t *names = all_names(scope), *unused;
    const char *pattern = name;
    void *spare;
    json_object_foreach_safe (names, spare, name, unused)
        if (project_lists(project, "variables", name) ||
            project_lists(project, "session_variables", name) ||
            (pattern[1] &&
             !(name_matches(name, pattern) && variables_may_be_setting(project, name))))
            json_object_del(names, name);
    return digest_of_set(scope, names);
}

const char *variables_digest_matching(struct scope *scope, const char *pattern)
{
    json_t *names = all_names(scope), *unused;
    const char *name;
    void *spare;
    json_object_foreach_safe (names, spare, name, unused)
        if (!name_matches(name, pattern))
            json_object_del(names, name);
    return digest_of_set(scope, names);
}

/* Whether users give this name of the system's to settings of their own. */
static bool has_namesake(const char *name)
{
    return name_matches(name, "@(TMP|TEMP|SCRATCH|RANK)");
}

const char *variables_digest_settings(struct scope *scope, const struct project *project,
                                      const char *path)
{
    SCOPE(scratch);
    struct bytes text = bytes_of("");
    struct error ignored;
    if (path_is_file(path) && !file_read(&scratch, path, LARGEST_TEXT, &text, &ignored))
        return NULL;
    struct buffer kept = {.scope = &scratch};
    char *rest = scope_text(&scratch, text);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct bytes setting = bytes_of(line + strspn(line, " \t\r"));
        bytes_skip(&setting, "export ");
        const char *name =
            scope_text(&scratch, (struct bytes){setting.data, strcspn(setting.data, "= ")});
        /* No scheduler or launcher writes this file, so these are the user's own choice. */
        const bool is_chosen =
            has_namesake(name) || name_matches(setting.data, "*_VISIBLE_DEVICES=*,*");
        /* An activation script spells its own place, which moves with the checkout. */
        if (setting.size && *name != '#' && !name_matches(name, "@(VIRTUAL_ENV*|PS1)") &&
            (is_chosen || !(project_lists(project, "variables", name) ||
                            project_lists(project, "session_variables", name))))
            buffer_format(&kept, "%s\n", setting.data);
    }
    return kept.size ? inputs_text_digest(scope, buffer_bytes(&kept)) : INPUT_ABSENT;
}

/* Adds the entries of a search path that count, by names that move with the checkout. */
static void add_search_path(struct buffer *text, const struct project *project, const char *name,
                            bool only_in_project)
{
    SCOPE(scope);
    json_t *seen = scope_json(&scope, json_object());
    const char *value = getenv(name);
    char *rest = scope_text(&scope, bytes_of(value ? value : ""));
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        const char *directory = path_resolve(&scope, project->cwd, entry);
        const bool is_own =
            path_is_within(directory, project->root)
                ? !path_is_environment(path_absolute(&scope, directory, ".."))
                : (!only_in_project || *entry != '/') && !project_is_software(project, directory);
        if (!*entry || !is_own || json_object_get(seen, directory))
            continue;
        path_set_add(seen, directory);
        buffer_format(text, " %s=%s", name, project_name_of(&scope, project, directory));
    }
}

/* The same for those of compilers and other tools, such as CPATH, which otherwise never count. */
static void add_tool_paths(struct buffer *text, const struct project *project)
{
    SCOPE(scope);
    json_t *names = all_names(&scope), *entries = scope_json(&scope, json_object()), *unused;
    const char *name;
    json_object_foreach (names, name, unused) {
        struct buffer own = {.scope = &scope};
        if (name_matches(name, "*@(PATH|LIB|PRELOAD)") &&
            !name_matches(name, "@(PYTHON|LD_LIBRARY_)PATH") &&
            project_lists(project, "tool_variables", name) &&
            !project_lists(project, "library_settings", name))
            add_search_path(&own, project, name, true);
        if (own.size)
            json_object_set_new(entries, name,
                                json_string(inputs_text_digest(&scope, buffer_bytes(&own))));
    }
    if (json_object_size(entries))
        buffer_add(text, scope_dump(&scope, entries, JSON_SORT_KEYS));
}

const char *variables_digest_library_settings(struct scope *scope, const struct project *project)
{
    json_t *names = all_names(scope), *unused;
    const char *name;
    void *spare;
    json_object_foreach_safe (names, spare, name, unused)
        if (!project_lists(project, "library_settings", name))
            json_object_del(names, name);
    return digest_of_set(scope, names);
}

/* Adds the encodings in which Python reads files and streams, unless they are UTF-8. */
static void add_encodings(struct buffer *text)
{
    const char *mode = variable_text("PYTHONUTF8"), *streams = variable_text("PYTHONIOENCODING");
    const locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    const char *files = locale ? nl_langinfo_l(CODESET, locale) : "ANSI_X3.4-1968";
    /* Python takes the C locale for UTF-8, unless it is told not to. */
    const bool is_overridden = mode ? *mode == '1' : name_matches(files, "ANSI_X3.4*");
    if (!is_overridden && strcmp(files, "UTF-8") != 0)
        buffer_format(text, " encoding=%s", files);
    if (streams && !name_matches(streams, "@(utf|UTF)?([-_])8"))
        buffer_format(text, " streams=%s", streams);
    if (locale)
        freelocale(locale);
}

const char *variables_digest_for_libraries(struct scope *scope, const struct project *project)
{
    struct buffer text = {.scope = scope};
    buffer_add(&text, variables_digest_library_settings(scope, project));
    add_encodings(&text);
    /* A search path decides which copy of a module or a program runs. */
    add_search_path(&text, project, "PYTHONPATH", false);
    add_search_path(&text, project, "PATH", true);
    add_search_path(&text, project, "LD_LIBRARY_PATH", true);
    add_tool_paths(&text, project);
    return inputs_text_digest(scope, buffer_bytes(&text));
}

/* Mentions. */

/* TEMP=0.7 is a temperature, SCRATCH=1 a switch, and a RANK that no launcher has set an adapter's.
 */
static bool is_namesake(const char *name)
{
    const char *value = getenv(name);
    if (!value || !has_namesake(name))
        return false;
    return strcmp(name, "RANK") == 0 ? !getenv("WORLD_SIZE") && !getenv("LOCAL_RANK")
                                     : !strchr(value, '/');
}

bool variables_is_exempt(const struct project *project, const char *name)
{
    /* Scripts pass the search paths on to find their programs, which are installed software. */
    return name_matches(name, "@(PATH|LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH|HOME|PWD)") ||
           (project_lists(project, "variables", name) && !is_namesake(name));
}

bool variables_may_be_setting(const struct project *project, const char *name)
{
    return !variables_is_exempt(project, name) &&
           !project_lists(project, "session_variables", name) &&
           !project_lists(project, "library_settings", name) &&
           !project_lists(project, "tool_variables", name);
}

json_t *variables_list_settings(struct scope *scope, const struct project *project)
{
    json_t *names = all_names(scope), *unused;
    const char *name;
    void *spare;
    /* A task keeps its results when it moves in its array, unless the code asks for its place. */
    json_object_foreach_safe (names, spare, name, unused)
        if (!variables_may_be_setting(project, name) ||
            name_matches(name, "@(@(SLURM|SBATCH|SALLOC|PBS|PRTE_MCA)_*|ENVIRONMENT)"))
            json_object_del(names, name);
    return names;
}

const char *variables_digest_names(struct scope *scope, const struct project *project)
{
    const char *text = scope_dump(scope, variables_list_settings(scope, project), JSON_SORT_KEYS);
    return text ? inputs_text_digest(scope, bytes_of(text)) : NULL;
}

static bool is_program(struct bytes text)
{
    return text.size >= SELFMAG && memcmp(text.data, ELFMAG, SELFMAG) == 0;
}

static bool is_in_word(struct bytes text, const char *at)
{
    return at >= text.data && at < text.data + text.size &&
           (isalnum((unsigned char)*at) || *at == '_');
}

enum {
    WORD_HASHES = 8192
};

/* A text is searched for hundreds of names, and the hashes of its words rule out most of them. */
struct words {
    struct bytes text;
    bool has_hash[WORD_HASHES];
};

/* Hashes the word at `*at`, which may be empty, and moves past it. */
static size_t take_word(struct bytes text, const char **at)
{
    size_t hash = 0;
    while (is_in_word(text, *at))
        hash = 31 * hash + (unsigned char)*(*at)++;
    return hash % WORD_HASHES;
}

static const struct words *words_of(struct scope *scope, struct bytes text)
{
    struct words *words = SCOPE_NEW(scope, struct words);
    *words = (struct words){text, .has_hash[0] = true};
    for (const char *at = text.data; !is_program(text) && at < text.data + text.size; at++)
        words->has_hash[take_word(text, &at)] = true;
    return words;
}

/* A compiler may run strings together, so in a program a name need not stand alone. */
static bool mentions(const struct words *words, const char *name)
{
    const struct bytes text = words->text;
    const char *start = name;
    if (!is_program(text) && !words->has_hash[take_word(bytes_of(name), &start)])
        return false;
    const size_t size = strlen(name);
    const char *end = text.data + text.size;
    for (const char *at = text.data; size && (at = memmem(at, (size_t)(end - at), name, size));
         at++)
        if (is_program(text) ||
            ((at == text.data || !is_in_word(text, at - 1)) && !is_in_word(text, at + size)))
            return true;
    return false;
}

/* A script may spell only part of a name, as in `env | grep ^HP_` or $($(TASK)_lr). */
static bool mentions_part(const struct words *words, const char *name)
{
    SCOPE(scope);
    for (const char *cut = name; *cut && !is_program(words->text) && (cut = strchr(cut + 1, '_'));)
        if (mentions(words, scope_text(&scope, (struct bytes){name, (size_t)(cut - name) + 1})) ||
            (cut[1] && mentions(words, cut)))
            return true;
    return false;
}

/* Bash exports the function f as the variable BASH_FUNC_f%%. */
static bool calls_function(const struct words *words, const char *name)
{
    SCOPE(scope);
    struct bytes rest = bytes_of(name);
    return bytes_skip(&rest, "BASH_FUNC_") && !is_program(words->text) &&
           mentions(words, scope_text(&scope, (struct bytes){rest.data, strcspn(rest.data, "%(")}));
}

/* As in ${!name}, which is not ${!array[@]}, or in eval "\$$name". */
static bool expands_indirectly(const struct words *words)
{
    const struct bytes text = words->text;
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), "${!", 3));) {
        for (at += 3; is_in_word(text, at);)
            at++;
        if (at < end && *at != '[')
            return true;
    }
    static const char *const signs[] = {"printenv $", "printenv \"$", "declare -n",
                                        "local -n",   "compgen -e",   "compgen -v"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (memmem(text.data, text.size, signs[i], strlen(signs[i])))
            return true;
    return mentions(words, "eval") && memmem(text.data, text.size, "\\$$", 3);
}

/* Whether it does more with another language's table of variables than to look up names that it
 * spells, as `for (name in ENVIRON)` does. */
static bool walks_environment(const struct words *words)
{
    static const char *const tables[] = {"ENVIRON", "process.env",   "$ENV",
                                         "%ENV",    "System.getenv", "Sys.getenv"};
    const struct bytes text = words->text;
    const char *end = text.data + text.size;
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const char *at = text.data;
             (at = memmem(at, (size_t)(end - at), tables[i], strlen(tables[i])));) {
            SCOPE(scope);
            const bool is_word_start = at == text.data || !is_in_word(text, at - 1);
            at += strlen(tables[i]);
            const char *next =
                scope_text(&scope, (struct bytes){at, end - at < 4 ? (size_t)(end - at) : 4});
            /* To a shell, $ENV is a variable like any other. */
            const bool is_table = *tables[i] != '$' || name_matches(next, "[[{]*");
            if (is_word_start && is_table && !is_in_word(text, at) &&
                !name_matches(next, "@(.[A-Za-z_]|{[A-Z]|[[({]?(\\\\)[\"'])*"))
                return true;
        }
    return false;
}

/*
 * Whether it keeps what it takes from a list of all the variables, as `$(env | awk ...)` and jq's
 * `(env | with_entries(...))` do. A plain grep has to spell a part of each name that it picks.
 */
static bool sifts_environment(const struct words *words)
{
    SCOPE(scope);
    if (!mentions(words, "env") && !mentions(words, "printenv") && !mentions(words, "ENV"))
        return false;
    static const char listed[] = "[(`'\"] *(env|printenv|\\$ENV)(\\[[$.]| *\\|[^|])";
    char *rest = scope_text(&scope, words->text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if ((strcasestr(line, "env |") || strcasestr(line, "env|") || strcasestr(line, "env[")) &&
            script_matches(line, listed) &&
            !script_matches(line, "env *\\| *(sort|tee|e?grep( -E)? ['\"]?\\^?\\(?[A-Z])"))
            return true;
    return false;
}

/* These libraries make a variable's name out of a field's, so any variable may be read. */
static bool derives_names(const struct words *words)
{
    static const char *const signs[] = {"BaseSettings", "env_prefix", "default_env",
                                        "auto_envvar_prefix", "Dynaconf"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (mentions(words, signs[i]))
            return true;
    return false;
}

void variables_add_mentioned(const struct project *project, struct bytes text, json_t *names)
{
    SCOPE(scope);
    json_t *all = all_names(&scope);
    const struct words *words = words_of(&scope, text);
    const bool reads_any =
        derives_names(words) ||
        (!is_program(text) && (expands_indirectly(words) || walks_environment(words)));
    const json_t *sifted = !is_program(text) && sifts_environment(words)
                               ? variables_list_settings(&scope, project)
                               : NULL;
    const char *name;
    const json_t *unused;
    json_object_foreach (all, name, unused) {
        const bool is_named = mentions(words, name) || calls_function(words, name);
        if (!(is_named || reads_any || json_object_get(sifted, name) ||
              mentions_part(words, name)) ||
            variables_is_exempt(project, name))
            continue;
        /* Slurm's counts, such as SLURM_NTASKS, may shape a training that asks for them. */
        if (!project_lists(project, "session_variables", name) ||
            (is_named && name_matches(name, "SLURM_*")))
            path_set_add(names, name);
    }
}

/* The file's content if it is a program or a small text, the code in it if it is a bundle such as a
 * jar, and otherwise nothing. */
static struct bytes load_reader(struct scope *scope, const char *path)
{
    struct bytes text;
    struct error ignored;
    struct stat status;
    if (name_matches(basename(path), "*.@(md|rst|csv|tsv|jsonl|log|np[yz]|pt|png|jp?(e)g)") ||
        stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return bytes_of("");
    /* A large zip file holds data, and may take long to walk through. */
    if (name_matches(path, "*.@(jar|pyz|pex|egg|whl)") ||
        (name_matches(path, "*.zip") && status.st_size <= LARGEST_PROGRAM))
        return bundle_read(scope, path, "*.@(py|sh|class|properties)", LARGEST_PROGRAM);
    const bool may_be_program = status.st_mode & S_IXUSR || name_matches(path, "*.@(so|ipynb)");
    if (status.st_size > (may_be_program ? LARGEST_PROGRAM : LARGEST_TEXT) ||
        !file_read(scope, path, LARGEST_PROGRAM, &text, &ignored))
        return bytes_of("");
    /* Most .txt files are data, but one may hold arguments that a shell expands. */
    if (name_matches(path, "*.txt") && !memchr(text.data, '$', text.size))
        return bytes_of("");
    return is_program(text) || name_matches(path, "*.class") || !memchr(text.data, '\0', text.size)
               ? text
               : bytes_of("");
}

bool variables_may_be_read_by(const char *path)
{
    SCOPE(scope);
    return load_reader(&scope, path).size > 0;
}

const char *variables_digest_mentioned(struct scope *scope, const struct project *project,
                                       const char *path)
{
    SCOPE(scratch);
    json_t *names = scope_json(scope, json_object());
    variables_add_mentioned(project, load_reader(&scratch, path), names);
    return digest_of_set(scope, names);
}

/* Adds the names that follow a word such as ENVIRON or oc.env, whether or not they are set. */
static void add_looked_up(const struct project *project, const char *text, json_t *names)
{
    for (const char *at = text; (at = strcasestr(at, "env"));) {
        SCOPE(scope);
        while (isalpha((unsigned char)*at))
            at++;
        const char *start = at + strspn(at, ":.([{'\"");
        const size_t size = strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        const char *name = scope_text(&scope, (struct bytes){start, size});
        if (start > at && size > 1 && !islower((unsigned char)start[size]) &&
            variables_may_be_setting(project, name))
            path_set_add(names, name);
    }
}

void variables_add_inputs(const struct project *project, const char *path, json_t *inputs)
{
    SCOPE(scope);
    const struct bytes text = load_reader(&scope, path);
    json_t *names = scope_json(&scope, json_object()), *unused;
    const char *name;
    if (!text.size)
        return;
    json_array_append_new(inputs,
                          json_sprintf("variables:%s", project_name_of(&scope, project, path)));
    variables_add_mentioned(project, text, names);
    add_looked_up(project, text.data, names);
    json_object_foreach (names, name, unused)
        json_array_append_new(inputs, json_sprintf("env:%s", name));
}

/* Start-up files. They differ from user to user, so they cannot count whole. */

static const char *const startup_files[] = {".bash_profile", ".profile", ".bashrc"};

bool variables_is_startup_file(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(startup_files); i++)
        if (strcmp(name, startup_files[i]) == 0)
            return true;
    return false;
}

const char *variables_digest_startup(struct scope *scope, const char *name)
{
    SCOPE(scratch);
    struct buffer kept = {.scope = &scratch};
    const char *home = getenv("HOME");
    for (size_t i = 0; home && i < ARRAY_LEN(startup_files); i++) {
        const char *path = scope_format(&scratch, "%s/%s", home, startup_files[i]);
        char *rest = scope_text(&scratch, load_reader(&scratch, path));
        for (const char *line; (line = strsep(&rest, "\n"));) {
            SCOPE(of_line);
            if (strchr(line, '=') && mentions(words_of(&of_line, bytes_of(line)), name))
                buffer_format(&kept, "%s\n", line);
        }
    }
    return kept.size ? inputs_text_digest(scope, buffer_bytes(&kept)) : INPUT_ABSENT;
}
