/*
 * Servers of different releases share a database while it is upgraded. Two rules make that safe.
 * A migration only adds to the tables, so older code goes on working with them. And each release
 * loads its functions into a schema of its own, named by a digest of its SQL, so no server ever
 * calls another release's. A migration that cannot keep the first rule calls
 * retire_versions_before, which takes the older code away; this file then refuses to load it again.
 *
 * A migration locks tables that other servers are using. While it waits for a lock, all later
 * users of that table queue behind it, and it may hold another lock that they need. So it waits
 * only briefly, then rolls back and tries again. Without that, one long reader such as pg_dump
 * would stall every request, and a deadlock could fail a request rather than the migration.
 */
#include "store/engine/migrate.h"

#include "base/asset.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/engine/settings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MIGRATIONS "sql/migrations/"
#define NUMBERED MIGRATIONS "0"
#define FROM_FORMAT_1 MIGRATIONS "from_format_1.sql"
#define CODE "sql/code/"

enum {
    MAX_SECONDS = 3600,
    MAX_PAUSE_SECONDS = 4,
    OLDEST_POSTGRESQL = 15,
    FORMAT_1_VERSION = 18,
    BASELINE_VERSION = 19
};

static int64_t version_of(const struct asset *migration)
{
    return strtol(migration->path + strlen(MIGRATIONS), NULL, 10);
}

static int64_t own_version(void)
{
    int64_t version = 0;
    for (const struct asset *migration = NULL; (migration = asset_next(NUMBERED, migration));)
        version = version_of(migration);
    return version;
}

/* Views are bound to the tables of one schema, so that schema's name is part of the digest. */
static void name_code_schema(struct database *database, struct bytes table_schema)
{
    SCOPE(scope);
    struct buffer all = {.scope = &scope};
    buffer_add_bytes(&all, table_schema);
    for (const struct asset *file = NULL; (file = asset_next("sql/", file));)
        buffer_add_bytes(&all, file->content);
    const struct id digest = id_of(buffer_bytes(&all));
    snprintf(database->code_schema, sizeof database->code_schema, "expid_%.*s", ID_SHORT_DIGITS,
             id_hex(&digest).text);
}

static bool check_settings(struct row found, struct error *err)
{
    if (row_integer(found, "major") < OLDEST_POSTGRESQL)
        return error_set(err, ERROR_SYSTEM,
                         "the database is PostgreSQL %lld, and must be %d or later",
                         (long long)row_integer(found, "major"), OLDEST_POSTGRESQL);
    if (strcmp(row_text(found, "encoding"), "UTF8") != 0)
        return error_set(err, ERROR_SYSTEM, "the database's encoding is %s, and must be UTF8",
                         row_text(found, "encoding"));
    /* A statement that follows a lock must see what the lock's last holder wrote. */
    if (strcmp(row_text(found, "isolation"), "read committed") != 0)
        return error_set(err, ERROR_SYSTEM,
                         "the database's default_transaction_isolation must be 'read committed'");
    return true;
}

/* One server at a time migrates or loads code. Only the wait for that turn may be long. */
static bool begin(struct session *session, struct error *err)
{
    return session_script(session,
                          "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';"
                          "SELECT pg_advisory_xact_lock(hashtext('expid'), 0);"
                          "SET LOCAL lock_timeout = '250ms'",
                          err);
}

static bool apply_one(struct session *session, const struct asset *script, int64_t version,
                      struct error *err)
{
    return (session_script(session, script->content.data, err) &&
            session_query(session, NULL, "INSERT INTO migration (version) VALUES ($version)",
                          PARAMS({"version", param_integer(version)}), NULL, err)) ||
           error_wrap(err, "applying %s", script->path);
}

static bool apply_after(struct session *session, int64_t version, struct error *err)
{
    if (version >= own_version())
        return true;
    if (version > 0 && version < FORMAT_1_VERSION)
        return error_set(err, ERROR_SYSTEM,
                         "the database is at version %lld, which no release of expid has made",
                         (long long)version);

    /* Writers wait at their own lock, before they hold any table that a migration may want. */
    if (!session_script(session, "SELECT pg_advisory_xact_lock(hashtext('expid'), 1)", err))
        return false;
    for (const struct asset *migration = NULL; (migration = asset_next(NUMBERED, migration));) {
        const int64_t next = version_of(migration);
        const bool leaves_format_1 = version == FORMAT_1_VERSION && next == BASELINE_VERSION;
        const struct asset *script = leaves_format_1 ? asset_next(FROM_FORMAT_1, NULL) : migration;
        if (next > version && !apply_one(session, script, next, err))
            return false;
    }
    return true;
}

