#include "cli/input/home.h"

#include "base/digest.h"
#include "localdb/datadir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOKEN_PREFIX "expid_"

const struct command_option home_options[] = {
    {"data-dir", "DIR", "where the admin token and the private database are kept",
     .variable = "EXPID_DATA_DIR"},
    {0},
};

bool home_directory(const struct invocation *call, const char **directory, struct error *err)
{
    const char *given = option_text(call, "data-dir");
    const char *data_home = variable_text("XDG_DATA_HOME");
    if (given && !*given)
        return error_set(err, ERROR_INPUT, "--data-dir is empty");
    if (given)
        *directory = given;
    else if (geteuid() == 0)
        *directory = "/var/lib/expid";
    else if (data_home && *data_home == '/')
        *directory = scope_format(call->scope, "%s/expid", data_home);
    else if (variable_text("HOME"))
        *directory = scope_format(call->scope, "%s/.local/share/expid", variable_text("HOME"));
    else
        return error_set(err, ERROR_INPUT, "HOME is not set; give --data-dir");
    return true;
}

/* Accepts only a file that this user owns, that others cannot open, and that holds a token of our
 * own form. Otherwise another user could know or choose the admin token. */
static bool read_token(struct scope *scope, const char *path, const char **token, struct error *err)
{
    int fd;
    if (!datadir_open(path, O_RDONLY, &fd, err))
        return false;
    char text[2 * ID_DIGITS] = "";
    struct stat status;
    const bool is_read = fstat(fd, &status) == 0 && read(fd, text, sizeof text - 1) >= 0;
    close(fd);
    if (!is_read)
        return error_errno(err, ERROR_SYSTEM, "cannot read %s", path);
    if (status.st_mode & 077)
        return error_set(err, ERROR_INPUT,
                         "%s is open to other users; chmod 600 it, or delete it for a new token",
                         path);

    struct bytes line = {text, strcspn(text, "\r\n")};
    struct id id;
    *token = scope_text(scope, line);
    return (bytes_skip(&line, TOKEN_PREFIX) && id_parse(line, &id)) ||
           error_set(err, ERROR_INPUT,
                     "%s holds no token that expid made; delete it, or set EXPID_ADMIN_TOKEN",
                     path);
}

/* Writes a temporary file and links it into place. So the file is never seen half-written, and if
 * two servers race, both use the first one's token. */
static bool save_new_token(const char *directory, const char *path, struct error *err)
{
    SCOPE(scope);
    const struct id secret = id_random();
    const char *line = scope_format(&scope, TOKEN_PREFIX "%s\n", id_hex(&secret).text);
    char *draft = scope_format(&scope, "%s.XXXXXX", path);
    const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, ERROR_INPUT, "cannot save a token in %s", directory);

    const bool ok = (write(fd, line, strlen(line)) == (ssize_t)strlen(line) && fsync(fd) == 0 &&
                     (link(draft, path) == 0 || errno == EEXIST)) ||
                    error_errno(err, ERROR_SYSTEM, "cannot write %s", path);
    close(fd);
    unlink(draft);
    return ok && datadir_sync(directory, err);
}

static bool get_token(const struct invocation *call, bool may_make, const char **token,
                      struct error *err)
{
    *token = variable_text("EXPID_ADMIN_TOKEN");
    if (*token)
        return true;
    const char *directory;
    if (!home_directory(call, &directory, err))
        return false;
    const char *path = scope_format(call->scope, "%s/" DATADIR_TOKEN, directory);

    if (may_make && access(path, F_OK) != 0 &&
        !(datadir_prepare(directory, err) && save_new_token(directory, path, err)))
        return false;
    if (read_token(call->scope, path, token, err))
        return true;
    if (err->code == ERROR_NOT_FOUND)
        return error_set(err, ERROR_UNAUTHORIZED,
                         "no token is saved in %s; 'expid serve' makes one, or set EXPID_TOKEN",
                         directory);
    return false;
}

bool home_find_token(const struct invocation *call, const char **token, struct error *err)
{
    return get_token(call, false, token, err);
}

bool home_ensure_token(const struct invocation *call, const char **token, struct error *err)
{
    return get_token(call, true, token, err);
}
