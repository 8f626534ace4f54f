#include "cli/project/inputs.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "cli/project/editable.h"
#include "cli/project/machine.h"
#include "cli/project/parents.h"
#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "cli/project/spares.h"
#include "cli/project/variables.h"
#include "cli/project/wording.h"
#include "config/members.h"
#include "content/content.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEEPEST_TREE = 64
};

const char *inputs_text_digest(struct scope *scope, struct bytes text)
{
    const struct id digest = id_of(text);
    return scope_format(scope, "sha256:%s", id_hex(&digest).text);
}

bool inputs_is_after(const struct timespec *time, const struct timespec *other)
{
    return time->tv_sec != other->tv_sec ? time->tv_sec > other->tv_sec
                                         : time->tv_nsec > other->tv_nsec;
}

/* After a call that failed. A path that we may not look at is not known to be absent. */
static const char *absent_or_unknown(void)
{
    return errno == ENOENT || errno == ENOTDIR ? INPUT_ABSENT : NULL;
}

/* Names come from other people's records, so anything but a regular file is left unopened. */
static const char *file_digest(struct scope *scope, const char *path)
{
    struct stat status;
    struct content content;
    struct error ignored;
    if (stat(path, &status) != 0)
        return absent_or_unknown();
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? INPUT_DIRECTORY : NULL;
    return content_identify(scope, path, &(struct content_options){0}, &content, &ignored)
               ? content.id
               : NULL;
}

static bool is_left_out(const struct project *project, const char *path)
{
    SCOPE(scope);
    return project_lists(project, "files", basename(path)) ||
           strcmp(path_resolve(&scope, "/", path), project->output_dir) == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static const char *listing_digest(struct scope *scope, const struct project *project,
                                  const char *directory)
{
    SCOPE(scratch);
    struct dirent **entries;
    const int count = scandir(directory, &entries, NULL, by_name);
    if (count < 0)
        return absent_or_unknown();

    struct buffer names = {.scope = &scratch};
    for (int i = 0; i < count; i++) {
        SCOPE(entry);
        const char *name = entries[i]->d_name;
        const bool may_be_directory = entries[i]->d_type != DT_REG;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            !(may_be_directory ? is_left_out(project, path_join(&entry, directory, name))
                               : project_lists(project, "files", name)))
            buffer_append(&names, name, strlen(name) + 1);
        free(entries[i]);
    }
    free(entries);
    return scope_format(scope, "list-%s", inputs_text_digest(&scratch, buffer_bytes(&names)));
}

struct walk {
    const struct project *project;
    const char *directory;
    const struct timespec *since;
    bool has_changed;
};

