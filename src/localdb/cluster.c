/* Creates, locks and opens the private cluster.
 *
 * Two PostgreSQL servers must never run on one cluster, or they would corrupt it. So we lock two
 * bytes of the lock file. The first lock belongs to this process alone, and refuses a second expid
 * within a second. The second is inherited by every PostgreSQL process. If expid is killed, it
 * stays held until the last of them has gone, and the next expid waits for it. */
#include "localdb/cluster.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "localdb/datadir.h"
#include "localdb/postmaster.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define DEBIAN_VERSIONS "/usr/lib/postgresql"

enum {
    LONGEST_PATH = 900 /* PostgreSQL allows 1,024 bytes, including the names that it appends */
};

static void close_fd(void *fd)
{
    close(*(int *)fd);
}

/* PostgreSQL refuses to run as root. */
static bool choose_user(struct child_setting *setting, struct error *err)
{
    setting->uid = geteuid();
    setting->gid = getegid();
    if (setting->uid != 0)
        return true;
    const struct passwd *user = getpwnam("postgres");
    if (!user)
        return error_set(err, ERROR_SYSTEM,
                         "there is no user 'postgres' to run it as; install the package "
                         "postgresql, or run expid as an ordinary user");
    setting->uid = user->pw_uid;
    setting->gid = user->pw_gid;
    return true;
}

static bool lock_byte(int fd, int command, off_t byte, double patience)
{
    const struct flock range = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    const double deadline = clock_now() + patience;
    while (fcntl(fd, command, &range) != 0) {
        if ((errno != EAGAIN && errno != EACCES) || clock_now() > deadline)
            return false;
        clock_sleep(0.02);
    }
    return true;
}

/* Takes both of the locks that the top of this file describes. */
static bool lock_cluster(struct scope *scope, struct cluster *cluster, struct error *err)
{
    int *fd = &cluster->setting.lock;
    if (!datadir_open(scope_format(scope, "%s/" DATADIR_LOCK, cluster->data_dir), O_RDWR | O_CREAT,
                      fd, err))
        return false;
    scope_adopt(scope, fd, close_fd);

    if (lock_byte(*fd, F_SETLK, 0, 1) &&
        lock_byte(*fd, F_OFD_SETLK, 1, POSTMASTER_SHUTDOWN_SECONDS))
        return true;
    if (errno != EAGAIN && errno != EACCES)
        return error_errno(err, ERROR_SYSTEM, "cannot lock the directory");
    return error_set(err, ERROR_CONFLICT,
                     "another server is using this directory; stop it, or give another --data-dir");
}

/* The newest installed version of PostgreSQL, or 0. Debian keeps each version's programs in a
 * directory of its own, which is not on PATH. */
static long newest_version(void)
{
    long newest = 0;
    glob_t found;
    if (glob(DEBIAN_VERSIONS "/*/bin/initdb", 0, NULL, &found) != 0)
        return 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const long version = strtol(found.gl_pathv[i] + sizeof DEBIAN_VERSIONS, NULL, 10);
        newest = version > newest ? version : newest;
    }
    globfree(&found);
    return newest;
}

static const char *program_path(struct scope *scope, long version, const char *name)
{
    return newest_version() ? scope_format(scope, DEBIAN_VERSIONS "/%ld/bin/%s", version, name)
                            : name;
}

/* Runs initdb under a temporary name and then renames, so that a crash leaves no half-made
 * cluster. */
static bool make_cluster(const struct cluster *cluster, struct error *err)
{
    SCOPE(scope);
    const char *draft = scope_format(&scope, "%s.new", cluster->path);
    const struct child_setting *setting = &cluster->setting;
    struct child_setting as_self = *setting;
    as_self.uid = geteuid();

    if (!child_run(&as_self, "/", (const char *[]){"rm", "-rf", draft, NULL}, err))
        return error_wrap(err, "cannot remove %s", draft);
    if (mkdir(draft, 0700) != 0 || lchown(draft, setting->uid, setting->gid) != 0)
        return error_errno(err, ERROR_SYSTEM, "cannot make %s", draft);

    /* The directory's mode keeps others from the socket, so there are no passwords. */
    const char *const initdb[] = {program_path(&scope, newest_version(), "initdb"),
                                  scope_format(&scope, "--pgdata=%s", draft),
                                  "--username=expid",
                                  "--auth-local=trust",
                                  "--auth-host=reject",
                                  "--encoding=UTF8",
                                  "--locale=C",
                                  "--data-checksums",
                                  "--no-instructions",
                                  NULL};
    if (!child_run(setting, draft, initdb, err)) {
        rmdir(draft);
        return false;
    }
    if (rename(draft, cluster->path) != 0)
        return error_errno(err, ERROR_SYSTEM, "cannot rename %s", draft);
    return datadir_sync(cluster->data_dir, err);
}

/* libpq cannot use a path that is too long for a socket address, or that holds a comma. We then
 * reach the directory through our open descriptor in /proc. */
static const char *socket_directory(struct scope *scope, const struct cluster *cluster)
{
    const char *path = cluster->path;
    if (strlen(path) + sizeof "/" POSTMASTER_SOCKET > sizeof((struct sockaddr_un *)0)->sun_path ||
        strchr(path, ','))
        return scope_format(scope, "/proc/%d/fd/%d", getpid(), cluster->directory);
    return path;
}

