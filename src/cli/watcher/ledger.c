#include "cli/watcher/ledger.h"

#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "cli/project/spares.h"
#include "cli/project/variables.h"
#include "config/members.h"

enum {
    MANY_BRANCHES = 16,
    MOST_MEMBERS = 2048,
    NEVER_A_TREE = INT32_MIN /* as a count of members, it never reaches the limit */
};

void ledger_open(struct scope *scope, const struct watch_plan *plan, struct ledger *ledger)
{
    *ledger = (struct ledger){.plan = plan};
    ledger_note_habits(ledger, plan->spelling.data);
    json_t **const tables[] = {&ledger->inputs,    &ledger->versions,  &ledger->probed,
                               &ledger->sources,   &ledger->members,   &ledger->trees,
                               &ledger->written,   &ledger->texts,     &ledger->branches,
                               &ledger->numbered,  &ledger->asked,     &ledger->installed,
                               &ledger->variables, &ledger->overtaken, &ledger->pointers};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        *tables[i] = scope_json(scope, json_object());
    json_object_update(ledger->variables, plan->variables);
    clock_gettime(CLOCK_REALTIME, &ledger->started);
}

static json_int_t number_at(const json_t *table, const char *key)
{
    return json_integer_value(json_object_get(table, key));
}

static void set_number(json_t *table, const char *key, json_int_t number)
{
    json_object_set_new_nocheck(table, key, json_integer(number));
}

const char *ledger_name_of(struct scope *scope, const struct ledger *ledger, const char *form,
                           const char *path)
{
    const char *name = project_name_of(scope, ledger->plan->project, path);
    const char *hole = strchr(form, '%');
    return scope_format(scope, "%.*s%s%s", (int)(hole - form), form,
                        name[1] || *name != '/' ? name : "", hole + 1);
}

void ledger_put(struct ledger *ledger, const char *name, const char *digest)
{
    SCOPE(scope);
    const char *earlier = member_text(ledger->inputs, name);
    if (!digest || (earlier && strcmp(earlier, digest) != 0))
        digest = INPUT_CHANGED;
    /* A name that is not UTF-8 cannot be recorded, and so could never be checked. */
    if (json_object_set_new(ledger->inputs, name, json_string(digest)) != 0)
        json_object_set_new(ledger->inputs, print_safe(&scope, bytes_of(name)),
                            json_string(INPUT_CHANGED));
}

void ledger_put_all(struct ledger *ledger, const json_t *names)
{
    SCOPE(scope);
    json_t *digests = scope_json(&scope, json_object()), *digest;
    const char *name;
    inputs_digest_all(ledger->plan->project, names, digests);
    json_object_foreach (digests, name, digest)
        ledger_put(ledger, name, json_string_value(digest));
}

void ledger_add_name(struct ledger *ledger, const char *name)
{
    SCOPE(scope);
    if (json_object_get(ledger->inputs, name))
        return;
    const char *digest = inputs_digest(&scope, ledger->plan->project, name);
    const bool is_stream = name_matches(name, "@(stdin|descriptor|pipe):*");
    ledger_put(ledger, name, !digest && is_stream ? INPUT_STREAM : digest);
}

void ledger_add_changed(struct ledger *ledger, const char *path)
{
    SCOPE(scope);
    ledger_put(ledger, ledger_name_of(&scope, ledger, "%", path), NULL);
}

void ledger_add_variable(struct ledger *ledger, const char *variable)
{
    SCOPE(scope);
    /* Frameworks take the number of processes from the scheduler. */
    if (name_matches(variable, "SLURM_@(NTASKS|NPROCS|NNODES|JOB_NUM_NODES)"))
        ledger_add_name(ledger, "machine:tasks");
    else if (name_matches(variable, "@(OMPI_COMM_WORLD|PMI)_SIZE") ||
             (name_matches(variable, "+([[:alnum:]_])?(\\*)") &&
              variables_may_be_setting(ledger->plan->project, variable)))
        ledger_add_name(ledger, scope_format(&scope, "env:%s", variable));
}

/* Directories. */

/* The project, and the place of a config, hold files that must be free to change. */
static bool may_be_tree(const struct ledger *ledger, const char *directory)
{
    const char *path;
    const json_t *version;
    json_object_foreach (ledger->plan->fixed, path, version)
        if (path_is_within(path, directory))
            return false;
    return !project_is_shared_place(directory) &&
           !path_is_within(ledger->plan->project->root, directory) &&
           !path_is_within(ledger->plan->project->output_dir, directory);
}