static bool create_code(struct session *session, struct error *err)
{
    static const char record[] = "INSERT INTO code_schema (name, version) VALUES ($name, $version) "
                                 "ON CONFLICT (name) DO UPDATE SET loaded = now()";
    SCOPE(scope);
    const char *name = session->database->code_schema;
    const char *create =
        scope_format(&scope, "DROP SCHEMA IF EXISTS %s CASCADE; CREATE SCHEMA %s", name, name);
    if (!session_script(session, create, err))
        return error_wrap(err, "creating the schema %s", name);
    for (const struct asset *file = NULL; (file = asset_next(CODE, file));)
        if (!session_script(session, file->content.data, err))
            return error_wrap(err, "loading %s", file->path);
    return session_query(
        session, NULL, record,
        PARAMS({"name", param_text(name)}, {"version", param_integer(own_version())}), NULL, err);
}

static bool load_code(struct session *session, struct error *err)
{
    static const char look[] =
        "SELECT oldest_version, (SELECT max(version) FROM migration) AS version,"
        "       EXISTS (SELECT FROM code_schema JOIN pg_namespace ON nspname = name"
        "               WHERE name = $name) AS is_loaded FROM compatibility";
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, look,
                       PARAMS({"name", param_text(session->database->code_schema)}), &rows, err))
        return false;
    if (rows.count == 0)
        return error_set(err, ERROR_SYSTEM, "the database's table 'compatibility' is empty");

    const struct row found = rows_at(rows, 0);
    if (row_integer(found, "oldest_version") > own_version())
        return error_set(err, ERROR_SYSTEM,
                         "the database needs a newer expid, of schema version %lld or later, and "
                         "this one has %lld; upgrade expid",
                         (long long)row_integer(found, "oldest_version"), (long long)own_version());
    if (row_integer(found, "version") < own_version())
        return error_set(err, ERROR_SYSTEM,
                         "the database has gone back to schema version %lld; restart this server "
                         "to migrate it",
                         (long long)row_integer(found, "version"));
    return row_bool(found, "is_loaded") || create_code(session, err);
}

static bool try_once(struct session *session, struct database *database, struct error *err)
{
    static const char create[] =
        "CREATE TABLE IF NOT EXISTS migration ("
        "    version bigint PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())";
    static const char look[] =
        "SELECT max(version) AS version, current_setting('server_encoding') AS encoding, "
        "current_setting('server_version_num')::integer / 10000 AS major, "
        "current_setting('transaction_isolation') AS isolation, "
        "current_schema()::text AS table_schema FROM migration";

    SCOPE(scope);
    struct rows rows;
    if (!begin(session, err) || !session_script(session, create, err) ||
        !session_query(session, &scope, look, NO_PARAMS, &rows, err) ||
        !check_settings(rows_at(rows, 0), err))
        return false;

    const int64_t version = row_integer(rows_at(rows, 0), "version");
    name_code_schema(database, row_bytes(rows_at(rows, 0), "table_schema"));
    if (!apply_after(session, version, err) || !load_code(session, err) ||
        !settings_reserve_built_ins(session, err) || !session_script(session, "COMMIT", err))
        return false;
    if (version < own_version())
        log_event(LOG_INFO, "database.migrated", "from version %lld to %lld", (long long)version,
                  (long long)own_version());
    return true;
}

bool migrate(struct database *database, struct error *err)
{
    const double deadline = clock_now() + MAX_SECONDS;
    double pause = 0.25;
    for (;;) {
        struct session session = {.database = database, .timeout = MAX_SECONDS};
        const bool ok = try_once(&session, database, err);
        session_close(&session);
        if (ok || session.obstacle != OBSTACLE_LOCK || clock_now() > deadline)
            return ok;
        log_event(LOG_WARNING, "database.busy",
                  "the migration gave way to another transaction, and tries again in %g seconds",
                  pause);
        clock_sleep(pause);
        pause = fmin(2 * pause, MAX_PAUSE_SECONDS);
    }
}

bool migrate_reload_code(struct session *session, struct error *err)
{
    if (!begin(session, err) || !load_code(session, err) || !session_script(session, "COMMIT", err))
        return false;
    log_event(LOG_INFO, "database.reloaded", "the schema %s had gone, and is loaded again",
              session->database->code_schema);
    return true;
}
