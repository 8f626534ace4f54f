#include "cli/watcher/scratch.h"

#include "base/digest.h"
#include "base/file.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "config/members.h"
#include "content/content.h"

#include <limits.h>
#include <unistd.h>

static bool is_signed(const struct scratch_files *files, const char *place)
{
    SCOPE(scope);
    struct bytes text;
    struct error ignored;
    return file_read(&scope, place, KIB, &text, &ignored) && bytes_are(text, files->signature);
}

static void remove_signatures(void *object)
{
    const struct scratch_files *files = object;
    const char *path;
    const json_t *place;
    json_object_foreach (files->places, path, place)
        if (is_signed(files, json_string_value(place)))
            unlink(json_string_value(place));
}

struct scratch_files *scratch_open(struct scope *scope)
{
    struct scratch_files *files = SCOPE_NEW(scope, struct scratch_files);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *files = (struct scratch_files){
        .signature = scope_format(scope, "%d %jd.%ld", getpid(), (intmax_t)now.tv_sec, now.tv_nsec),
        .places = scope_json(scope, json_object()),
        .read = scope_json(scope, json_object()),
        .lost = scope_json(scope, json_object())};
    return scope_adopt(scope, files, remove_signatures);
}

/* Jobs on two nodes may share the cache, but each has a /tmp of its own. */
static const char *place_of(struct scope *scope, const char *path)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (name_matches(path, "/@(tmp|var/tmp|dev/shm|local*)/*"))
        gethostname(host, sizeof host - 1);
    const char *cache = content_cache_directory(scope);
    const struct id key = id_of(bytes_of(scope_format(scope, "%s:%s", host, path)));
    return cache ? scope_format(scope, "%s/writers/%s", cache, id_hex(&key).text) : NULL;
}

void scratch_note_write(struct scratch_files *files, const char *path)
{
    SCOPE(scope);
    struct error ignored;
    const char *place = member_text(files->places, path);
    if (place ? is_signed(files, place) : json_object_size(files->places) >= INPUT_MANY_FILES)
        return;
    if (place)
        path_set_add(files->lost, path);
    place = place_of(&scope, path);
    if (place && file_replace(place, bytes_of(files->signature), &ignored))
        json_object_set_new_nocheck(files->places, path, json_string_nocheck(place));
}

void scratch_note_read(struct scratch_files *files, const char *path)
{
    if (json_object_get(files->places, path))
        path_set_add(files->read, path);
}

void scratch_add_inputs(const struct scratch_files *files, const json_t *caches,
                        struct ledger *ledger)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (files->read, path, unused)
        if (!json_object_get(caches, path) && (json_object_get(files->lost, path) ||
                                               !is_signed(files, member_text(files->places, path))))
            ledger_add_changed(ledger, path);
}