static bool walk_skips(const char *below, void *context)
{
    SCOPE(scope);
    struct walk *walk = context;
    struct stat status;
    const char *path = path_join(&scope, walk->directory, below);
    if (project_lists(walk->project, "files", basename(path)) ||
        strcmp(path, walk->project->output_dir) == 0)
        return true;
    if (walk->since && stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        walk->has_changed |= inputs_is_after(&status.st_ctim, walk->since);
    return false;
}

const char *inputs_tree_digest(struct scope *scope, const struct project *project,
                               const char *directory, const struct timespec *since)
{
    struct walk walk = {project, path_resolve(scope, "/", directory), since, false};
    const struct content_options options = {
        .skips = walk_skips, .context = &walk, .may_be_empty = true};
    struct content content;
    struct error ignored;
    if (access(scope_format(scope, "%s/", directory), F_OK) != 0)
        return absent_or_unknown();
    if (!content_identify(scope, directory, &options, &content, &ignored))
        return NULL;
    return walk.has_changed ? INPUT_CHANGED : content.id;
}

/* Only the last part counts, since each user links to a copy of their own. */
static const char *target_digest(struct scope *scope, const char *link)
{
    return inputs_text_digest(scope, bytes_of(basename(path_resolve(scope, "/", link))));
}

static bool has_suffix(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* The sum of a file's two times, or its permissions. A tree has the sum of a hash of each. */
static uint64_t status_of(const struct project *project, const char *path, bool is_time, int depth)
{
    struct stat status = {0};
    stat(path, &status);
    DIR *directory = depth && S_ISDIR(status.st_mode) ? opendir(path) : NULL;
    if (!directory)
        return is_time ? nanoseconds(status.st_mtim) + nanoseconds(status.st_ctim)
                       : status.st_mode & ACCESSPERMS;
    uint64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        SCOPE(scratch);
        const char *inner = path_join(&scratch, path, entry->d_name);
        if (name_matches(entry->d_name, "@(.|..)") || is_left_out(project, inner))
            continue;
        const struct id hash =
            id_of(bytes_of(scope_format(&scratch, "%s %ju", entry->d_name,
                                        (uintmax_t)status_of(project, inner, is_time, depth - 1))));
        uint64_t part;
        memcpy(&part, &hash, sizeof part);
        sum += part;
    }
    closedir(directory);
    return sum;
}

static const char *status_digest(struct scope *scope, const struct project *project,
                                 const char *name, bool is_time)
{
    const char *path = project_path_of(scope, project, name);
    const bool is_tree = has_suffix(name, "/**");
    path = is_tree ? path_parent(scope, path) : path;
    if (access(path, F_OK) != 0)
        return absent_or_unknown();
    return scope_format(scope, "%ju",
                        (uintmax_t)status_of(project, path, is_time, is_tree ? DEEPEST_TREE : 0));
}

static const char *size_digest(struct scope *scope, const char *path)
{
    struct stat status = {0};
    if (stat(path, &status) != 0 && !absent_or_unknown())
        return NULL;
    return scope_format(scope, "%jd", (intmax_t)status.st_size);
}

/* What a tree's content ID leaves out, though a job may take a class or a shard from it. */
enum oddity {
    EMPTY_DIRECTORIES,
    LINK_TARGETS
};

/* Adds those at or below `path`, in order. */
static void add_oddities(const struct project *project, enum oddity oddity, const char *path,
                         const char *name, int depth, struct buffer *found)
{
    SCOPE(scope);
    char *target = oddity == LINK_TARGETS && *name ? SCOPE_ARRAY(&scope, char, PATH_MAX) : NULL;
    if (target && readlink(path, target, PATH_MAX - 1) > 0)
        buffer_add_bytes(found, bytes_of(scope_format(&scope, "%s -> %s\n", name, target)));

    struct dirent **entries;
    const int count = scandir(path, &entries, NULL, by_name);
    bool is_empty = count >= 0;
    for (int i = 0; i < count; i++) {
        SCOPE(scratch);
        const char *entry = entries[i]->d_name;
        if (!name_matches(entry, "@(.|..)")) {
            const char *inner =
                entries[i]->d_type == DT_REG ? NULL : path_join(&scratch, path, entry);
            is_empty = false;
            if (inner && depth && !is_left_out(project, inner))
                add_oddities(project, oddity, inner, scope_format(&scratch, "%s/%s", name, entry),
                             depth - 1, found);
        }
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    if (is_empty && oddity == EMPTY_DIRECTORIES)
        buffer_append(found, name, strlen(name) + 1);
}

/* Without a `directory`, it is of the data. */
static const char *oddities_digest(struct scope *scope, const struct project *project,
                                   enum oddity oddity, const char *directory)
{
    struct buffer found = {.scope = scope};
    directory = *directory ? directory : project->data_name;
    if (directory)
        add_oddities(project, oddity, project_path_of(scope, project, directory), "", DEEPEST_TREE,
                     &found);
    return found.size ? inputs_text_digest(scope, buffer_bytes(&found)) : INPUT_ABSENT;
}

const char *inputs_digest(struct scope *scope, const struct project *project, const char *name)
{
    struct bytes rest = bytes_of(name);
    if (bytes_are(rest, "cwd:"))
        return project_name_of(scope, project, project->cwd);
    if (bytes_are(rest, "stdin:"))
        return path_version("/dev/stdin") == path_version("/dev/null")
                   ? INPUT_ABSENT
                   : file_digest(scope, "/dev/stdin");
    if (bytes_skip(&rest, "descriptor:"))
        return name_matches(rest.data, "+([0-9])")
                   ? file_digest(scope, scope_format(scope, "/proc/self/fd/%s", rest.data))
                   : NULL;
    if (bytes_skip(&rest, "time:") || bytes_skip(&rest, "mode:"))
        return status_digest(scope, project, rest.data, *name == 't');
    if (bytes_skip(&rest, "present:"))
        return path_version(project_path_of(scope, project, rest.data)) ? INPUT_PRESENT
                                                                        : INPUT_ABSENT;
    if (bytes_skip(&rest, "size:"))
        return size_digest(scope, project_path_of(scope, project, rest.data));
    if (bytes_skip(&rest, "keys:"))
        return wording_order_digest(project, rest.data);
    if (bytes_skip(&rest, "int:") || bytes_skip(&rest, "float:"))
        return wording_one_digest(project, name);
    if (bytes_skip(&rest, "named:"))
        return wording_name_digest(project, rest.data);
    if (bytes_skip(&rest, "data:"))
        return wording_data_digest(project, rest.data);
    if (bytes_skip(&rest, "field:"))
        return wording_field_digest(scope, project, rest.data);
    if (bytes_skip(&rest, "given:"))
        return wording_given_digest(project, rest.data);
    if (bytes_skip(&rest, "spelt:"))
        return wording_spelling_digest(project, rest.data);
    if (bytes_skip(&rest, "aliases:"))
        return wording_aliases_digest(project, rest.data);
    if (bytes_skip(&rest, "comments:"))
        return wording_comments_digest(project, rest.data);
    if (bytes_skip(&rest, "types:"))
        return wording_types_digest(project, rest.data);
    if (bytes_skip(&rest, "parent:"))
        return parents_digest(project, rest.data);
    if (bytes_skip(&rest, "backups:"))
        return spares_digest(scope, project, SPARES_BACK_UPS, rest.data, NULL);
    if (bytes_skip(&rest, "logs:"))
        return spares_digest(scope, project, SPARES_LOGS, rest.data, NULL);
    if (bytes_skip(&rest, "key:"))
        return wording_key_digest(project, rest.data);
    if (bytes_are(rest, "empty:"))
        return project->data_gaps ? project->data_gaps : INPUT_ABSENT;
    if (bytes_skip(&rest, "empty:"))
        return oddities_digest(scope, project, EMPTY_DIRECTORIES, rest.data);
    if (bytes_skip(&rest, "links:"))
        return oddities_digest(scope, project, LINK_TARGETS, rest.data);
    if (bytes_skip(&rest, "editable:"))
        return editable_digest(scope, project, editable_find(scope, project, rest.data));
    if (bytes_skip(&rest, "network:"))
        return json_object_get(project->vouched, rest.data) ? INPUT_STREAM : NULL;
    if (bytes_skip(&rest, "unmade:"))
        return file_digest(scope, project_path_of(scope, project, rest.data));
    if (bytes_skip(&rest, "env:"))
        return variables_digest_one(scope, project, rest.data);
    if (bytes_skip(&rest, "variables:"))
        return variables_digest_mentioned(scope, project,
                                          project_path_of(scope, project, rest.data));
    if (bytes_skip(&rest, "settings:"))
        return variables_digest_settings(scope, project,
                                         project_path_of(scope, project, rest.data));
    if (bytes_skip(&rest, "startup:"))
        return variables_digest_startup(scope, rest.data);
    if (bytes_skip(&rest, "target:"))
        return target_digest(scope, project_path_of(scope, project, rest.data));
    if (bytes_skip(&rest, "machine:"))
        return machine_digest(scope, project, rest.data);
    if (bytes_skip(&rest, "code:")) {
        const char *path = project_path_of(scope, project, rest.data);
        return path_is_directory(path) || (source_is_python(path) && path_is_file(path))
                   ? NULL
                   : file_digest(scope, path);
    }
    if (!*name || name[strcspn(name, ":/")] == ':')
        return NULL;

    const char *path = project_path_of(scope, project, name);
    if (has_suffix(name, "/**"))
        return inputs_tree_digest(scope, project, path_parent(scope, path), NULL);
    return has_suffix(name, "/") ? listing_digest(scope, project, path) : file_digest(scope, path);
}

void inputs_digest_all(const struct project *project, const json_t *names, json_t *inputs)
{
    SCOPE(scope);
    json_t *sources = scope_json(&scope, json_object()), *paths = scope_json(&scope, json_array());
    for (size_t i = 0; i < json_array_size(names); i++) {
        SCOPE(scratch);
        const char *name = json_string_value(json_array_get(names, i));
        const char *digest = inputs_digest(&scratch, project, name);
        json_t *value = json_string(digest);
        json_object_set_new(inputs, name, value ? value : json_null());

        struct bytes rest = bytes_of(name);
        const char *path =
            bytes_skip(&rest, "code:") ? project_path_of(&scratch, project, rest.data) : NULL;
        if (!digest && path && path_is_file(path)) {
            json_object_set_new(sources, name, json_string(path));
            json_array_append_new(paths, json_string(path));
        }
    }

    json_t *reply, *path;
    const char *name;
    struct error ignored;
    if (json_array_size(paths) &&
        source_ask(&scope, project, scope_json(&scope, json_pack("{s:O}", "paths", paths)), &reply,
                   &ignored))
        json_object_foreach (sources, name, path)
            json_object_set(inputs, name,
                            json_object_get(member_get(reply, "digests"), json_string_value(path)));
}

json_t *inputs_differing(const struct project *project, const json_t *recorded)
{
    SCOPE(scope);
    json_t *names = scope_json(&scope, json_array()), *now = scope_json(&scope, json_object());
    json_t *differing = json_array(), *digest;
    const char *name;
    json_object_foreach ((json_t *)recorded, name, digest)
        if (!name_matches(name, "@(cwd:|stdin:|descriptor:*|unmade:*)"))
            json_array_append_new(names, json_string(name));
    inputs_digest_all(project, names, now);
    json_object_foreach (now, name, digest)
        if (json_is_string(digest) && !json_equal(digest, json_object_get(recorded, name)))
            json_array_append_new(differing, json_string(name));
    return differing;
}