/* Drops the inputs below a directory. Returns whether each was still as the job had read it. */
static bool drop_members(struct ledger *ledger, const char *directory)
{
    SCOPE(scope);
    const char *prefix = ledger_name_of(&scope, ledger, "%/", directory), *name;
    json_t *before = scope_json(&scope, json_copy(ledger->inputs));
    const json_t *digest;
    bool is_unchanged = true;
    json_object_foreach (before, name, digest) {
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        const uint64_t version = (uint64_t)number_at(ledger->versions, name);
        const char *path = project_path_of(&scope, ledger->plan->project, name);
        if (strcmp(json_string_value(digest), INPUT_CHANGED) == 0 ||
            (!version_is_directory(version) && path_version(path) != version))
            is_unchanged = false;
        json_object_del(ledger->versions, name);
        json_object_del(ledger->probed, name);
        json_object_del(ledger->inputs, scope_format(&scope, "variables:%s", name));
        json_object_del(ledger->inputs, name);
    }
    return is_unchanged;
}

bool ledger_add_tree(struct ledger *ledger, const char *directory)
{
    SCOPE(scope);
    const char *digest =
        may_be_tree(ledger, directory)
            ? inputs_tree_digest(&scope, ledger->plan->project, directory, &ledger->started)
            : NULL;
    if (!digest)
        return false;
    const bool is_unchanged = drop_members(ledger, directory);
    ledger_put(ledger, ledger_name_of(&scope, ledger, "%/**", directory),
               is_unchanged ? digest : NULL);
    ledger_add_name(ledger, ledger_name_of(&scope, ledger, "empty:%", directory));
    path_set_add(ledger->trees, directory);
    return true;
}

/* A directory such as /data, of which the job uses only two or three parts, may be vast. */
static bool has_too_many(const struct ledger *ledger, const char *directory, json_int_t count)
{
    const bool is_spread = number_at(ledger->branches, directory) > MANY_BRANCHES;
    return count > (is_spread ? INPUT_MANY_FILES : MOST_MEMBERS);
}

/* Counts a new input in each directory above it. The deepest one to hold too many replaces them. */
static void count_member(struct ledger *ledger, const char *path)
{
    SCOPE(scope);
    json_int_t added = 1;
    bool is_new_branch = true;
    for (const char *up = path; (up = path_parent(&scope, up));) {
        set_number(ledger->branches, up, number_at(ledger->branches, up) + is_new_branch);
        is_new_branch = !json_object_get(ledger->members, up);
        json_int_t count = number_at(ledger->members, up) + added;
        if (has_too_many(ledger, up, count) && ledger_add_tree(ledger, up))
            added -= count - 1;
        else if (has_too_many(ledger, up, count))
            count = NEVER_A_TREE;
        set_number(ledger->members, up, count);
    }
}

void ledger_check_member(struct ledger *ledger, const char *tree, const char *path)
{
    SCOPE(scope);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
        inputs_is_after(&status.st_ctim, &ledger->started))
        ledger_put(ledger, ledger_name_of(&scope, ledger, "%/**", tree), NULL);
}

/* Whether an input that lies directly in the listing has a name that matches. */
static bool has_input_in(const struct ledger *ledger, const char *listing, const char *pattern)
{
    const char *name, *start = strcmp(listing, "./") == 0 ? "" : listing;
    const json_t *unused;
    json_object_foreach (ledger->inputs, name, unused)
        if (basename(name) == name + strlen(start) && strncmp(name, start, strlen(start)) == 0 &&
            name_matches(basename(name), pattern))
            return true;
    return false;
}

static void add_spares(struct ledger *ledger, const char *kind, const char *pattern,
                       const char *listing)
{
    SCOPE(scope);
    const char *name = scope_format(&scope, "%s:%s", kind, listing);
    if (!json_object_get(ledger->inputs, name))
        ledger_put(
            ledger, name,
            spares_digest(&scope, ledger->plan->project, pattern, listing, &ledger->started));
}

void ledger_add_spares(struct ledger *ledger)
{
    SCOPE(scope);
    const struct watch_plan *plan = ledger->plan;
    const bool seeks_logs = spares_are_sought(plan->spelling.data);
    json_t *before = scope_json(&scope, json_copy(ledger->inputs)), *unused;
    json_t *edited = scope_json(&scope, json_object());
    const char *name;
    /* Editors leave back-ups beside the code and the config. */
    path_set_add(edited, "./");
    json_object_foreach (plan->fixed, name, unused)
        path_set_add(edited, ledger_name_of(&scope, ledger, "%/", path_parent(&scope, name)));
    json_object_foreach (before, name, unused) {
        if (!name_matches(name, "*/?(\\*\\*)") || name[strcspn(name, ":/")] == ':')
            continue;
        if (!json_object_get(edited, name) || has_input_in(ledger, name, SPARES_BACK_UPS))
            add_spares(ledger, "backups", SPARES_BACK_UPS, name);
        if (seeks_logs || has_input_in(ledger, name, SPARES_LOGS))
            add_spares(ledger, "logs", SPARES_LOGS, name);
    }
}

