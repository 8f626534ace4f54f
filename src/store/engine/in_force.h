/* Reading the equivalences that are in force. */
#pragma once

#include "reuse/keys/equivalence.h"
#include "store/engine/session.h"

/* Reads them, as of one moment, and compiles them. */
bool in_force_read(struct session *session, struct scope *scope, const struct catalog *catalog,
                   struct equivalences *all, struct error *err);

/* Opens the nodes of a text from the SQL function chain_text. They borrow from it. */
bool in_force_open_chain(struct scope *scope, struct bytes text, struct chain *chain,
                         struct error *err);

/* Takes a line from the front of a text whose lines all end in a newline. */
struct bytes in_force_take_line(struct bytes *text);
