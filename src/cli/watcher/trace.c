#include "cli/watcher/trace.h"

#include "cli/output/print.h"
#include "cli/project/editable.h"
#include "cli/project/inputs.h"
#include "cli/project/parents.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "cli/project/variables.h"
#include "cli/watcher/bytecode.h"
#include "cli/watcher/installed.h"
#include "cli/watcher/reach.h"
#include "cli/watcher/trackers.h"
#include "cli/watcher/unseen.h"
#include "config/members.h"

#include <stdlib.h>
#include <unistd.h>

static void close_scope(void *scope)
{
    scope_close(scope);
}

/* A shell script that was seen may have had its Python run elsewhere, so only Python is proof. */
static void choose_proofs(struct trace *trace)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (trace->plan->code, path, unused)
        if (source_is_python(path))
            path_set_add(trace->proofs, path_resolve(&trace->scope, "/", path));
    if (json_object_size(trace->proofs) == 0)
        json_object_foreach (trace->plan->code, path, unused)
            path_set_add(trace->proofs, path_resolve(&trace->scope, "/", path));
}

struct trace *trace_open(struct scope *scope, const struct watch_plan *plan)
{
    struct trace *trace = SCOPE_NEW(scope, struct trace);
    scope_adopt(scope, &trace->scope, close_scope);
    trace->plan = plan;
    json_t **const tables[] = {&trace->own,         &trace->touched,     &trace->aliases,
                               &trace->directories, &trace->programs,    &trace->proofs,
                               &trace->filled,      &trace->passed,      &trace->moved,
                               &trace->searched,    &trace->import_path, &trace->trackers};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        *tables[i] = scope_json(scope, json_object());
    trace->search_path = path_list(scope, "PATH", plan->project->cwd);
    choose_proofs(trace);
    bytecode_remove_stale(plan);
    survey_take(scope, plan, &trace->survey);
    ledger_open(scope, plan, &trace->seen);
    ledger_open(scope, plan, &trace->tracked);
    leftovers_open(scope, &trace->leftovers);
    trace->scratch = scratch_open(scope);
    connections_open(scope, &trace->connections);
    config_use_open(&trace->scope, plan, &trace->config_use);
    labels_open(&trace->scope, plan, &trace->labels);
    steps_open(scope, plan->spelling.data, &trace->steps);
    streams_open(scope, &trace->streams, &trace->seen);
    return trace;
}

/* Which paths count. */

/* With its links resolved, or NULL if it is installed software, such as a project's .venv. */
static const char *resolve_directory(struct trace *trace, const char *directory)
{
    SCOPE(scope);
    if (!json_object_get(trace->directories, directory)) {
        const char *parent = path_parent(&scope, directory);
        const bool is_installed = !path_is_within(trace->plan->project->root, directory) &&
                                  (!resolve_directory(trace, parent) ||
                                   path_is_environment(directory) || path_is_client(directory));
        json_object_set_new_nocheck(
            trace->directories, directory,
            is_installed ? json_null() : json_string_nocheck(path_resolve(&scope, "/", directory)));
    }
    return member_text(trace->directories, directory);
}

const char *trace_resolve(struct scope *scope, struct trace *trace, const char *path, bool is_link)
{
    const char *parent = path[1] ? resolve_directory(trace, path_parent(scope, path)) : NULL;
    if (!parent)
        return NULL;
    return is_link ? path_resolve(scope, "/", path) : path_join(scope, parent, basename(path));
}

/* The path under which it counts, or NULL. A link keeps its name, so that we see it move. */
static const char *counted_path(const struct trace *trace, const char *path, const char *real)
{
    return reach_is_watched(trace->plan, trace->survey.places, path)   ? path
           : reach_is_watched(trace->plan, trace->survey.places, real) ? real
                                                                       : NULL;
}

bool trace_is_settled(struct trace *trace, enum event_kind kind, const char *real)
{
    const char *output = path_find_above(trace->plan->outputs, real);
    const char *moved = path_find_above(trace->moved, real);
    if (output)
        json_object_update(trace->seen.inputs, json_object_get(trace->plan->outputs, output));
    return output || path_find_above(trace->plan->excluded, real) ||
           json_object_get(trace->own, real) ||
           (moved && json_is_true(json_object_get(trace->moved, moved))) ||
           (kind == EVENT_PROBE && json_object_get(trace->touched, real));
}