/* Files. */

/* Notes the version, and says whether it is news. */
static bool is_new_version(struct ledger *ledger, const char *name, uint64_t version)
{
    const bool is_known = json_object_get(ledger->versions, name) &&
                          (uint64_t)number_at(ledger->versions, name) == version;
    set_number(ledger->versions, name, (json_int_t)version);
    return !is_known;
}

static const char *digest_at_version(struct scope *scope, struct ledger *ledger,
                                     enum event_kind kind, const char *name, const char *path,
                                     uint64_t version)
{
    if (version == VERSION_ABSENT)
        return INPUT_ABSENT;
    if (version_is_directory(version) && kind != EVENT_LIST)
        return INPUT_DIRECTORY;
    const char *digest = inputs_digest(scope, ledger->plan->project, name);
    if (path_version(path) == version)
        return digest;
    /* Bytecode, or an output directory, gives a listed directory a new version. The event that
     * tells of the bytecode may be yet to come. */
    if (kind == EVENT_LIST && !json_object_get(ledger->written, path))
        path_set_add(ledger->overtaken, path);
    return kind == EVENT_LIST ? digest : NULL;
}

static void add_mentioned_variables(struct ledger *ledger, const char *path)
{
    SCOPE(scope);
    const char *name = ledger_name_of(&scope, ledger, "variables:%", path);
    json_t *names = scope_json(&scope, json_array());
    if (json_object_get(ledger->inputs, name))
        return;
    variables_add_inputs(ledger->plan->project, path, names);
    ledger_put_all(ledger, names);
}

void ledger_add(struct ledger *ledger, enum event_kind kind, const char *path, uint64_t version)
{
    SCOPE(scope);
    const struct watch_plan *plan = ledger->plan;
    const bool is_fixed = json_object_get(plan->fixed, path);
    if (is_fixed && (uint64_t)number_at(plan->fixed, path) == version)
        return;
    /* The listing served to choose this file after all, and the job has since added to it. */
    const char *numbered = kind == EVENT_READ ? path_find_above(ledger->numbered, path) : NULL;
    if (numbered)
        ledger_put(ledger, ledger_name_of(&scope, ledger, "%/", numbered), NULL);
    const char *tree = path_find_above(ledger->trees, path);
    if (tree) {
        ledger_check_member(ledger, tree, path);
        return;
    }

    const bool is_file = version != VERSION_ABSENT && !version_is_directory(version);
    const bool is_source =
        is_file && kind != EVENT_LIST &&
        (json_object_get(plan->code, path) ||
         (!is_fixed && kind != EVENT_TEXT && (source_is_python(path) || source_is_shell(path))));
    const char *name = ledger_name_of(&scope, ledger,
                                      is_source            ? "code:%"
                                      : kind == EVENT_LIST ? "%/"
                                                           : "%",
                                      path);
    const bool is_first = !json_object_get(ledger->versions, name);
    /* Python only probes a module whose bytecode it has. */
    const bool is_first_read =
        (kind == EVENT_READ || is_source) && (is_first || json_object_get(ledger->probed, name));
    if (kind == EVENT_PROBE && version != VERSION_ABSENT && !is_source)
        path_set_add(ledger->asked, name);
    if (kind != EVENT_PROBE)
        json_object_del(ledger->probed, name);
    else if (is_first)
        path_set_add(ledger->probed, name);
    if (is_file && !is_fixed && is_first_read)
        add_mentioned_variables(ledger, path);
    if (!is_new_version(ledger, name, version))
        return;

    /* The job has seen two versions of its code, or another config than the one in the ID. */
    if (is_source ? json_object_get(ledger->sources, path) != NULL : is_fixed)
        ledger_put(ledger, name, NULL);
    else if (is_source)
        set_number(ledger->sources, path, (json_int_t)version);
    else
        ledger_put(ledger, name, digest_at_version(&scope, ledger, kind, name, path, version));
    if (is_first && !is_source)
        count_member(ledger, path);
}

