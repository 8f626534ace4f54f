/*
 * Editable installs. `pip install -e` leaves a file among the installed packages that says which
 * checkout a package comes from. If it is pointed at another, the job runs other code, though none
 * of the files that it read before has changed.
 */
#pragma once

#include "cli/project/project.h"

/* Whether an installed file may be such a pointer. */
bool editable_is_pointer(const char *path);

/* Whether the pointer at `path` leads to any file in the set `code`. */
bool editable_leads_to(const char *path, const json_t *code);

/* The path of the pointer of that name that the command's Python has, or NULL. */
const char *editable_find(struct scope *scope, const struct project *project, const char *name);

/* The digest of what that gives, or NULL for NULL. It is the same for all who have installed their
 * own checkout. */
const char *editable_digest(struct scope *scope, const struct project *project, const char *path);
