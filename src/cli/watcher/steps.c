#include "cli/watcher/steps.h"

#include "cli/output/print.h"
#include "cli/project/paths.h"
#include "config/members.h"

void steps_open(struct scope *scope, struct steps *steps)
{
    *steps = (struct steps){.programs = scope_json(scope, json_object()),
                            .names = scope_json(scope, json_object()),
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
    /* Other programs, such as a pool of workers, deal with their children's failures. */
    if (event->kind == EVENT_FAILED && json_object_get(steps->names, process) &&
        name_matches(program, "@(?(ba|da|k|z)sh|*.@(sh|sbatch|slurm)|make|timeout|time|xargs)"))
        json_array_append(steps->failed, json_object_get(steps->names, process));
}

void steps_note_source(struct steps *steps, int32_t pid, const char *path)
{
    SCOPE(scope);
    const char *process = scope_format(&scope, "%d", pid);
    const char *program = member_text(steps->programs, process);
    if (program && name_matches(program, "@(python*|*.py)") &&
        !json_object_get(steps->names, process))
        json_object_set_new(steps->names, process,
                            json_string(print_safe(&scope, bytes_of(basename(path)))));
}