void ledger_add_settings(struct ledger *ledger, const char *path, uint64_t version)
{
    SCOPE(scope);
    const char *name = ledger_name_of(&scope, ledger, "settings:%", path);
    const char *digest = inputs_digest(&scope, ledger->plan->project, name);
    ledger_put(ledger, name, path_version(path) == version ? digest : NULL);
}

static void forget_probe(struct ledger *ledger, const char *name)
{
    if (json_object_del(ledger->probed, name) == 0) {
        json_object_del(ledger->inputs, name);
        json_object_del(ledger->versions, name);
    }
}

static bool has_read_below(const struct ledger *ledger, const char *listing)
{
    const char *name;
    const json_t *digest;
    json_object_foreach (ledger->inputs, name, digest)
        if (strncmp(name, listing, strlen(listing)) == 0 && name[strlen(listing)] &&
            !json_object_get(ledger->probed, name))
            return true;
    return false;
}

/* Loggers list their directory only to number the next one in it, as version_3 or exp4. */
static void forget_numbering(struct ledger *ledger, const char *made)
{
    SCOPE(scope);
    const char *parent = path_parent(&scope, made),
               *listing = ledger_name_of(&scope, ledger, "%/", parent);
    if (name_matches(basename(made), "?(version|exp|run|train)?([-_])+([0-9])") &&
        strcmp(parent, ledger->plan->project->root) != 0 && !has_read_below(ledger, listing)) {
        if (json_object_del(ledger->inputs, listing) == 0)
            path_set_add(ledger->numbered, parent);
        json_object_del(ledger->versions, listing);
    }
}

static void spoil_listing(struct ledger *ledger, const char *directory)
{
    SCOPE(scope);
    const char *name = ledger_name_of(&scope, ledger, "%/", directory);
    if (json_object_get(ledger->inputs, name))
        ledger_put(ledger, name, NULL);
}

void ledger_note_entry(struct ledger *ledger, const char *path)
{
    SCOPE(scope);
    const char *directory = path_parent(&scope, path);
    path_set_add(ledger->written, directory);
    if (!json_object_get(ledger->overtaken, directory))
        return;
    if (strcmp(basename(path), "__pycache__") == 0)
        json_object_set_new_nocheck(ledger->overtaken, directory, json_false());
    else
        spoil_listing(ledger, directory);
}

void ledger_close_listings(struct ledger *ledger)
{
    const char *path;
    const json_t *is_unexplained;
    json_object_foreach (ledger->overtaken, path, is_unexplained)
        if (json_is_true(is_unexplained))
            spoil_listing(ledger, path);
}

void ledger_note_write(struct ledger *ledger, const char *path, uint64_t version)
{
    SCOPE(scope);
    if (version_is_directory(version))
        forget_numbering(ledger, path);
    if (path[1])
        ledger_note_entry(ledger, path);
    for (const char *up = path; up && up[1]; up = path_parent(&scope, up))
        forget_probe(ledger, ledger_name_of(&scope, ledger, "%", up));
}

void ledger_add_text(struct ledger *ledger, const char *path, uint64_t version)
{
    SCOPE(scope);
    const char *name = ledger_name_of(&scope, ledger, "%", path);
    ledger_put(ledger, name, digest_at_version(&scope, ledger, EVENT_READ, name, path, version));
}

void ledger_add_startup(struct ledger *ledger)
{
    SCOPE(scope);
    const char *name;
    const json_t *unused;
    json_object_foreach (ledger->variables, name, unused)
        ledger_add_name(ledger, scope_format(&scope, "startup:%s", name));
}

void ledger_add_statuses(struct ledger *ledger, bool times, bool modes, bool of_opened)
{
    SCOPE(scope);
    const char *name;
    const json_t *unused;
    if (!times && !modes)
        return;
    json_t *before = scope_json(&scope, json_copy(ledger->inputs));
    json_object_foreach (before, name, unused) {
        SCOPE(scratch);
        struct bytes rest = bytes_of(name);
        /* Python asks about all the source that it imports, so that in the ID is left out. */
        const bool is_found_code =
            bytes_skip(&rest, "code:") &&
            !json_object_get(ledger->plan->code,
                             project_path_of(&scratch, ledger->plan->project, rest.data));
        const bool is_opened = of_opened && name[strcspn(name, ":/")] != ':';
        if (!is_found_code && !is_opened && !json_object_get(ledger->asked, name) &&
            !name_matches(name, "*/\\*\\*"))
            continue;
        if (times)
            ledger_add_name(ledger, scope_format(&scratch, "time:%s", rest.data));
        if (modes)
            ledger_add_name(ledger, scope_format(&scratch, "mode:%s", rest.data));
    }
}
