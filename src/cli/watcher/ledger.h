/*
 * The inputs that a job's use of files has given so far.
 *
 * A digest must be that of the bytes which the job read, but we digest a file some time after the
 * job opened it. So each event carries the file's version, and the digest is kept only if the file
 * still has that version afterwards. Otherwise the input is "changed", and serves nobody. Without
 * this check, a file that was edited during training would vouch for a result made from the old
 * one.
 */
#pragma once

#include "cli/watcher/plan.h"
#include "watch/event.h"

#include <time.h>

/* Paths are absolute, and spelt as the job spelt them, so that links keep their names. */
struct ledger {
    const struct watch_plan *plan;
    struct timespec started; /* when the job did */
    json_t *inputs;          /* digests by name */

    json_t *texts;      /* the set of strings in code that was found at run time, for the caller */
    bool tries_imports; /* some of the code imports a computed name, and lets that fail */

    bool reads_docstrings, reads_source; /* some of the code does, of other modules too */

    bool has_found_code; /* the job has run code that is not in the ID */

    json_t *variables; /* the set of those that all the code reads */
    json_t *installed; /* the set of installed files that have been searched for variables */
    json_t *pointers;  /* the set of installed files that may point to a checkout */
    json_t *asked;     /* the set of names that were asked about at all */
    json_t *versions;  /* by name, the version that was digested */
    json_t *probed;    /* the set of names that were only asked about, and not read */
    json_t *sources;   /* by path, the version of each file of code that awaits its digest */
    json_t *members;   /* by directory, how many inputs lie below it */
    json_t *branches;  /* by directory, how many of its own entries lead to those */
    json_t *numbered;  /* the set of directories that were listed only to number a new one */
    json_t *trees;     /* the set of directories that each count as one input */
    json_t *overtaken; /* by directory that changed between its listing and its digest, whether that
                          is still unexplained */
    json_t *written;   /* the set of directories in which the job has made or removed something */
};

void ledger_open(struct scope *scope, const struct watch_plan *plan, struct ledger *ledger);

/* Counts a read, a probe or a listing of something that had `version` at the time. */
void ledger_add(struct ledger *ledger, enum event_kind kind, const char *path, uint64_t version);

/* Counts an input that is not a file, such as stdin:, as it is now. */
void ledger_add_name(struct ledger *ledger, const char *name);

/* Counts a file that was not as the job took it to be, so that the result serves nobody. */
void ledger_add_changed(struct ledger *ledger, const char *path);

/* Counts the bytes of a file in `code`, which a program has read as text. */
void ledger_add_text(struct ledger *ledger, const char *path, uint64_t version);

/* Counts the back-up files and the logs in each listing from which the job may take them. */
void ledger_add_spares(struct ledger *ledger);

/* Counts a variable that a program has asked for, unless it only concerns the machine or a tool. */
void ledger_add_variable(struct ledger *ledger, const char *variable);

/* Counts a directory as one input. False if it cannot be one. */
bool ledger_add_tree(struct ledger *ledger, const char *directory);

/* For a read in a tree that was digested earlier: the tree has changed if the file is newer. */
void ledger_check_member(struct ledger *ledger, const char *tree, const char *path);

/* Notes that the job wrote there. Asking first whether its output exists was then no input. */
void ledger_note_write(struct ledger *ledger, const char *path, uint64_t version);

/* Notes that the job made or removed it, so that its directory's new version is the job's doing. */
void ledger_note_entry(struct ledger *ledger, const char *path);

/* Once the events so far are in: a listing has changed if it was overtaken by more than bytecode.
 */
void ledger_close_listings(struct ledger *ledger);

/* Counts the settings in a .env file that had `version` when the job used it. */
void ledger_add_settings(struct ledger *ledger, const char *path, uint64_t version);

/* Counts what the user's start-up files give to each variable that the code reads. */
void ledger_add_startup(struct ledger *ledger);

/* Counts the time or the mode of each file that was asked about, or also of each that was opened.
 */
void ledger_add_statuses(struct ledger *ledger, bool times, bool modes, bool of_opened);

/* The name of the input for a path. In `form`, such as "code:%", the % stands for it. */
const char *ledger_name_of(struct scope *scope, const struct ledger *ledger, const char *form,
                           const char *path);

/* An input that has had two digests in one job has changed. So has one whose digest is NULL. */
void ledger_put(struct ledger *ledger, const char *name, const char *digest);

/* Puts each of an array of names, with its present digest. */
void ledger_put_all(struct ledger *ledger, const json_t *names);

/* ledger_code.c */

/* Notes whether the text of some code tries imports, or reads docstrings or source. */
void ledger_note_habits(struct ledger *ledger, const char *code);

/* Counts that the other `searched` directories have no module of a name that was found in one. */
void ledger_add_rivals(struct ledger *ledger, const json_t *searched);

/* Counts Python source by its bytes as well, if the code reads what its syntax leaves out. */
void ledger_add_wording(struct ledger *ledger);

/* Digests the code among what was added, all at once. Until then `inputs` lacks it. */
void ledger_settle(struct ledger *ledger);
