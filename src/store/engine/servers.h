/* The record of running servers, which sql/code/210_servers.sql keeps. */
#pragma once

#include "store/engine/session.h"

/* Adds or renews this server's row. A server that cannot do so must stop serving. */
bool servers_mark_running(struct session *session, struct error *err);

bool servers_mark_stopped(struct session *session, struct error *err);

/* Drops the code schemas of the releases that no server runs. */
bool servers_drop_unused_code(struct session *session, struct error *err);