/* Far from the project, a job passes through directories and searches for programs. */
static bool is_passing_by(const struct trace *trace, const struct event *event, const char *path)
{
    SCOPE(scope);
    if (reach_is_near(trace->plan, trace->survey.places, path))
        return false;
    if (event->kind == EVENT_LIST)
        return project_is_shared_place(path);
    return version_is_directory(event->version) ||
           (event->version == VERSION_ABSENT &&
            json_object_get(trace->search_path, path_parent(&scope, path)));
}

static void note_parent(struct trace *trace, const struct event *event, const char *real)
{
    SCOPE(scope);
    const bool is_listing = event->kind == EVENT_LIST;
    const char *name = parents_name_of(&scope, trace->plan->project, real, is_listing);
    if (!name)
        return;
    const bool is_passed = version_is_directory(event->version) && !is_listing;
    if (is_passed || path_version(real) == event->version)
        ledger_add_name(&trace->seen, name);
    else
        ledger_put(&trace->seen, name, NULL);
}

static void note_use(struct trace *trace, const struct event *event, const char *path,
                     const char *real)
{
    SCOPE(scope);
    const enum event_kind kind = event->kind;
    const char *counted = counted_path(trace, path, real);
    const bool is_directory = version_is_directory(event->version);
    const char *data = trace->plan->data;
    const bool is_own = json_object_get(trace->own, real);
    if (kind == EVENT_READ && !is_directory &&
        (is_own || counted || (data && path_is_within(real, data))))
        labels_note_read(&trace->labels, path, is_own);
    /* Under another name, a directory that the job has made may be there, with files in it. */
    if (kind == EVENT_LIST && is_own && counted)
        labels_note_read(&trace->labels, path, false);
    if (kind == EVENT_LIST) {
        json_object_update(trace->labels.listed, json_object_get(trace->filled, real));
        json_object_del(trace->filled, real);
    }
    trace->labels.has_probed_data |= kind == EVENT_PROBE && data && path_is_within(real, data);
    if (kind == EVENT_LIST && data && path_is_within(real, data))
        ledger_add_name(&trace->seen, "empty:");
    if (kind == EVENT_READ && data && path_is_within(real, data) && !is_own) {
        trace->labels.has_read_data = true;
        ledger_check_member(&trace->seen, data, real);
    }
    if (!is_own && !json_object_get(trace->touched, real))
        note_parent(trace, event, real);
    if (kind == EVENT_READ && is_directory && !trace_is_settled(trace, kind, real))
        trace->has_moved_others = true;
    if (trace_is_settled(trace, kind, real) ||
        (is_directory && kind != EVENT_LIST && reach_is_on_the_way(trace->plan->project, real)))
        return;
    /* Of a file that the job has added to, the input is what was there before. */
    const uint64_t version = leftovers_version_before(&trace->leftovers, real, event->version);
    if (version == VERSION_ABSENT && event->version != VERSION_ABSENT)
        return;
    /* A file in a directory that was moved did not have this name when the job started. */
    const bool was_moved =
        kind == EVENT_READ && !is_directory && path_find_above(trace->moved, real);
    if (counted && !is_passing_by(trace, event, counted))
        ledger_add(&trace->seen, kind, counted, was_moved ? VERSION_UNKNOWN : version);
    else if (counted && is_directory && kind == EVENT_PROBE)
        path_set_add(trace->passed, counted);

    /* After cd or realpath, the job's paths no longer show the link that they came through. */
    const char *target = path_find_above(trace->aliases, path);
    if (target && counted)
        ledger_add(&trace->seen, kind,
                   scope_format(&scope, "%s%s", member_text(trace->aliases, target),
                                path + strlen(target)),
                   event->version);
    if (counted == path && is_directory && strcmp(path, real) != 0 &&
        !path_is_within(trace->plan->project->root, real))
        json_object_set_new_nocheck(trace->aliases, real, json_string_nocheck(path));
}

