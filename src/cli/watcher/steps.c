#include "cli/watcher/steps.h"

#include "cli/output/print.h"
#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "config/members.h"

#include <unistd.h>

void steps_open(struct scope *scope, struct steps *steps)
{
    *steps = (struct steps){.programs = scope_json(scope, json_object()),
                            .names = scope_json(scope, json_object()),
                            .scripts = scope_json(scope, json_object()),
                            .failed = scope_json(scope, json_array())};
}

void steps_note_program(struct steps *steps, const struct event *event, const char *program)
{
    SCOPE(scope);
    const char *process = scope_format(&scope, "%d", event->pid);
    if (event->kind == EVENT_WATCHED) {
        json_object_set_new(steps->programs, process, json_string_nocheck(program));
        json_object_del(steps->names, process);
        if (name_matches(program, "@(torchrun|accelerate|deepspeed|srun|mpirun|Rscript|julia)"))
            json_object_set_new(steps->names, process, json_string(program));
    }
    json_t *step = json_object_get(steps->names, process);
    if (!step && event->kind == EVENT_KILLED)
        step = json_object_get(steps->scripts, process);
    /* Other programs, such as Ray's, kill their workers when they are done with them. */
    if (event->kind >= EVENT_FAILED && step &&
        name_matches(program,
                     "@(?(ba|da|k|z)sh|*.@(sh|sbatch|slurm)|make|time?(out)|xargs|python*)"))
        json_array_append(steps->failed, step);
    if (event->kind >= EVENT_ENDED) {
        json_object_del(steps->names, process);
        json_object_del(steps->scripts, process);
        json_object_del(steps->programs, process);
    }
}

void steps_note_read(struct steps *steps, int32_t pid, const char *path)
{
    SCOPE(scope);
    const char *process = scope_format(&scope, "%d", pid), *name = basename(path);
    const char *program = member_text(steps->programs, process);
    if (!program || json_object_get(steps->names, process))
        return;
    const bool is_python = name_matches(program, "python*");
    const bool is_itself = strcmp(program, name) == 0;
    const bool is_script =
        (is_itself || name_matches(program, "?(ba|da|k|z)sh")) && source_is_shell(path);
    const char *called = is_python && !name_matches(name, "*.py") ? program : name;
    if (is_python || is_itself || is_script)
        json_object_set_new(is_script ? steps->scripts : steps->names, process,
                            json_string(print_safe(&scope, bytes_of(called))));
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
