/*
 * The library that `expid run` preloads into a job, to learn which files the job uses.
 *
 * It runs inside other people's programs, and must not change what they do. Its hooks are called
 * in signal handlers and between vfork and exec, so they take no lock, allocate nothing, keep no
 * descriptor open, and leave errno as the real call set it.
 */
#pragma once

#include "watch/event.h"

#include <dlfcn.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

/* The definition of a function that ours hides. Other libraries may call us before we start. */
#define REAL(name)                                                                                 \
    __extension__({                                                                                \
        static __typeof__(name) *real_;                                                            \
        if (!real_)                                                                                \
            real_ = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                   \
        real_;                                                                                     \
    })

/* Reports `path`, which is relative to the descriptor `directory`, with its present version. */
void report_path(enum event_kind kind, int directory, const char *path);

/* Reports the result of an open with these flags. `fd` is negative if it failed. */
void report_open(int directory, const char *path, int flags, int fd);

/* Reports a successful open, from the address `caller`, if it reads Python source as mere text. */
void report_text(int directory, const char *path, int flags, const void *caller,
                 bool (*runs_it)(const void *));

/* Reports a process that is, or is to be, the program at `path`. */
void report_program(enum event_kind kind, pid_t pid, const char *path);

/* Reports that this program has found that its child has ended, with this exit status. */
void report_end(enum event_kind kind, pid_t child, int status);

/* Reports an event about the network or a variable. `text` is shorter than PATH_MAX. */
void report_words(enum event_kind kind, const char *text);

/* Reports that this program does something that the library cannot follow. */
void report_unseen(void);

/* Whether `expid run` is still there, and within this process's reach. */
bool report_is_heard(void);

/* For the rest of this program, which is git, reports no files but those of EVENT_STATE. */
void report_only_state(void);

/* For the rest of this program, which is git, also reports which commits it looks up. */
void report_commits(void);

/* From now on, reports the names that are given to getenv. */
void variables_listen(void);

/* As getenv, but reports nothing. */
char *variables_find(const char *name);

/* Whether a call from the address `caller` is Python's, which uses fopen for the script to run. */
bool python_is_caller(const void *caller);

/* Whether a call from the address `caller` is Python's, looking for modules or loading them. */
bool python_is_importing(const void *caller);

/* Whether the call is Python's, printing the exception that has ended a thread. */
bool python_is_losing_thread(const void *caller);

/* If the call is Python's, writes " MODULE:FUNCTION" for each installed function that led to it. */
void python_list_callers(const void *caller, char *out, size_t room);
