/* What the text of a shell script, or of a command's word, mentions. Nothing in it is run. */
#pragma once

#include "cli/project/project.h"

/* The text of a script, or "" if it cannot be read. */
const char *script_load(struct scope *scope, const char *path);

/* Adds to the set `names` each variable that the text expands or mentions, unless it never counts.
 */
void script_add_variables(const struct project *project, const char *text, json_t *names);

/* Adds to the set `modules` those that Python source imports; if asked, only in blocks like `try`.
 */
void script_add_imports(const char *text, bool only_in_blocks, json_t *modules);

/* Whether Python source may import a computed name, and go on if there is no such module. */
bool script_tries_imports(const char *text);

/* Whether source says that it reads its standard input. */
bool script_reads_stdin(const char *text);

/* Whether an extended regular expression matches somewhere in the text. */
bool script_matches(const char *text, const char *pattern);

/* Adds to the set `texts` the text itself and each piece of it that may be a path. */
void script_add_pieces(const char *text, json_t *texts);

/* The same for each string in a config. */
void script_add_strings(json_t *value, json_t *texts);
