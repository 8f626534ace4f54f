/* For the commands that a job runs inside `expid run`, whose journal is named by EXPID_JOURNAL. */
#pragma once

#include "cli/journal/send.h"
#include "cli/remote/remote.h"

/* As remote_open. Inside an offline launch it needs no token, and any call fails at once. */
bool inside_open(const struct invocation *call, struct remote *remote, struct error *err);

/* Whether `claim`, which may be NULL, is that of the `expid run` around this process. */
bool inside_find_journal(struct scope *scope, const char *claim, struct journal *journal);

/*
 * Writes `remote->body`, and sets `remote->reply`. Unless `is_supervised`, the journal is on
 * another machine than `expid run`, and so this also tries to send it.
 */
bool inside_write(struct remote *remote, const struct journal *journal, struct journal_write write,
                  bool is_supervised, struct error *err);
