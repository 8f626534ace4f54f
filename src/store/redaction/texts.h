/* Goes through every stored text, table by table, and can write changed ones back. */
#pragma once

#include "store/engine/session.h"

struct text_column {
    const char *name;
    enum {
        FORM_TEXT,
        FORM_JSON,
        FORM_JSON_TEXT,
        FORM_PREIMAGE,
        FORM_FIXED,
    } form; /* see sql/code/185_redactions.sql */
};

struct text_table {
    const char *name;
    struct text_column *columns;
    size_t width;
    json_t *places; /* of the rows that have been noted */
};

struct text_tables {
    struct text_table *items;
    size_t count;
};

bool texts_list(struct session *session, struct scope *scope, struct text_tables *tables,
                struct error *err);

/* A row under a visit. Its columns are read with row_bytes, and all but a preimage are text. */
struct text_row {
    struct scope *scope; /* lasts for the visit */
    const struct text_table *table;
    struct row row;
    struct buffer changes;
};

/* Gives a column a new value, in the form in which it was read. */
void texts_set(struct text_row *row, const char *column, struct bytes value);

struct text_walk {
    /* If not NULL, a code.present_xid(). Only later rows, and noted ones, are then visited. */
    const char *since;
    bool writes; /* if not, a row that a visit would change is only noted */
    bool (*visit)(void *context, struct text_row *row, struct error *err);
    void *context;
    json_t *changed; /* if not NULL, gets for each table how many rows changed or were noted */
};

/* It must be called in a transaction. */
bool texts_walk(struct session *session, const struct text_tables *tables,
                const struct text_walk *walk, struct error *err);
