#include "store/engine/migrate.h"

#include "base/asset.h"
#include "base/log.h"
#include "store/engine/session.h"

#include <stdlib.h>

#define FOLDER "sql/"
enum {
    MAX_SECONDS = 3600,
    OLDEST_POSTGRESQL = 15
};

static int64_t version_of(const struct asset *migration)
{
    return strtol(migration->path + strlen(FOLDER), NULL, 10);
}

static int64_t latest_version(void)
{
    int64_t version = 0;
    for (const struct asset *migration = NULL; (migration = asset_next(FOLDER, migration));)
        version = version_of(migration);
    return version;
}

static bool check(struct row found, struct error *err)
{
    if (row_integer(found, "version") > latest_version())
        return error_set(err, ERROR_SYSTEM,
                         "the database is at version %lld, which is newer than this expid's %lld; "
                         "upgrade expid",
                         (long long)row_integer(found, "version"), (long long)latest_version());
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

static bool apply(struct session *session, struct error *err)
{
    static const char begin[] =
        "BEGIN; SELECT pg_advisory_xact_lock(hashtext('expid'), 0);"
        "CREATE TABLE IF NOT EXISTS migration ("
        "    version bigint PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())";
    static const char look[] =
        "SELECT max(version) AS version, current_setting('server_encoding') AS encoding, "
        "current_setting('server_version_num')::integer / 10000 AS major, "
        "current_setting('transaction_isolation') AS isolation FROM migration";
    static const char record[] = "INSERT INTO migration (version) VALUES ($1)";

    SCOPE(scope);
    struct rows rows;
    if (!session_script(session, begin, err) ||
        !session_query(session, &scope, look, NO_PARAMS, &rows, err) ||
        !check(rows_at(rows, 0), err))
        return false;

    const int64_t version = row_integer(rows_at(rows, 0), "version");
    for (const struct asset *migration = NULL; (migration = asset_next(FOLDER, migration));)
        if (version_of(migration) > version &&
            (!session_script(session, migration->content.data, err) ||
             !session_query(session, &scope, record, PARAMS(param_integer(version_of(migration))),
                            NULL, err)))
            return error_wrap(err, "applying %s", migration->path);
    if (!session_script(session, "COMMIT", err))
        return false;

    if (version < latest_version())
        log_event(LOG_INFO, "database.migrated", "from version %lld to %lld", (long long)version,
                  (long long)latest_version());
    return true;
}

bool migrate(const char *database, struct error *err)
{
    struct session session = {.database = database, .patience = MAX_SECONDS};
    const bool ok = apply(&session, err);
    session_close(&session);
    return ok;
}