static void note_write(struct trace *trace, const struct event *event, const char *path,
                       const char *real)
{
    path_set_add(event->kind >= EVENT_APPEND ? trace->touched : trace->own, real);
    trackers_note_write(trace->trackers, real);
    if (event->kind == EVENT_MOVE && version_is_directory(event->version))
        json_object_set_new_nocheck(trace->moved, real, json_boolean(!trace->has_moved_others));
    /* A file that the job only removes, such as a flag, was an input and no old output. */
    if (event->kind == EVENT_WRITE && event->version == VERSION_ABSENT) {
        ledger_note_entry(&trace->seen, path);
        ledger_note_entry(&trace->seen, real);
        return;
    }
    SCOPE(scope);
    if (event->kind <= EVENT_WRITE && !version_is_directory(event->version) &&
        counted_path(trace, path, real) && !path_find_above(trace->plan->excluded, real))
        scratch_note_write(trace->scratch, real);
    const char *directory = real[1] ? path_parent(&scope, real) : real;
    if (!json_object_get(trace->filled, directory))
        json_object_set_new_nocheck(trace->filled, directory, json_object());
    path_set_add(json_object_get(trace->filled, directory), basename(real));
    ledger_note_write(&trace->seen, path, event->version);
    ledger_note_write(&trace->seen, real, event->version);
}

/* A file that the job makes in temporary space counts only if it is read, and was added to or
 * asked for by name. The next launch may well be on another node. */
static void note_leftover(struct trace *trace, const struct event *event, const char *path,
                          const char *real)
{
    const char *counted = counted_path(trace, path, real);
    const bool is_addition = event->kind == EVENT_APPEND || event->kind == EVENT_READ;
    if (counted && !path_find_above(trace->plan->excluded, real) &&
        (is_addition || reach_is_lasting(trace->plan, counted) ||
         (event->kind == EVENT_PROBE && reach_is_near(trace->plan, trace->survey.places, counted))))
        leftovers_note(&trace->leftovers, event, real, json_object_get(trace->own, real) != NULL);
}

/* For a module's cached bytecode, the source that it stands for. For another path, that path. */
static const char *source_of(struct scope *scope, const char *path)
{
    const char *cache = strstr(path, "/__pycache__/"), *name = basename(path);
    return cache ? scope_format(scope, "%.*s/%.*s.py", (int)(cache - path), path,
                                (int)strcspn(name, "."), name)
                 : path;
}

/* Git's own files and .env count only in part: the commits that were used, and the settings. */
static void note_uncounted(struct trace *trace, const struct event *event, const char *path,
                           const char *real)
{
    if (version_is_directory(event->version) || trace_is_settled(trace, EVENT_PROBE, real))
        return;
    if (event->kind == EVENT_COMMIT)
        ledger_add(&trace->seen, EVENT_PROBE, path, event->version);
    else
        ledger_add_settings(&trace->seen, path, event->version);
}

/* A job may take a setting, such as a model's size, from the name that a link points to. */
static void note_link(struct trace *trace, const char *path, const char *real)
{
    SCOPE(scope);
    const struct project *project = trace->plan->project;
    const char *data = trace->plan->data, *link = trace_resolve(&scope, trace, path, false);
    if (data && link && path_is_within(link, data))
        ledger_add_name(&trace->seen, "links:");
    else if (counted_path(trace, path, real) &&
             (path_is_within(path, project->root) || !path_is_within(project->root, real)) &&
             !trace_is_settled(trace, EVENT_PROBE, real))
        ledger_add_name(&trace->seen,
                        scope_format(&scope, "target:%s", project_name_of(&scope, project, path)));
}

/* A pipe that the job has made itself is taken to be fed by the job. Make's hands out turns. */
static void note_pipe(struct trace *trace, const char *path, const char *real)
{
    SCOPE(scope);
    if (!json_object_get(trace->own, real) && !project_never_counts(trace->plan->project, path) &&
        !name_matches(basename(path), "GMfifo*"))
        ledger_add_name(
            &trace->seen,
            scope_format(&scope, "pipe:%s", project_name_of(&scope, trace->plan->project, path)));
}

