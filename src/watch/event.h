/*
 * What the preloaded library tells `expid run`. Each process of the job appends events to one log:
 * a `struct event`, followed by its text. An append is atomic, so events never interleave, and an
 * event that caused another is ahead of it in the log.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Holds the log's inode number, a space, and a path that opens the log. */
#define EVENT_LOG_VARIABLE "EXPID_WATCH"

/* A process that cannot append an event gives the log this mode, which takes no descriptor. */
#define EVENT_LOG_INCOMPLETE 0600

enum event_kind {
    /* The text of these is an absolute path, as the job spelt it. */
    EVENT_READ,   /* a file was opened for reading */
    EVENT_PROBE,  /* the job asked whether something is there, or found that nothing is */
    EVENT_LIST,   /* a directory was listed */
    EVENT_SEARCH, /* Python listed a directory, to find modules in it */
    EVENT_TEXT,   /* Python source was opened for reading, and not in order to run it */
    EVENT_COMMIT, /* git looked up a commit or its index, to give the job files from there */
    EVENT_STATE,  /* git read the same, only to tell the job about the repository */
    EVENT_LINK,   /* the job asked where a symbolic link points */
    EVENT_DENIED, /* a file could not be run, for its mode */
    EVENT_PIPE,   /* a named pipe was opened for reading */
    EVENT_MOVE,   /* the job moved or linked something to this path */
    EVENT_WRITE,  /* the job made, emptied or removed it, so that what is there now is its own */
    EVENT_CREATE, /* it made a file in a way that fails if there is one */
    EVENT_APPEND, /* it opened a file to add to it. An empty one has the version of an absent one */
    EVENT_TOUCH,  /* it wrote within a file, or tried to make a directory that was there */

    /* The text of these is the name of a program, without its directory. */
    EVENT_EXEC,      /* the process is about to become this program */
    EVENT_SPAWN,     /* it was started as this program, and may have said EVENT_WATCHED already */
    EVENT_WATCHED,   /* the library is in the program, or the attempt to run it failed */
    EVENT_UNSEEN,    /* the program does work that the library cannot see */
    EVENT_GPU,       /* it asked the GPUs' driver, and so may know how many there are */
    EVENT_STOPPED,   /* this program signals the process to stop; if it is negative, that group */
    EVENT_UNHEARD,   /* it is ending, and what read its standard output has ended already */
    EVENT_SIGNALLED, /* the process has caught such a signal, or a thread of it has crashed */
    EVENT_ENDED,     /* this program has found that the process, its child, has ended */
    EVENT_HALTED,    /* the same, if it died of a signal that asks it to stop */
    EVENT_FAILED,    /* the same, if it failed */
    EVENT_KILLED,    /* the same, if it failed by another signal */

    /* The text of these is words, with a blank between them. */
    EVENT_CONNECT,  /* an address, a port, "local" or "remote", and the code that connected */
    EVENT_LISTEN,   /* a port */
    EVENT_RESOLVE,  /* an address, and the host name that gave it */
    EVENT_VARIABLE, /* a name that was given to getenv */
    EVENT_MODULE,   /* the path of an installed Python module or .pth file */
};

struct event {
    uint64_t version; /* of what was at the path, as file_version gives it; or an exit status */
    int32_t pid;
    uint16_t size; /* of the text, with its NUL */
    uint8_t kind;
    bool is_link; /* the last part of the path is a symbolic link */
};

enum {
    VERSION_ABSENT = 0,
    VERSION_UNKNOWN = 4, /* that of a file, which no file now has */
};

/* A number that any edit changes. It is odd for a directory, and never one of those two. */
static inline uint64_t file_version(const struct stat *status)
{
    const int64_t parts[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    uint64_t mixed = 0;
    for (unsigned i = 0; i < sizeof parts / sizeof *parts; i++) {
        mixed = (mixed ^ (uint64_t)parts[i]) * 0x9e3779b97f4a7c15U;
        mixed ^= mixed >> 32;
    }
    return mixed << 2 | 2 | (S_ISDIR(status->st_mode) ? 1 : 0);
}

static inline bool version_is_directory(uint64_t version)
{
    return version & 1;
}
