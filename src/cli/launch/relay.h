/*
 * Passes the job's error output on, and remembers its end, which says why an attempt failed.
 *
 * The job must not notice. If our standard error is a terminal, it gets a terminal of the same
 * size. If our standard output leads to the same place, that is passed on too, so that the order of
 * the two is kept. And the relay is a process of its own that ignores signals, so that it serves
 * the job while that saves a last checkpoint, and any process of it that outlives us.
 */
#pragma once

#include "base/bytes.h"

enum {
    RELAY_KEPT = 8192
};

struct relay {
    int input;       /* what the job writes to; -1 if its streams are left alone */
    bool has_stdout; /* whether the job's standard output goes there too */
    int control;     /* a socket to the relay's process, or -1 */
    size_t size;
    char kept[RELAY_KEPT];
};

/* Call it with all signals blocked. If it fails, the job just keeps our streams. */
void relay_open(struct relay *relay);

/* In the job's process, before exec. */
void relay_attach(const struct relay *relay);

/* In ours, once the job has been started or has failed to. */
void relay_detach(struct relay *relay);

/* Waits up to `seconds` until all that the job has written is passed on. False if it is not yet. */
bool relay_flush(struct relay *relay, double seconds);

/* After relay_flush: the last of the output. It begins with a whole line. */
struct bytes relay_tail(const struct relay *relay);
