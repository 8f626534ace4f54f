#include "cli/project/paths.h"

#include "watch/event.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

const char *path_join(struct scope *scope, const char *directory, const char *name)
{
    return scope_format(scope, "%s/%s", directory[1] ? directory : "", name);
}

const char *path_parent(struct scope *scope, const char *path)
{
    const size_t size = (size_t)(strrchr(path, '/') - path);
    return path[1] ? scope_text(scope, (struct bytes){path, size ? size : 1}) : NULL;
}

static const char *resolve(struct scope *scope, const char *path)
{
    const char *real = scope_adopt(scope, realpath(path, NULL), free);
    if (real || !path[1])
        return real ? real : path;
    return path_join(scope, resolve(scope, path_parent(scope, path)), basename(path));
}

const char *path_absolute(struct scope *scope, const char *base, const char *path)
{
    const char *whole = path[0] == '/' ? "/" : base;
    char *rest = scope_text(scope, bytes_of(path));
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0) {
            const char *parent = path_parent(scope, resolve(scope, whole));
            whole = parent ? parent : "/";
        } else if (*part && strcmp(part, ".") != 0) {
            whole = path_join(scope, whole, part);
        }
    }
    return whole;
}

const char *path_resolve(struct scope *scope, const char *base, const char *path)
{
    return resolve(scope, path_absolute(scope, base, path));
}

bool path_is_within(const char *path, const char *directory)
{
    const size_t size = directory[1] ? strlen(directory) : 0;
    return strncmp(path, directory, size) == 0 && (!path[size] || path[size] == '/');
}

const char *path_find_above(const json_t *directories, const char *path)
{
    SCOPE(scope);
    char *up = scope_text(&scope, bytes_of(path));
    for (char *end = up + strlen(up); end && end > up; end = strrchr(up, '/')) {
        *end = '\0';
        void *found = json_object_iter_at((json_t *)directories, up);
        if (found)
            return json_object_iter_key(found);
    }
    return NULL;
}

bool path_is_directory(const char *path)
{
    return version_is_directory(path_version(path));
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_environment(const char *directory)
{
    SCOPE(scope);
    return access(path_join(&scope, directory, "pyvenv.cfg"), F_OK) == 0 ||
           access(path_join(&scope, directory, "conda-meta"), F_OK) == 0;
}

bool path_is_client(const char *directory)
{
    SCOPE(scope);
    return strcmp(basename(directory), "expid") == 0 &&
           path_is_file(path_join(&scope, directory, "inputs/watcher.py"));
}

json_t *path_list(struct scope *scope, const char *variable, const char *base)
{
    json_t *directories = scope_json(scope, json_object());
    const char *value = getenv(variable);
    char *rest = scope_text(scope, bytes_of(value ? value : ""));
    for (const char *entry; (entry = strsep(&rest, ":"));)
        path_set_add(directories, path_absolute(scope, base, entry));
    return directories;
}

static bool has_libraries(const char *prefix)
{
    SCOPE(scope);
    glob_t found;
    const char *pattern = path_join(&scope, prefix, "lib{,64}/{*.so,*.so.*,*.a,python[23]*}");
    const bool has_any = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return has_any;
}

bool path_is_installation(const char *directory)
{
    SCOPE(scope);
    if (!name_matches(basename(directory), "@(bin|sbin|lib|lib64|libexec|include|share|etc)"))
        return false;
    const char *prefix = path_parent(&scope, directory), *home = getenv("HOME");
    const char *programs = path_join(&scope, prefix, "bin");
    /* A checkout, a home or a data disk may have such directories too, and its files are edited. */
    return !path_version(path_join(&scope, prefix, ".git")) &&
           !(home && path_is_within(home, prefix)) && path_is_directory(programs) &&
           (path_is_directory(path_join(&scope, prefix, "lib")) ||
            path_is_directory(path_join(&scope, prefix, "lib64"))) &&
           (json_object_get(path_list(&scope, "PATH", "/"), programs) || has_libraries(prefix));
}

uint64_t path_version(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? file_version(&status) : VERSION_ABSENT;
}
