#include "cli/launch/location.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

/* The bytes of a directory's files and links, until there are `enough`; -1 if some are hidden. */
static json_int_t size_of_tree(const char *directory, json_int_t enough)
{
    const int how = FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR;
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, how, NULL);
    if (!walk)
        return -1;
    json_int_t bytes = 0;
    for (const FTSENT *entry; bytes >= 0 && bytes < enough && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            bytes += entry->fts_statp->st_size;
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS)
            bytes = -1;
    fts_close(walk);
    return bytes;
}

bool location_is_local(const char *uri)
{
    return uri && uri[0] == '/';
}

bool location_is_gone(const char *uri)
{
    struct stat status;
    if (!location_is_local(uri))
        return false;
    if (stat(uri, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return S_ISDIR(status.st_mode) && size_of_tree(uri, 1) == 0;
}

json_int_t location_size(const char *directory)
{
    return size_of_tree(directory, INT64_MAX);
}
