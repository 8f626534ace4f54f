#include "cli/project/source.h"

#include "base/asset.h"
#include "base/buffer.h"
#include "base/digest.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/project/helper.h"
#include "cli/project/paths.h"
#include "config/members.h"
#include "content/content.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEEDS_PYTHON "this takes Python 3.11 or later, which EXPID_PYTHON may name"

static bool first_line_matches(const char *path, const char *pattern)
{
    char line[257] = "";
    FILE *file = path_is_file(path) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    const bool has_line = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    return has_line && name_matches(line, pattern);
}

bool source_is_python(const char *path)
{
    return name_matches(basename(path), "?*.*") ? name_matches(basename(path), "*.py?(w)")
                                                : first_line_matches(path, "#!*python*");
}

bool source_is_shell(const char *path)
{
    return name_matches(basename(path), "*.@(sh|bash|zsh|sbatch|slurm)") ||
           first_line_matches(path, "#!*[/ ]?(ba|da|k|z)sh[ \n]*");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_tree(void *directory)
{
    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Writes the package that we carry as `parent` + `package`, where `directory` differs from it. */
static bool write_package(const char *parent, const char *package, const char *directory,
                          struct error *err)
{
    SCOPE(scope);
    const char *prefix = scope_format(&scope, "%s%s/", parent, package);
    for (const struct asset *file = NULL; (file = asset_next(prefix, file));) {
        const char *path = scope_format(&scope, "%s/%s", directory, file->path + strlen(parent));
        struct bytes there;
        const bool is_there = file_read(&scope, path, file->content.size + 1, &there, err) &&
                              bytes_equal(there, file->content);
        if (!is_there && !file_replace(path, file->content, err))
            return false;
    }
    return true;
}

/* Every reader may import the package `source`, so the two are written below one parent. */
static bool write_reader(const char *package, const char *directory, struct error *err)
{
    SCOPE(scope);
    const char *parent = path_join(&scope, directory, "expid_readers");
    return write_package(SOURCE_PACKAGES, package, parent, err) &&
           (strcmp(package, "source") == 0 ||
            write_package(SOURCE_PACKAGES, "source", parent, err));
}

/* A directory that is removed with the scope. */
static bool make_temporary(struct scope *scope, const char **directory, struct error *err)
{
    const char *temporary = variable_text("TMPDIR");
    char *made = scope_format(scope, "%s/expid.XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(made))
        return error_errno(err, ERROR_SYSTEM, "cannot make the directory %s", made);
    *directory = scope_adopt(scope, made, remove_tree);
    return true;
}

static void add_package(struct buffer *all, const char *package)
{
    const char *prefix = scope_format(all->scope, SOURCE_PACKAGES "%s/", package);
    for (const struct asset *file = NULL; (file = asset_next(prefix, file));)
        buffer_add_bytes(all, file->content);
}

/*
 * A copy in the cache keeps its bytecode, without which compiling it is a third of a small launch.
 * Each version has a directory of its own. NULL if we cannot write there, or others can.
 */
static const char *keep_package(struct scope *scope, const char *package)
{
    const char *cache = content_cache_directory(scope);
    struct buffer all = {.scope = scope};
    add_package(&all, package);
    add_package(&all, "source");
    const struct id version = id_of(buffer_bytes(&all));
    const char *directory =
        cache ? scope_format(scope, "%s/readers/%s", cache, id_hex(&version).text) : NULL;
    struct error ignored;
    struct stat status;
    const bool is_ours = directory && file_make_directory(directory, 0700, &ignored) &&
                         lstat(directory, &status) == 0 && status.st_uid == geteuid() &&
                         !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_ours && write_reader(package, directory, &ignored) ? directory : NULL;
}

/* The job's own Python knows the job's syntax, but it may be too old for the reader. */
static bool run_reader(struct scope *scope, const struct project *project, const char *package,
                       struct bytes question, struct bytes *answer, struct error *err)
{
    /* A reader is short-lived, and would spend a quarter of its time on collecting garbage. */
    const char *program =
        scope_format(scope,
                     "import gc, os, sys; gc.set_threshold(100_000); sys.path[0] = sys.argv[1]; "
                     "sys.dont_write_bytecode = False; import expid_readers.%s.__main__; "
                     "sys.stdout.flush(); os._exit(0)",
                     package);
    const char *const pythons[] = {variable_text("EXPID_PYTHON"), project->python, "python3"};
    const char *directory = keep_package(scope, package);
    if (!directory &&
        !(make_temporary(scope, &directory, err) && write_reader(package, directory, err)))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(pythons); i++) {
        const char *const words[] = {pythons[i], "-B", "-c", program, directory, NULL};
        if (pythons[i] && helper_run(scope, words, question, answer, err))
            return true;
    }
    return error_wrap(
        err, "reading source or weights takes Python 3.11 or later, which EXPID_PYTHON may name");
}

bool source_ask(struct scope *scope, const struct project *project, json_t *question,
                json_t **reply, struct error *err)
{
    json_object_set_new(question, "output_dir", json_string(project->output_dir));
    json_object_set_new(question, "cache", json_string(content_cache_directory(scope)));
    return source_ask_package(scope, project, "source", question, reply, err);
}

bool source_ask_package(struct scope *scope, const struct project *project, const char *package,
                        const json_t *question, json_t **reply, struct error *err)
{
    SCOPE(scratch);
    const char *text = scope_dump(&scratch, question, JSON_COMPACT);
    struct bytes answer;
    if (!text)
        return error_set(err, ERROR_INPUT, "a path is not UTF-8");
    if (!run_reader(&scratch, project, package, bytes_of(text), &answer, err))
        return false;

    *reply = scope_json(scope, json_loadb(answer.data, answer.size, 0, NULL));
    if (!*reply)
        return error_set(err, ERROR_INPUT, "a file's name is not UTF-8, or Python printed noise");
    return !member_text(*reply, "error") ||
           error_set(err, ERROR_INPUT, "%s", member_text(*reply, "error"));
}

bool source_hand_over(const char *module, const json_t *question, struct error *err)
{
    /* Nothing is left to remove the copy once we are gone, so Python does, after its imports. */
    static const char program[] = "import importlib, shutil, sys\n"
                                  "sys.path[0] = sys.argv[1]\n"
                                  "try:\n"
                                  "    if sys.version_info < (3, 11):\n"
                                  "        sys.exit('expid: " NEEDS_PYTHON "')\n"
                                  "    main = importlib.import_module(sys.argv[2]).main\n"
                                  "finally:\n"
                                  "    shutil.rmtree(sys.argv[1])\n"
                                  "sys.exit(main())";
    SCOPE(scope);
    const char *python = variable_text("EXPID_PYTHON"), *directory = NULL;
    const char *text = scope_dump(&scope, question, JSON_COMPACT);
    if (!text)
        return error_set(err, ERROR_INPUT, "a path is not UTF-8");
    if (!make_temporary(&scope, &directory, err) ||
        !write_package(SOURCE_CLIENT, "expid", directory, err))
        return false;

    /* The question may hold a token, which other users could read on a command line. */
    const char *const words[] = {
        python ? python : "python3", "-B", "-c", program, directory, module, NULL};
    const int input = memfd_create("expid-question", 0);
    if (pwrite(input, text, strlen(text), 0) == (ssize_t)strlen(text) &&
        dup2(input, STDIN_FILENO) == STDIN_FILENO)
        execvp(words[0], (char *const *)words);
    return error_errno(err, ERROR_INPUT, NEEDS_PYTHON "; cannot run %s", words[0]);
}
