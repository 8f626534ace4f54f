#include "cli/project/spares.h"

#include "base/buffer.h"
#include "cli/command.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"

#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

bool spares_is_own_log(const char *path)
{
    struct stat log, own;
    const char *job = variable_text("SLURM_JOB_ID");
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (stat(path, &log) == 0 && fstat(stream, &own) == 0 && log.st_dev == own.st_dev &&
            log.st_ino == own.st_ino)
            return true;
    SCOPE(scope);
    return job && strstr(basename(path), scope_format(&scope, "slurm-%s.", job));
}

bool spares_are_sought(const char *code)
{
    for (const char *at = code; (at = strchr(at, '*')); at++) {
        SCOPE(scope);
        const char *line = memrchr(code, '\n', (size_t)(at - code));
        line = line ? line + 1 : code;
        const bool is_pattern = strncmp(at, "*.out", 5) == 0 || strncmp(at, "*.err", 5) == 0 ||
                                (at - line >= 5 && strncmp(at - 5, "slurm", 5) == 0) ||
                                (at - line >= 6 && strncmp(at - 6, "slurm-", 6) == 0);
        if (is_pattern &&
            !script_matches(scope_text(&scope, (struct bytes){line, (size_t)(at - line)}),
                            "(--exclude[= ][^ ;|&]*|ignore_patterns\\([^)]*)$"))
            return true;
    }
    return false;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

const char *spares_digest(struct scope *scope, const struct project *project, const char *pattern,
                          const char *name, const struct timespec *since)
{
    const bool is_tree = name_matches(name, "*/\\*\\*");
    const char *top = project_path_of(scope, project, name);
    top = is_tree ? path_parent(scope, top) : top;
    struct buffer found = {.scope = scope};
    bool has_changed = false;
    FTS *walk =
        fts_open((char *[]){(char *)top, NULL}, FTS_LOGICAL | FTS_NOSTAT | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP)
            continue;
        if (!is_tree || strcmp(entry->fts_name, ".git") == 0)
            fts_set(walk, entry, FTS_SKIP);
        if (!name_matches(entry->fts_name, pattern) || spares_is_own_log(entry->fts_path))
            continue;
        SCOPE(scratch);
        struct stat status;
        const char *digest = inputs_digest(&scratch, project, entry->fts_path);
        has_changed |=
            since && stat(entry->fts_path, &status) == 0 && inputs_is_after(&status.st_ctim, since);
        buffer_format(&found, "%s %s\n", entry->fts_path + strlen(top), digest ? digest : "");
    }
    if (walk)
        fts_close(walk);
    return has_changed  ? INPUT_CHANGED
           : found.size ? inputs_text_digest(scope, buffer_bytes(&found))
                        : INPUT_ABSENT;
}
