#include "cli/watcher/bytecode.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    UNCHECKED = 1 /* as a header's flags: Python does not look at the source at all */
};

static bool is_accepted(const char *path, const struct stat *source)
{
    struct {
        uint32_t magic, flags, time, size;
    } header;
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    const bool is_whole = read(file, &header, sizeof header) == sizeof header;
    close(file);
    return is_whole && (le32toh(header.flags) == UNCHECKED ||
                        (!header.flags && le32toh(header.time) == (uint32_t)source->st_mtime &&
                         le32toh(header.size) == (uint32_t)source->st_size));
}

static void remove_stale_of(const char *source)
{
    SCOPE(scope);
    struct stat own, cached;
    const char *cache = path_join(&scope, path_parent(&scope, source), "__pycache__");
    const char *name = basename(source);
    DIR *listing = name_matches(name, "*.py") && stat(source, &own) == 0 ? opendir(cache) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strncmp(entry->d_name, name, strlen(name) - strlen("py")) != 0)
            continue;
        const char *path = path_join(&scope, cache, entry->d_name);
        /* Tools may set the other time back. A removal in error costs only a compilation. */
        if (stat(path, &cached) == 0 && inputs_is_after(&own.st_ctim, &cached.st_mtim) &&
            is_accepted(path, &own))
            unlink(path);
    }
    if (listing)
        closedir(listing);
}

void bytecode_remove_stale(const struct watch_plan *plan)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (plan->code, path, unused)
        remove_stale_of(path);
}

void bytecode_check(struct ledger *ledger, const char *path, const char *source)
{
    struct stat own, cached;
    if (stat(source, &own) != 0 || stat(path, &cached) != 0 ||
        !inputs_is_after(&own.st_mtim, &cached.st_mtim) ||
        inputs_is_after(&own.st_mtim, &ledger->started) || !is_accepted(path, &own))
        return;
    ledger_add_changed(ledger, source);
    unlink(path);
}