static const char *connection_string(struct scope *scope, const struct cluster *cluster)
{
    /* An explicit port and an empty hostaddr override any PGPORT and PGHOSTADDR in the
     * environment. */
    struct buffer url = {.scope = scope};
    buffer_add(&url, "postgresql://expid@:" POSTMASTER_PORT "/postgres?hostaddr=&host=");
    for (const char *c = socket_directory(scope, cluster); *c; c++) {
        const bool is_plain = (*c >= '-' && *c <= '9') || (*c >= 'A' && *c <= 'Z') ||
                              (*c >= 'a' && *c <= 'z') || *c == '_';
        buffer_format(&url, is_plain ? "%c" : "%%%02X", (unsigned char)*c);
    }
    return buffer_text(&url);
}

static bool open_cluster(struct scope *scope, struct cluster *cluster, struct error *err)
{
    if (cluster->database)
        return true;
    cluster->directory = open(cluster->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cluster->directory < 0)
        return error_errno(err, ERROR_INPUT, "cannot open %s", cluster->path);
    scope_adopt(scope, &cluster->directory, close_fd);
    cluster->database = connection_string(scope, cluster);
    return true;
}

static bool find_program(struct scope *scope, struct cluster *cluster, struct error *err)
{
    const long version = datadir_number_at(cluster->directory, "PG_VERSION");
    if (!version)
        return error_set(err, ERROR_INPUT, "postgres/ there is not a PostgreSQL cluster");
    cluster->program = program_path(scope, version, "postgres");
    if (newest_version() && access(cluster->program, X_OK) != 0)
        return error_set(err, ERROR_SYSTEM,
                         "it was made by PostgreSQL %ld, but version %ld is installed; install "
                         "postgresql-%ld, and then to change version, dump and restore with "
                         "'expid database'",
                         version, newest_version(), version);
    return true;
}

static bool locate(struct scope *scope, const char *data_dir, struct cluster *cluster,
                   struct error *err)
{
    *cluster = (struct cluster){.data_dir = scope_adopt(scope, realpath(data_dir, NULL), free)};
    if (!cluster->data_dir)
        return error_errno(err, ERROR_INPUT, "cannot use %s as the data directory", data_dir);
    cluster->path = scope_format(scope, "%s/postgres", cluster->data_dir);
    cluster->setting.log_path = scope_format(scope, "%s.log", cluster->path);
    return strlen(cluster->data_dir) <= LONGEST_PATH ||
           error_set(err, ERROR_INPUT, "PostgreSQL takes no path over %d bytes", LONGEST_PATH);
}

/* An empty registry in place of a lost one would train everything again, and hide the loss. */
static bool ensure_cluster(const struct cluster *cluster, bool is_new, struct error *err)
{
    if (access(cluster->path, F_OK) == 0)
        return true;
    const bool was_used = datadir_number(cluster->setting.lock) != 0;
    if (was_used && !is_new)
        return error_set(
            err, ERROR_INPUT,
            "it held a database, but postgres/ is gone; put that back, restore a dump "
            "with 'expid database --new -- pg_restore ...', or start an empty registry "
            "with 'expid database --new -- true'");
    return make_cluster(cluster, err);
}

static bool start(struct scope *scope, struct cluster *cluster, bool is_new, struct error *err)
{
    return (choose_user(&cluster->setting, err) && lock_cluster(scope, cluster, err) &&
            ensure_cluster(cluster, is_new, err) && open_cluster(scope, cluster, err) &&
            find_program(scope, cluster, err) && postmaster_start(scope, cluster, err)) ||
           error_wrap(err, "cannot run PostgreSQL in %.300s", cluster->data_dir);
}

bool cluster_start(struct scope *scope, const char *data_dir, struct cluster **cluster,
                   struct error *err)
{
    *cluster = SCOPE_NEW(scope, struct cluster);
    if (!datadir_prepare(data_dir, err) || !locate(scope, data_dir, *cluster, err) ||
        !start(scope, *cluster, false, err))
        return false;
    log_event(LOG_INFO, "database.private", "%s", (*cluster)->database);
    return true;
}

static void set_variables(struct scope *scope, const struct cluster *cluster)
{
    setenv("PGHOST", socket_directory(scope, cluster), true);
    setenv("PGPORT", POSTMASTER_PORT, true);
    setenv("PGUSER", "expid", true);
    setenv("PGDATABASE", "postgres", true);

    /* Put this version's programs first on PATH: a dump by another version may not restore. */
    const long version = datadir_number_at(cluster->directory, "PG_VERSION");
    const char *path = getenv("PATH");
    setenv(
        "PATH",
        scope_format(scope, DEBIAN_VERSIONS "/%ld/bin:%s", version, path ? path : "/usr/bin:/bin"),
        true);
}

bool cluster_visit(struct scope *scope, const char *data_dir, bool is_new, struct error *err)
{
    /* What is set for another database would override the variables that are set here. */
    unsetenv("PGSERVICE");
    unsetenv("PGHOSTADDR");

    struct cluster *cluster = SCOPE_NEW(scope, struct cluster);
    if ((is_new && !datadir_prepare(data_dir, err)) || !locate(scope, data_dir, cluster, err))
        return false;
    if (is_new && access(cluster->path, F_OK) == 0)
        return error_set(err, ERROR_CONFLICT,
                         "%s holds a database already; move it aside, or give another --data-dir",
                         data_dir);
    if (!is_new && !open_cluster(scope, cluster, err))
        return error_wrap(err, "no private database");
    if ((is_new || PQping(cluster->database) != PQPING_OK) && !start(scope, cluster, is_new, err))
        return false;

    set_variables(scope, cluster);
    return true;
}

const char *cluster_database(const struct cluster *cluster)
{
    return cluster->database;
}
