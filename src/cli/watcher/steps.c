#include "cli/watcher/steps.h"

#include "cli/output/print.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "config/members.h"

#include <ctype.h>
#include <unistd.h>

void steps_open(struct scope *scope, const char *code, struct steps *steps)
{
    *steps = (struct steps){.code = code,
                            .programs = scope_json(scope, json_object()),
                            .names = scope_json(scope, json_object()),
                            .scripts = scope_json(scope, json_object()),
                            .readers = scope_json(scope, json_object()),
                            .unheard = scope_json(scope, json_object()),
                            .stopped = scope_json(scope, json_object()),
                            .failed = scope_json(scope, json_array())};
}

/* Whether the code runs the script only as a condition, so that its status is an answer. */
static bool is_question(const struct steps *steps, const char *script)
{
    bool is_asked = false;
    for (const char *at = steps->code; (at = strstr(at, script)); at++) {
        SCOPE(scope);
        if ((at > steps->code && isalpha((unsigned char)at[-1])) ||
            isalpha((unsigned char)at[strlen(script)]))
            continue;
        const char *line = memrchr(steps->code, '\n', (size_t)(at - steps->code));
        line = line ? line + 1 : steps->code;
        if (!script_matches(scope_text(&scope, (struct bytes){line, (size_t)(at - line)}),
                            "(^|[ \t;])(if|elif|while|until) [^;]*$"))
            return false;
        is_asked = true;
    }
    return is_asked;
}

/* With status 1, `jq -e` says no, and so does an awk that serves as a test. Errors have others. */
static bool says_no(const struct steps *steps, const char *tool, uint64_t status)
{
    return status == 1 &&
           (strcmp(tool, "jq") == 0 ||
            (name_matches(tool, "?([gm])awk") &&
             script_matches(steps->code, "\\<(if|elif|while|until) [^;\n]*awk [^\n]*exit|"
                                         "awk [^\n]*exit[^\n]*[\"'][^\"'|\n]*(&&|\\|\\|)")));
}

/* Whether a tool works on the job's data, so that its failure leaves that work half done. */
static bool does_work(const struct steps *steps, const char *process, const char *tool)
{
    const bool gives_answers =
        name_matches(tool, "@(*grep|rg|cmp|diff|test|git|expid|pip*|python*|?(ba|da|k|z)sh|*.sh)");
    const bool reads_a_pipe = name_matches(
        tool, "@(?([gm])awk|sed|sort|shuf|uniq|cut|paste|join|tr|split|tee|jq|perl|iconv|tar|"
              "g?(un)zip|zcat|xz|zstd|bzip2)");
    /* If one of these fails, the command that it was to start has not run, or has failed too. */
    const bool starts_a_step = name_matches(
        tool, "@(flock|setlock|lockfile|lckdo|taskset|numactl|chrt|nice|ionice|prlimit)");
    return !gives_answers &&
           (reads_a_pipe || starts_a_step || json_object_get(steps->readers, process)) &&
           !is_question(steps, tool);
}

/* What to call the process if this event shows that its work is cut short, and otherwise NULL. */
static const char *find_failure(const struct steps *steps, const struct event *event,
                                const char *process, const char *parent)
{
    const char *step = member_text(steps->names, process);
    const char *script = member_text(steps->scripts, process);
    const char *program = member_text(steps->programs, process);
    /* Which processes a group had can no longer be told, so a crash is never put down to that. */
    const bool is_meant = json_object_get(steps->stopped, process) ||
                          (steps->has_stopped_group && event->kind < EVENT_FAILED);
    if (event->kind == EVENT_SIGNALLED)
        return is_meant ? NULL : step ? step : script;
    /* Other programs, such as Ray's, kill their workers when they are done with them. */
    if (event->kind < EVENT_HALTED ||
        !name_matches(parent,
                      "@(?(ba|da|k|z)sh|*.@(sh|sbatch|slurm)|make|time?(out)|xargs|python*)"))
        return NULL;
    if (event->kind >= EVENT_FAILED && step)
        return step;
    if (script && (event->kind == EVENT_KILLED ||
                   (event->kind == EVENT_FAILED && !is_meant && !is_question(steps, script))))
        return script;
    if (event->kind == EVENT_FAILED && !is_meant && !script && program &&
        does_work(steps, process, program) && !json_object_get(steps->unheard, process) &&
        !says_no(steps, program, event->version))
        return program;
    /* The status of another tool or of a subshell may be an answer. A forked worker's is not. */
    if (is_meant || (event->kind == EVENT_FAILED && (program || !name_matches(parent, "python*"))))
        return NULL;
    return step ? step : script ? script : program ? program : parent;
}

void steps_note_program(struct steps *steps, const struct event *event, const char *program)
{
    SCOPE(scope);
    const char *process = scope_format(&scope, "%d", event->pid);
    if (event->kind == EVENT_WATCHED || event->kind == EVENT_EXEC ||
        (event->kind == EVENT_SPAWN && !json_object_get(steps->programs, process)))
        json_object_set_new(steps->programs, process, json_string_nocheck(program));
    if (event->kind == EVENT_WATCHED) {
        json_object_del(steps->names, process);
        if (name_matches(program, "@(torchrun|accelerate|deepspeed|srun|mpirun|Rscript|julia)"))
            json_object_set_new(steps->names, process, json_string(program));
    }
    if (event->kind == EVENT_UNHEARD)
        path_set_add(steps->unheard, process);
    if (event->kind == EVENT_STOPPED) {
        path_set_add(steps->stopped, process);
        steps->has_stopped_group |= event->pid < 0;
    }
    const char *failure = find_failure(steps, event, process, program);
    if (failure)
        json_array_append_new(steps->failed, json_string(print_safe(&scope, bytes_of(failure))));
    if (event->kind >= EVENT_ENDED) {
        json_object_del(steps->names, process);
        json_object_del(steps->scripts, process);
        json_object_del(steps->programs, process);
        json_object_del(steps->readers, process);
        json_object_del(steps->unheard, process);
        json_object_del(steps->stopped, process);
    }
}

void steps_note_read(struct steps *steps, int32_t pid, const char *path)
{
    SCOPE(scope);
    const char *process = scope_format(&scope, "%d", pid), *name = basename(path);
    const char *program = member_text(steps->programs, process);
    if (!program || json_object_get(steps->names, process))
        return;
    path_set_add(steps->readers, process);
    const bool is_python = name_matches(program, "python*");
    const bool is_itself = strcmp(program, name) == 0;
    const bool is_script =
        (is_itself || name_matches(program, "?(ba|da|k|z)sh")) && source_is_shell(path);
    const char *called = is_python && !name_matches(name, "*.py") ? program : name;
    if (is_python || is_itself || is_script)
        json_object_set_new(is_script ? steps->scripts : steps->names, process,
                            json_string(print_safe(&scope, bytes_of(called))));
}

const char *steps_program_of(const struct steps *steps, int32_t pid)
{
    SCOPE(scope);
    const char *program = member_text(steps->programs, scope_format(&scope, "%d", pid));
    return program ? program : "";
}

/* A process that has ended has no program, even before it is reaped. */
static bool is_running(const char *process)
{
    SCOPE(scope);
    char first;
    return readlink(scope_format(&scope, "/proc/%s/exe", process), &first, 1) > 0;
}

json_t *steps_find_running(const struct steps *steps)
{
    const char *process;
    json_t *name;
    json_object_foreach (steps->names, process, name)
        if (is_running(process))
            return name;
    return NULL;
}
