/*
 * What a job takes from the network. The next launch cannot check it, so a result that was made
 * with a connection serves nobody, unless that connection is known to be safe or the user vouches
 * for its host.
 */
#pragma once

#include "cli/watcher/plan.h"
#include "watch/event.h"

struct connections {
    json_t *names;     /* by address, the host name that the job last found it under */
    json_t *ports;     /* the set of those on which the job itself listens */
    json_t *hosts;     /* the set of other machines that count */
    json_t *listeners; /* the set of trackers and chat rooms that the job's own code has called */
    json_t *local;     /* by port, the host of each connection within this machine that may count */
    json_t *commits;   /* the set of those on a hub whose files the job has used */
    json_t *receipts;  /* the set of files that give the commit of a download outside the cache */
    bool has_reached_hub; /* through huggingface_hub */
    bool has_asked_hub;   /* what a repository holds */
    bool has_used_branch; /* it has looked up a branch or a tag in the hub's cache */
};

void connections_open(struct scope *scope, struct connections *connections);

/* Takes an event of the kind EVENT_CONNECT, EVENT_LISTEN or EVENT_RESOLVE. */
void connections_note(struct connections *connections, const struct watch_plan *plan,
                      enum event_kind kind, const char *text);

/* Takes the path of any file that the job has used. */
void connections_note_file(struct connections *connections, const struct event *event,
                           const char *path);

/* Adds network:HOST to `inputs` for each host that counts. A tracker's does if the job
 * `uses_replies`. */
void connections_add_inputs(const struct connections *connections, const struct watch_plan *plan,
                            bool uses_replies, json_t *inputs);
