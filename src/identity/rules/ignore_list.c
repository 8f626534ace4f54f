#include "identity/rules/ignore_list.h"

#include "config/match/path.h"
#include "config/members.h"
#include "config/tree.h"

#include <stdlib.h>

void ignored_extend_path(struct buffer *path, struct bytes key)
{
    if (path->size)
        buffer_add_char(path, '.');
    for (size_t i = 0; i < key.size; i++)
        buffer_add_char(path, (char)(key.data[i] == '-' ? '_' : key.data[i]));
}

/* These say what was trained, and on what. Without one, any result would serve. */
static const char *protected_field(const struct ignored_entry *entry)
{
    static const char *const fields[] = {"code", "command", "content_id", "corpus", "replicate"};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        struct bytes rest = entry->path;
        if (bytes_skip(&rest, fields[i]) && (rest.size == 0 || rest.data[0] == '.'))
            return fields[i];
    }
    return NULL;
}

/* A pointer leads into the request. One that begins with no config's name is in the subject. */
static void read_pointer(struct scope *scope, struct ignored_entry *entry, struct buffer *path)
{
    struct bytes rest = bytes_of(entry->text);
    if (strcmp(entry->section, "config") != 0 && bytes_skip(&rest, "/corpus/"))
        entry->section = "corpus";
    else if (strcmp(entry->section, "config") != 0 && bytes_skip(&rest, "/model/"))
        entry->section = "model";
    else if (!bytes_skip(&rest, scope_format(scope, "/%s/", entry->section)))
        bytes_skip(&rest, "/");
    entry->text = scope_format(scope, "/%s/%s", entry->section, rest.data);
    for (const char *keys = rest.data - 1; *keys;)
        ignored_extend_path(path, bytes_of(pointer_next_key(scope, &keys)));
}

static bool read_entry(struct scope *scope, const json_t *value, const struct place *place,
                       struct ignored_entry *entry, struct error *err)
{
    struct buffer path = {.scope = scope};
    if (!member_check(value, MEMBER_TEXT, place, err))
        return false;
    entry->text = scope_text(scope, tree_bytes(value));
    entry->is_pointer = entry->text[0] == '/';
    if (entry->is_pointer) {
        read_pointer(scope, entry, &path);
    } else {
        ignored_extend_path(&path, bytes_of(entry->text + strspn(entry->text, "-$")));
        entry->text = buffer_text(&path);
    }
    entry->path = bytes_of(buffer_text(&path));

    if (entry->path.size == 0 || entry->path.size > PATH_MAX_TEXT || strpbrk(entry->text, "*,"))
        return error_at(err, place,
                        "must be one name, such as log_every or trainer.log_every, or one pointer, "
                        "such as /model/trainer/log_every");
    if (protected_field(entry))
        return error_at(err, place, "%s cannot be ignored, since it says what was trained",
                        protected_field(entry));
    return true;
}

bool ignored_add(struct ignored *ignored, const json_t *list, const char *subject,
                 const struct place *place, struct error *err)
{
    if (!member_check(list, MEMBER_ARRAY, place, err))
        return false;
    if (json_array_size(list) > IGNORED_MOST ||
        ignored->count + json_array_size(list) > ARRAY_LEN(ignored->entries))
        return error_at(err, place, "may have at most %d entries; use a profile", IGNORED_MOST);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct ignored_entry *entry = &ignored->entries[ignored->count++];
        *entry = (struct ignored_entry){.section = subject, .index = place->parent ? SIZE_MAX : i};
        if (!read_entry(ignored->scope, json_array_get(list, i), PLACE_INDEX(place, i), entry, err))
            return false;
    }
    return true;
}

static bool names(const struct ignored_entry *entry, struct bytes path)
{
    if (path.size < entry->path.size)
        return false;
    const size_t start = path.size - entry->path.size;
    return (start == 0 || (!entry->is_pointer && path.data[start - 1] == '.')) &&
           memcmp(path.data + start, entry->path.data, entry->path.size) == 0;
}

struct ignored_entry *ignored_find(struct ignored *ignored, struct bytes path, size_t checked)
{
    struct ignored_entry *found = NULL;
    for (size_t end = checked + 1; end <= path.size; end++) {
        for (size_t i = 0; (end == path.size || path.data[end] == '.') && i < ignored->count; i++) {
            struct ignored_entry *entry = &ignored->entries[i];
            if (names(entry, (struct bytes){path.data, end}) &&
                strcmp(entry->section, ignored->section) == 0) {
                entry->has_matched = true;
                found = found ? found : entry;
            }
        }
    }
    return found;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

json_t *ignored_texts(const struct ignored *ignored)
{
    const char *texts[ARRAY_LEN(ignored->entries)];
    size_t count = 0;
    for (size_t i = 0; i < ignored->count; i++)
        if (strcmp(ignored->entries[i].section, ignored->section) == 0)
            texts[count++] = ignored->entries[i].text;
    qsort(texts, count, sizeof *texts, compare_texts);

    json_t *list = scope_json(ignored->scope, json_array());
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(texts[i], texts[i - 1]) != 0)
            json_array_append_new(list, json_string_nocheck(texts[i]));
    return list;
}
