/* The steps of a job. If it ends well though one has failed or still runs, its result is half made.
 */
#pragma once

#include "base/scope.h"
#include "watch/event.h"

struct steps {
    const char *code;
    json_t *programs; /* by process, the program that it runs */
    json_t *names;    /* by process that runs the job's own code, what to call it */
    json_t *scripts;  /* the same for shell scripts, whose status may be the answer to a question */
    json_t *readers;  /* the set of processes that have read the data or the project's files */
    json_t *unheard;  /* the set of those that ended on a closed pipe */
    json_t *stopped;  /* the set of processes that the job itself has told to stop */
    bool has_stopped_group;
    json_t *failed; /* an array of such names */
};

/* `code` is the text of the job's code and command. */
void steps_open(struct scope *scope, const char *code, struct steps *steps);

/* Takes any event about a program. */
void steps_note_program(struct steps *steps, const struct event *event, const char *program);

/* Notes that a process has opened the data or one of the project's files, which may be its code. */
void steps_note_read(struct steps *steps, int32_t pid, const char *path);

/* The name of a step that is still running, or NULL. */
json_t *steps_find_running(const struct steps *steps);

/* The program that a process runs, or "" if it is a fork that has not run one. */
const char *steps_program_of(const struct steps *steps, int32_t pid);
