/*
 * A statement's text and parameters, and how the two are joined.
 *
 * Three things in the text are filled in before it is sent:
 *   $name   the parameter of that name;
 *   $*      all the parameters, as the named arguments of a function. PostgreSQL matches them with
 *           the function's own, so their order does not matter and a wrong name is an error;
 *   code.   the schema that holds this release's sql/code/. Naming it in each statement, rather
 * than in a search_path, leaves no state on the connection, which a pooler may swap. They are
 * filled in wherever they stand, even between quotes. Values never enter the text.
 */
#pragma once

#include "store/engine/param.h"

enum {
    STATEMENT_MAX_PARAMS = 100 /* as many as a function of PostgreSQL's can take */
};

/* The parameters are in binary form, and borrowed. A name is its prefix and then the rest. */
struct statement {
    const char *sql;
    int count;
    const char *prefixes[STATEMENT_MAX_PARAMS];
    const char *names[STATEMENT_MAX_PARAMS];
    unsigned types[STATEMENT_MAX_PARAMS];
    const char *values[STATEMENT_MAX_PARAMS];
    int sizes[STATEMENT_MAX_PARAMS];
};

/* A value without data is NULL. A type of 0 is left to PostgreSQL. */
void statement_bind(struct statement *statement, const char *prefix, const char *name,
                    unsigned type, struct bytes value);

/* Binds each value of a table that has one row, or none. */
void statement_bind_row(struct statement *statement, const struct table *table);

/* The text to send. A `$` that names no parameter stays, so a script's `$$` is safe. */
const char *statement_text(struct scope *scope, const struct statement *statement,
                           const char *code_schema);
