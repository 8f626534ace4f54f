#include "cli/journal/journal.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/project/paths.h"
#include "cli/remote/client.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/secrets/secrets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_JOURNAL (2048 * MIB)

bool journal_is_offline(void)
{
    const char *value = variable_text("EXPID_OFFLINE");
    return value && (strcmp(value, "1") == 0 || strcmp(value, "true") == 0);
}

const char *journal_directory(struct scope *scope, bool is_offline)
{
    const char *directory = variable_text("EXPID_JOURNAL_DIR");
    const char *state = variable_text("XDG_STATE_HOME"), *home = variable_text("HOME");
    if (!directory && state)
        directory = scope_format(scope, "%s/expid/journal", state);
    const struct passwd *user = directory || home ? NULL : getpwuid(getuid());
    home = user ? user->pw_dir : home;
    if (!directory)
        directory = scope_format(scope, "%s/.local/state/expid/journal", home ? home : ".");
    const char *cwd = scope_adopt(scope, get_current_dir_name(), free);
    return scope_format(scope, "%s%s", path_absolute(scope, cwd ? cwd : "/", directory),
                        is_offline ? "/offline" : "");
}

struct journal journal_in(struct scope *scope, const char *directory, const char *node,
                          const char *claim)
{
    return (struct journal){scope_format(scope, "%s/%s-%s.jsonl", directory, node, claim), node,
                            claim};
}

bool journal_at(struct scope *scope, const char *path, struct journal *journal)
{
    const char *name = path ? basename(path) : "";
    if (strlen(name) != 2 * ID_DIGITS + strlen("-.jsonl"))
        return false;
    const struct bytes node = {name, ID_DIGITS}, claim = {name + ID_DIGITS + 1, ID_DIGITS};
    struct id id;
    *journal = (struct journal){path, scope_text(scope, node), scope_text(scope, claim)};
    return id_parse(node, &id) && name[ID_DIGITS] == '-' && id_parse(claim, &id) &&
           strcmp(claim.data + claim.size, ".jsonl") == 0;
}

void journal_list(const char *directory, const char *node, json_t *paths)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    for (const struct dirent *file; (file = readdir(listing));) {
        SCOPE(scope);
        struct journal journal;
        const char *path = scope_format(&scope, "%s/%s", directory, file->d_name);
        if (journal_at(&scope, path, &journal) && strncmp(journal.node, node, strlen(node)) == 0)
            json_array_append_new(paths, json_string_nocheck(path));
    }
    closedir(listing);
}

bool journal_exists(const struct journal *journal)
{
    return access(journal->path, F_OK) == 0;
}

json_t *journal_entry(struct scope *scope, const char *type, const char *of, json_t *body)
{
    const struct id id = id_random();
    return scope_json(scope, json_pack("{s:s, s:s, s:s*, s:O}", "id", id_hex(&id).text, "type",
                                       type, "of", of, "body", body));
}

static json_t *masked(const struct profile *profile, const json_t *value)
{
    SCOPE(scope);
    if (json_is_string(value)) {
        const struct bytes text = secrets_mask_text(&scope, profile, tree_bytes(value));
        return json_stringn_nocheck(text.data, text.size);
    }
    if (!json_is_object(value))
        return json_deep_copy(value);

    json_t *copy = json_object(), *member;
    const char *key;
    json_object_foreach ((json_t *)value, key, member) {
        const struct bytes name = secrets_mask_text(&scope, profile, bytes_of(key));
        json_object_setn_new_nocheck(copy, name.data, name.size, masked(profile, member));
    }
    return copy;
}

json_t *journal_masked(struct scope *scope, const json_t *body)
{
    SCOPE(scratch);
    const struct catalog *catalog;
    struct error err;
    if (!catalog_open(&scratch, NULL, &catalog, &err))
        abort(); /* The built-in profiles are ours. */
    return scope_json(scope, masked(catalog_find(catalog, DEFAULT_PROFILE), body));
}

