/*
 * Lists a tree on disk. Once its digests are remembered, asking for each file's status is nearly
 * all that hashing costs, so that is done on every core. The tree is taken one depth at a time,
 * which leaves the files in an order that does not depend on the threads.
 */
#include "content/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    /* A thread takes this many at once, and none is started for fewer. */
    FOLDERS_AT_ONCE = 4,
    ENTRIES_AT_ONCE = 256,
};

struct folder {
    const struct folder *parent;
    const char *path;
    uint64_t device, inode;
    struct scope scope;  /* its own, since a scope serves one thread */
    struct buffer paths; /* of its entries, each with its NUL */
    int failure;
};

/* What is known of an entry besides its `struct listed_file`. */
struct entry {
    const struct folder *parent;
    uint64_t device;
    mode_t mode;
    int failure;
    bool is_link;
};

/* The folders of one depth, and their entries. */
struct depth {
    struct listing *listing;
    struct buffer folders; /* of pointers */
    struct buffer entries;
    size_t first; /* in the listing, the file of the first entry */
};

struct task {
    void (*work)(struct depth *, size_t);
    struct depth *depth;
    size_t count, at_once;
    atomic_size_t next;
};

static void *work_on(void *context)
{
    struct task *task = context;
    for (size_t start; (start = atomic_fetch_add(&task->next, task->at_once)) < task->count;)
        for (size_t i = start; i < start + task->at_once && i < task->count; i++)
            task->work(task->depth, i);
    return NULL;
}

static void share_out(struct task *task)
{
    listing_use_cores(work_on, task, task->count / task->at_once);
}

static struct folder *folder_at(const struct depth *depth, size_t index)
{
    return ((struct folder **)depth->folders.data)[index];
}

static size_t folder_count(const struct depth *depth)
{
    return depth->folders.size / sizeof(struct folder *);
}

static const char *folder_name(const struct folder *folder)
{
    return *folder->path ? folder->path : ".";
}

static void close_folder(void *folder)
{
    scope_close(&((struct folder *)folder)->scope);
}

static void add_folder(struct depth *depth, struct folder given)
{
    struct folder *folder = SCOPE_NEW(depth->listing->scope, struct folder);
    *folder = given;
    folder->paths.scope = &folder->scope;
    scope_adopt(depth->listing->scope, folder, close_folder);
    buffer_append(&depth->folders, &folder, sizeof(struct folder *));
}

static void read_folder(struct depth *depth, size_t index)
{
    struct folder *folder = folder_at(depth, index);
    const int fd =
        openat(depth->listing->root, folder_name(folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    while (directory) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        if (listing_skips(depth->listing, entry->d_name))
            continue;
        buffer_add(&folder->paths, folder->path);
        buffer_add(&folder->paths, *folder->path ? "/" : "");
        buffer_append(&folder->paths, entry->d_name, strlen(entry->d_name) + 1);
    }
    folder->failure = errno;
    if (directory)
        closedir(directory);
    else if (fd >= 0)
        close(fd);
}

static bool add_entries(struct depth *depth, const struct folder *folder, struct error *err)
{
    const struct content_options *options = depth->listing->options;
    const struct bytes paths = buffer_bytes(&folder->paths);
    errno = folder->failure;
    if (folder->failure)
        return error_errno(err, ERROR_INPUT, "%s", folder_name(folder));
    if (!paths.size)
        buffer_append(&depth->listing->gaps, &folder->path, sizeof folder->path);
    for (const char *path = paths.data; path < paths.data + paths.size; path += strlen(path) + 1) {
        if (options->skips && options->skips(path, options->context))
            continue;
        buffer_append(&depth->listing->files, &(struct listed_file){.path = path},
                      sizeof(struct listed_file));
        buffer_append(&depth->entries, &(struct entry){.parent = folder}, sizeof(struct entry));
    }
    return true;
}

static void ask_status(struct depth *depth, size_t index)
{
    struct entry *entry = (struct entry *)depth->entries.data + index;
    struct listed_file *file = listing_files(depth->listing) + depth->first + index;
    struct stat status;
    bool is_known = fstatat(depth->listing->root, file->path, &status, AT_SYMLINK_NOFOLLOW) == 0;
    entry->is_link = is_known && S_ISLNK(status.st_mode);
    if (entry->is_link)
        is_known = fstatat(depth->listing->root, file->path, &status, 0) == 0;
    if (!is_known) {
        entry->failure = errno;
        return;
    }
    *file = listed_file_of(file->path, &status);
    entry->device = status.st_dev;
    entry->mode = status.st_mode;
}

/* For an entry that is not a file. A directory joins the next depth. */
static bool descend(struct depth *next, const struct entry *entry, const struct listed_file *file,
                    struct error *err)
{
    errno = entry->failure;
    if (entry->failure && (!entry->is_link || entry->failure == EACCES))
        return error_errno(err, ERROR_INPUT, "%s", file->path);
    if (entry->failure)
        return error_set(err, ERROR_INPUT, "%s: %s", file->path,
                         entry->failure == ELOOP ? LISTING_LOOP : LISTING_BROKEN);
    if (!S_ISDIR(entry->mode))
        return error_set(err, ERROR_INPUT, "%s: " LISTING_SPECIAL, file->path);
    if (entry->is_link && next->listing->skips_linked_directories)
        return true;

    for (const struct folder *above = entry->parent; above; above = above->parent)
        if (above->device == entry->device && above->inode == file->inode)
            return error_set(err, ERROR_INPUT, "%s: " LISTING_LOOP, file->path);
    add_folder(next,
               (struct folder){entry->parent, file->path, entry->device, .inode = file->inode});
    return true;
}

/* Adds the files of one depth to the listing, and moves on to the next. */
static bool list_depth(struct depth *depth, struct error *err)
{
    struct listing *listing = depth->listing;
    depth->first = listing_count(listing);
    share_out(&(struct task){read_folder, depth, folder_count(depth), .at_once = FOLDERS_AT_ONCE});
    for (size_t i = 0; i < folder_count(depth); i++)
        if (!add_entries(depth, folder_at(depth, i), err))
            return false;
    const size_t count = depth->entries.size / sizeof(struct entry);
    share_out(&(struct task){ask_status, depth, count, .at_once = ENTRIES_AT_ONCE});

    size_t kept = depth->first;
    depth->folders.size = depth->entries.size = 0;
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = (struct entry *)depth->entries.data + i;
        const struct listed_file file = listing_files(listing)[depth->first + i];
        if (S_ISREG(entry->mode))
            listing_files(listing)[kept++] = file;
        else if (!descend(depth, entry, &file, err))
            return false;
    }
    listing->files.size = kept * sizeof(struct listed_file);
    return true;
}

static void close_directory(void *directory)
{
    closedir(directory);
}

bool listing_of_directory(struct listing *listing, const char *path, struct error *err)
{
    SCOPE(scope);
    struct stat status;
    DIR *root = scope_adopt(listing->scope, opendir(path), close_directory);
    if (!root || fstat(dirfd(root), &status) != 0)
        return error_errno(err, ERROR_INPUT, "cannot be read");
    listing->root = dirfd(root);

    struct depth depth = {listing, .folders.scope = &scope, .entries.scope = &scope};
    add_folder(&depth, (struct folder){NULL, "", status.st_dev, .inode = status.st_ino});
    while (folder_count(&depth))
        if (!list_depth(&depth, err))
            return false;
    return true;
}
