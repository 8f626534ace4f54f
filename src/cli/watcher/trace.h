/*
 * From a job's events to its inputs: which paths count, and whether the events tell the whole
 * story.
 *
 * The library sees nothing of a static program, a container or another machine, and a read that it
 * misses would be a false hit. So its events are trusted only if every program that the job ran has
 * answered, and it saw the job open its code. Otherwise all the project's files count too.
 */
#pragma once

#include "cli/watcher/config_use.h"
#include "cli/watcher/connections.h"
#include "cli/watcher/labels.h"
#include "cli/watcher/ledger.h"
#include "cli/watcher/leftovers.h"
#include "cli/watcher/scratch.h"
#include "cli/watcher/steps.h"
#include "cli/watcher/streams.h"
#include "cli/watcher/survey.h"

/* It serves one thread at a time. Paths in its sets have their links resolved. */
struct trace {
    struct scope scope;
    const struct watch_plan *plan;
    struct survey survey;
    struct ledger seen;
    struct ledger tracked; /* filled once the job turns out not to be seen */
    struct leftovers leftovers;
    struct scratch_files *scratch;
    struct streams streams;
    struct connections connections;
    struct config_use config_use;
    struct labels labels;
    struct steps steps;
    bool has_read_startup; /* of a shell, such as ~/.bash_profile */
    bool has_tracked;
    bool has_named;

    json_t *own;     /* the set of paths whose content is the job's own work */
    json_t *touched; /* the set of those that it has added to */
    json_t *filled;  /* by directory, the set of names that it has written since it listed that */
    json_t *passed;  /* the set of directories far from the project that it asked about */
    json_t *moved;   /* by directory that it moved there, whether that holds only its own work */
    bool has_moved_others; /* it has moved a directory that it did not make */
    json_t *searched;      /* by directory in which Python looked for modules, its version then */
    json_t *import_path;   /* the directories outside the project that were searched for modules */
    json_t *aliases;       /* by directory, a link that the job reached it through */
    json_t *search_path;   /* the set of the directories in PATH */
    json_t *directories;   /* what each directory resolves to; null if it is installed software */

    json_t *programs;   /* by "PID NAME", whether that program has yet to answer */
    const char *unseen; /* the first program that said it cannot be followed */
    json_t *proofs;     /* the set of code files, any of which shows that the job was seen */
    json_t *trackers;   /* the runs that the job has started in W&B or MLflow, by ID */
    bool has_opened_code;
};

/* Call it before the job starts. The scope owns the trace. */
struct trace *trace_open(struct scope *scope, const struct watch_plan *plan);

/* Notes a program that was started by us, and so was not announced by the library. */
void trace_expect(struct trace *trace, int32_t pid, const char *program);

void trace_add(struct trace *trace, const struct event *event, const char *text);

/* The path with its links resolved, or NULL if it lies in installed software. */
const char *trace_resolve(struct scope *scope, struct trace *trace, const char *path, bool is_link);

/* Whether the job's use of such a path counts for nothing, or counts as a stage's output. */
bool trace_is_settled(struct trace *trace, enum event_kind kind, const char *real);

/* Digests whatever still awaits that. */
void trace_settle(struct trace *trace);

/* A program that has been announced and has not answered, or NULL. */
const char *trace_find_silent_program(const struct trace *trace);

/* Whether there is one, and its answer could still matter. */
bool trace_awaits_program(const struct trace *trace);

/* Gives a new reference to {"inputs", "trackers", "failed", "running", "unseen"}. The last three
 * may be null. Two name a step, and `unseen` is a sentence. */
json_t *trace_report(struct trace *trace);
