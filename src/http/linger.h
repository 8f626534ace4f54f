/*
 * Closing a socket with unread input resets it, and a client that is still sending never sees why
 * it was refused. This thread reads such sockets to their end first, for a few seconds at most.
 */
#pragma once

#include "base/scope.h"

struct lingerer;

/* Runs until the scope closes. */
struct lingerer *linger_start(struct scope *scope);

/* Keeps a duplicate of `socket`, unless it has too many. Thread-safe. */
void linger_add(struct lingerer *linger, int socket);
