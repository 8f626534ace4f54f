#include "cli/watcher/leftovers.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"

enum {
    LARGEST_COUNTER = 64 /* bytes */
};

void leftovers_open(struct scope *scope, struct leftovers *leftovers)
{
    *leftovers = (struct leftovers){.missed = scope_json(scope, json_object()),
                                    .filled = scope_json(scope, json_object()),
                                    .created = scope_json(scope, json_object()),
                                    .appended = scope_json(scope, json_object()),
                                    .asked = scope_json(scope, json_object()),
                                    .listed = scope_json(scope, json_object()),
                                    .made = scope_json(scope, json_object()),
                                    .replaced = scope_json(scope, json_object()),
                                    .walked = scope_json(scope, json_object()),
                                    .read = scope_json(scope, json_object())};
}

static uint64_t version_in(const json_t *table, const char *path, uint64_t otherwise)
{
    const json_t *version = json_object_get(table, path);
    return version ? (uint64_t)json_integer_value(version) : otherwise;
}

static void keep_first(json_t *table, const char *path, uint64_t version)
{
    if (!json_object_get(table, path))
        json_object_set_new_nocheck(table, path, json_integer((json_int_t)version));
}

uint64_t leftovers_version_before(const struct leftovers *leftovers, const char *path,
                                  uint64_t version)
{
    return version_in(leftovers->appended, path, version);
}

static bool was_found_empty(const struct leftovers *leftovers, const char *path)
{
    return version_in(leftovers->appended, path, VERSION_UNKNOWN) == VERSION_ABSENT;
}

/* A job may ask for a cache's directory, and not for the files in it. */
static bool was_missed(const struct leftovers *leftovers, const char *path)
{
    SCOPE(scope);
    return json_object_get(leftovers->missed, path) ||
           (path[1] && json_object_get(leftovers->missed, path_parent(&scope, path)));
}

static void note_walk(struct leftovers *leftovers, const struct event *event, const char *path)
{
    SCOPE(scope);
    if (event->kind == EVENT_LIST)
        json_object_set_new_nocheck(leftovers->listed, path,
                                    json_integer((json_int_t)event->version));
    for (const char *up = path; event->kind == EVENT_READ && (up = path_parent(&scope, up));)
        if (json_object_get(leftovers->listed, up))
            path_set_add(leftovers->walked, up);
}

void leftovers_note(struct leftovers *leftovers, const struct event *event, const char *path,
                    bool is_own)
{
    const bool was_made = is_own ? json_object_get(leftovers->missed, path) ||
                                       json_object_get(leftovers->filled, path) ||
                                       json_object_get(leftovers->created, path)
                                 : was_found_empty(leftovers, path);
    if (event->kind == EVENT_READ && was_made && !version_is_directory(event->version))
        keep_first(leftovers->read, path, event->version);
    if (event->kind >= EVENT_MOVE && event->kind < EVENT_APPEND && was_missed(leftovers, path))
        path_set_add(leftovers->filled, path);
    if (is_own) {
        note_walk(leftovers, event, path);
        return;
    }
    if (event->kind == EVENT_WRITE && version_is_directory(event->version))
        path_set_add(leftovers->made, path);
    if (event->kind == EVENT_WRITE && event->version != VERSION_ABSENT &&
        json_object_get(leftovers->asked, path) && !json_object_get(leftovers->missed, path))
        path_set_add(leftovers->replaced, path);
    if (event->kind == EVENT_PROBE)
        path_set_add(leftovers->asked, path);
    if (event->kind == EVENT_APPEND)
        keep_first(leftovers->appended, path, event->version);
    else if (event->kind == EVENT_CREATE)
        path_set_add(leftovers->created, path);
    else if (event->kind == EVENT_PROBE && event->version == VERSION_ABSENT)
        path_set_add(leftovers->missed, path);
}

static void add_input(const struct project *project, const char *path, const char *digest,
                      json_t *inputs)
{
    SCOPE(scope);
    const char *name = project_name_of(&scope, project, path);
    if (!json_object_get(inputs, name))
        json_object_set_new(inputs, name, json_string(digest ? digest : INPUT_CHANGED));
}