/* Some cluster file systems have no locks, so a failure to lock is passed over. */
static int open_locked(const char *path, int flags, struct stat *status)
{
    for (;;) {
        const int fd = open(path, flags | O_RDWR | O_APPEND | O_CLOEXEC, 0600);
        if (fd < 0)
            return fd;
        flock(fd, LOCK_EX);
        *status = (struct stat){.st_nlink = 1};
        fstat(fd, status);
        if (status->st_nlink > 0) /* or else a sender has just deleted it */
            return fd;
        close(fd);
    }
}

static void flush_directory(const char *directory)
{
    const int fd = open(directory, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

bool journal_append(const struct journal *journal, const json_t *entry, struct error *err)
{
    SCOPE(scope);
    struct stat status;
    const char *text = scope_dump(&scope, entry, JSON_COMPACT);
    const char *directory = scope_format(
        &scope, "%.*s.", (int)(basename(journal->path) - journal->path), journal->path);
    if (!text)
        return error_set(err, ERROR_INPUT, "the record is not UTF-8");
    if (!file_make_directory(directory, 0700, err))
        return false;
    const int fd = open_locked(journal->path, O_CREAT, &status);
    if (fd < 0)
        return error_errno(err, ERROR_SYSTEM, "cannot write %s", journal->path);

    char last = '\n';
    const bool is_torn =
        status.st_size > 0 && (pread(fd, &last, 1, status.st_size - 1) != 1 || last != '\n');
    const struct bytes line = bytes_of(scope_format(&scope, "%s%s\n", is_torn ? "\n" : "", text));
    errno = ENOSPC; /* which a short write does not set */
    const bool ok = (write(fd, line.data, line.size) == (ssize_t)line.size && fsync(fd) == 0) ||
                    error_errno(err, ERROR_SYSTEM, "cannot write %s", journal->path);
    close(fd);
    if (status.st_size == 0)
        flush_directory(directory);
    return ok;
}

static bool add_entry(struct bytes line, json_t *entries)
{
    static const struct member members[] = {{"id", MEMBER_ID | MEMBER_REQUIRED},
                                            {"type", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"body", MEMBER_OBJECT | MEMBER_REQUIRED},
                                            {"of", MEMBER_ID},
                                            {0}};
    SCOPE(scope);
    struct error ignored;
    json_t *entry;
    return json_read(&scope, line, &entry, &ignored) &&
           members_check(entry, members, NULL, &ignored) && json_array_append(entries, entry) == 0;
}

bool journal_read(struct scope *scope, const struct journal *journal,
                  struct journal_content *content, struct error *err)
{
    SCOPE(scratch);
    struct bytes text;
    *content = (struct journal_content){scope_json(scope, json_array())};
    if (!file_read(&scratch, journal->path, LARGEST_JOURNAL, &text, err))
        return !journal_exists(journal);
    for (size_t at = 0; at < text.size;) {
        const char *end = memchr(text.data + at, '\n', text.size - at);
        const struct bytes line = {text.data + at,
                                   (end ? (size_t)(end - text.data) : text.size) - at};
        content->torn += line.size > 0 && !add_entry(line, content->entries);
        at += line.size + 1;
    }
    return true;
}

json_t *journal_launch(const struct journal_content *content)
{
    const json_t *first = json_array_get(content->entries, 0);
    return reply_says(first, "type", "launch") ? member_get(first, "body") : NULL;
}

void journal_delete(const struct journal *journal, const struct journal_content *sent)
{
    SCOPE(scope);
    struct stat status;
    struct journal_content now;
    struct error ignored;
    const int fd = open_locked(journal->path, 0, &status);
    if (fd < 0)
        return;
    if (journal_read(&scope, journal, &now, &ignored) && json_equal(now.entries, sent->entries))
        unlink(journal->path);
    close(fd);
}