/* A hub's cache links to each download under its commit. The link counts as the job has left it. */
static void note_download(struct trace *trace, const struct event *event, const char *path,
                          const char *real)
{
    if (event->kind != EVENT_READ || !event->is_link || !json_object_get(trace->own, real) ||
        !name_matches(path, "*/@(models|datasets|spaces)--*/snapshots/*") ||
        path_find_above(trace->plan->excluded, real) || counted_path(trace, path, real) != path)
        return;
    ledger_note_write(&trace->seen, path, event->version);
    ledger_add(&trace->seen, EVENT_READ, path, event->version);
}

/* The ID has Python by its syntax. A program that reads it as text sees the comments as well. */
static void note_text(struct trace *trace, const struct event *event, const char *path)
{
    const char *program = steps_program_of(&trace->steps, event->pid);
    const bool keeps_a_copy =
        name_matches(program, "python*")
            ? script_matches(trace->plan->spelling.data,
                             "shutil|tarfile|zipfile|wandb|mlflow|comet_ml|neptune|clearml|sacred")
            : name_matches(program, "@(cp|rsync|install|tar|zip|git|expid)");
    if (!keeps_a_copy)
        ledger_add_text(&trace->seen, path, event->version);
}

static void note_file(struct trace *trace, const struct event *event, const char *text)
{
    SCOPE(scope);
    const char *path = path_absolute(&scope, "/", text);
    const char *real = trace_resolve(&scope, trace, path, event->is_link);
    if (event->kind == EVENT_READ && strstr(path, "/bin/") &&
        (!real || !counted_path(trace, path, real)))
        installed_add_variables(&trace->seen, path);
    if (event->kind <= EVENT_LIST)
        installed_add_activation(&trace->seen, event, path);
    connections_note_file(&trace->connections, event, path);
    if (!real)
        return;
    if (event->kind == EVENT_DENIED) {
        if (counted_path(trace, path, real) && !trace_is_settled(trace, EVENT_PROBE, real))
            ledger_add_name(&trace->seen,
                            scope_format(&scope, "mode:%s",
                                         project_name_of(&scope, trace->plan->project, path)));
        return;
    }
    const char *up = strstr(text, "/.."), *data = trace->plan->data;
    if (up && data && !path_is_within(real, data))
        trace->labels.has_left_data |= path_is_within(
            path_resolve(&scope, "/",
                         scope_text(&scope, (struct bytes){text, (size_t)(up - text)})),
            data);
    if (event->kind == EVENT_PIPE) {
        note_pipe(trace, path, real);
        return;
    }
    if (event->kind == EVENT_READ || event->kind == EVENT_STATE)
        labels_note_repository(&trace->labels, real, event->version);
    if (event->kind == EVENT_STATE)
        return;
    if (event->kind == EVENT_READ && json_object_get(trace->proofs, source_of(&scope, real)))
        trace->has_opened_code = true;
    if (event->kind == EVENT_READ) {
        const char *source = source_of(&scope, real);
        if (path_is_within(source, trace->plan->project->root) ||
            (data && path_is_within(real, data)))
            steps_note_read(&trace->steps, event->pid, source);
        if (source != real && counted_path(trace, source, source))
            bytecode_check(&trace->seen, real, source);
        scratch_note_read(trace->scratch, real);
        trace->has_read_startup |= variables_is_startup_file(basename(path));
        reach_note_read(trace->plan, trace->survey.places, path);
        config_use_note_read(&trace->config_use, real);
    }
    if (event->kind == EVENT_TEXT && json_object_get(trace->plan->code, path))
        note_text(trace, event, path);
    note_leftover(trace, event, path, real);
    note_download(trace, event, path, real);
    if (event->kind >= EVENT_MOVE)
        note_write(trace, event, path, real);
    else if (event->kind == EVENT_LINK)
        note_link(trace, path, real);
    else if (event->kind == EVENT_COMMIT || strcmp(basename(path), ".env") == 0)
        note_uncounted(trace, event, path, real);
    else if (event->kind != EVENT_SEARCH)
        note_use(trace, event, path, real);
    else if (path_is_within(path, trace->plan->project->root))
        json_object_set_new_nocheck(trace->searched, path,
                                    json_integer((json_int_t)event->version));
    else
        path_set_add(trace->import_path, path);
}