/* The next launch reads what is there now, which must be what this one read. */
static void add_read(const struct leftovers *leftovers, const struct project *project,
                     const char *path, json_t *inputs)
{
    SCOPE(scope);
    struct stat status;
    const char *digest = inputs_digest(&scope, project, project_name_of(&scope, project, path));
    const bool exists = stat(path, &status) == 0;
    if (was_found_empty(leftovers, path))
        add_input(project, path, exists && status.st_size == 0 ? digest : INPUT_ABSENT, inputs);
    else if (exists)
        add_input(project, path,
                  file_version(&status) == version_in(leftovers->read, path, 0) ? digest : NULL,
                  inputs);
    else if (json_object_get(leftovers->missed, path))
        add_input(project, path, INPUT_ABSENT, inputs);
}

/* Loggers ask whether their files exist, and go on writing them after every checkpoint. */
static bool is_log(const struct project *project, const char *path)
{
    SCOPE(scope);
    char *rest = scope_text(&scope, bytes_of(project_name_of(&scope, project, path)));
    for (const char *part; (part = strsep(&rest, "/"));)
        if (project_lists(project, "not_code", part))
            return true;
    return false;
}

/*
 * Whether the next launch, finding the file there, would do as this one did. A cache that was read
 * back shows that it would. A counter or a saved state is there to make it do otherwise.
 */
static bool may_change_next_launch(const struct leftovers *leftovers, const char *path)
{
    struct stat status;
    /* cp asks for its destination, and then makes it in a way that fails if it is there. */
    if (json_object_get(leftovers->created, path))
        return false;
    return (json_object_get(leftovers->missed, path) && !json_object_get(leftovers->read, path)) ||
           (stat(path, &status) == 0 && status.st_size <= LARGEST_COUNTER);
}

void leftovers_add_sizes(const struct leftovers *leftovers, const struct project *project,
                         bool of_asked, bool of_all, json_t *inputs)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (leftovers->appended, path, unused) {
        SCOPE(scope);
        if ((of_asked && json_object_get(leftovers->asked, path)) ||
            (of_all && !is_log(project, path)))
            json_object_set_new(
                inputs, scope_format(&scope, "size:%s", project_name_of(&scope, project, path)),
                json_string(was_found_empty(leftovers, path) ? "0" : INPUT_CHANGED));
    }
}

void leftovers_add_inputs(const struct leftovers *leftovers, const struct project *project,
                          json_t *inputs)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (leftovers->read, path, unused)
        if (!json_object_get(leftovers->filled, path) || !path_is_file(path) ||
            !may_change_next_launch(leftovers, path))
            add_read(leftovers, project, path, inputs);
    /* The next launch finds the directory there, and reads whatever has been put into it. */
    json_object_foreach (leftovers->walked, path, unused) {
        SCOPE(scope);
        const char *name = scope_format(&scope, "%s/", project_name_of(&scope, project, path));
        if (path_version(path) == version_in(leftovers->listed, path, VERSION_UNKNOWN) &&
            !is_log(project, path) && !json_object_get(inputs, name))
            json_object_set_new(inputs, name, json_string(inputs_digest(&scope, project, name)));
    }
    /* A small file may be a marker, which says by being there that a step has been taken. */
    json_object_foreach (leftovers->replaced, path, unused) {
        SCOPE(scope);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_size <= LARGEST_COUNTER && !is_log(project, path))
            json_object_set_new(
                inputs, scope_format(&scope, "present:%s", project_name_of(&scope, project, path)),
                json_string(INPUT_PRESENT));
    }
    /* Had the job found one of these, it might have loaded it in place of making it. */
    json_object_foreach (leftovers->filled, path, unused) {
        SCOPE(scope);
        const char *name = project_name_of(&scope, project, path);
        if (!path_is_file(path) ||
            (is_log(project, path) && !json_object_get(leftovers->read, path)))
            continue;
        /* Its kind tells a stage's consumers, who find the file there, to pass over it. */
        if (may_change_next_launch(leftovers, path))
            json_object_set_new(inputs, scope_format(&scope, "unmade:%s", name),
                                json_string(INPUT_ABSENT));
        else
            add_input(project, path, inputs_digest(&scope, project, name), inputs);
    }
}

void leftovers_add_claims(const struct leftovers *leftovers, const struct project *project,
                          json_t *inputs)
{
    SCOPE(scope);
    const char *path;
    const json_t *unused;
    json_object_foreach (leftovers->made, path, unused)
        json_object_set_new(
            inputs, scope_format(&scope, "unmade:%s", project_name_of(&scope, project, path)),
            json_string(INPUT_ABSENT));
}