/* A named file counts as if the job had probed it: unless it turns out to be an output. */
static void add_named(struct trace *trace)
{
    const char *path;
    const json_t *version;
    trace->has_named = true;
    json_object_foreach (trace->survey.named, path, version)
        note_file(trace,
                  &(struct event){.kind = EVENT_PROBE,
                                  .version = (uint64_t)json_integer_value(version),
                                  .is_link = true},
                  path);
    json_object_clear(trace->leftovers.asked);
}

/* Which programs were seen. */

/* Python's libraries run these static programs, which read nothing of the project. */
static bool is_harmless(const char *program)
{
    return name_matches(program, "@(ldconfig?(.real)|wandb-core|gpu_stats)");
}

static void note_program(struct trace *trace, const struct event *event, const char *program)
{
    SCOPE(scope);
    const char *key = scope_format(&scope, "%d %s", event->pid, program);
    trace->labels.has_run_git |= strcmp(program, "git") == 0;
    steps_note_program(&trace->steps, event, program);
    if (is_harmless(program) || event->kind >= EVENT_STOPPED)
        return;
    if (event->kind == EVENT_WATCHED)
        installed_add_built_in(&trace->seen, program);
    if (event->kind == EVENT_UNSEEN && !trace->unseen)
        trace->unseen = print_safe(&trace->scope, bytes_of(program));
    else if (event->kind != EVENT_SPAWN || !json_object_get(trace->programs, key))
        json_object_set_new_nocheck(
            trace->programs, key,
            json_boolean(event->kind == EVENT_EXEC || event->kind == EVENT_SPAWN));
}

const char *trace_find_silent_program(const struct trace *trace)
{
    const char *key;
    const json_t *is_awaited;
    json_object_foreach (trace->programs, key, is_awaited)
        if (json_is_true(is_awaited))
            return strchr(key, ' ') + 1;
    return NULL;
}

bool trace_awaits_program(const struct trace *trace)
{
    return !trace->has_tracked && trace_find_silent_program(trace);
}

void trace_expect(struct trace *trace, int32_t pid, const char *program)
{
    note_program(trace, &(struct event){.kind = EVENT_SPAWN, .pid = pid}, program);

    /* A new program of that name, in one of the project's directories, may take its place. */
    SCOPE(scope);
    const char *directory;
    const json_t *unused;
    json_object_foreach (trace->search_path, directory, unused) {
        const char *path = path_join(&scope, directory, program);
        if (path_is_within(path, trace->plan->project->root) && !path_version(path))
            ledger_add(&trace->seen, EVENT_PROBE, path, VERSION_ABSENT);
    }
}

void trace_add(struct trace *trace, const struct event *event, const char *text)
{
    if (!trace->has_named)
        add_named(trace);
    if (event->kind == EVENT_GPU)
        ledger_add_name(&trace->seen, "machine:gpus");
    else if (event->kind == EVENT_VARIABLE)
        ledger_add_variable(&trace->seen, text);
    else if (event->kind == EVENT_MODULE && editable_is_pointer(text))
        path_set_add(trace->seen.pointers, text);
    else if (event->kind == EVENT_MODULE)
        installed_add_variables(&trace->seen, text);
    else if (event->kind >= EVENT_CONNECT)
        connections_note(&trace->connections, trace->plan, event->kind, text);
    else if (event->kind >= EVENT_EXEC)
        note_program(trace, event, text);
    else
        note_file(trace, event, text);
}

void trace_settle(struct trace *trace)
{
    if (!trace->has_named)
        add_named(trace);
    streams_settle(&trace->streams, &trace->seen);
    for (ledger_settle(&trace->seen); json_object_size(trace->seen.texts);
         ledger_settle(&trace->seen))
        unseen_add_late_places(trace);
    if (trace->unseen && !trace->has_tracked)
        unseen_add_tracked(trace);
}
