#include "config/names.h"

/*
 * A folded key is searched as `_key` and a NUL. A name is then a plain substring: `_name` and a
 * NUL, less the end at which it has a `*`. Names are filed under their first three bytes.
 */
struct name {
    struct name *next;
    struct target target;
    size_t size;
    char text[];
};

enum {
    FILED_BYTES = 3
};

static size_t bucket_of(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    return (bytes[0] * 73U + bytes[1] * 19U + bytes[2]) % NAME_BUCKETS;
}

void choice_offer(struct choice *choice, const struct target *target)
{
    if (choice->best && choice->best->rank <= target->rank)
        return;
    if (!choice->accepts || choice->accepts(choice->context, target->rule, choice->value))
        choice->best = target;
}

bool name_check(const char *name, const struct place *place, struct error *err)
{
    const char *stem = name + (name[0] == '*');
    const size_t size = strspn(stem, "abcdefghijklmnopqrstuvwxyz0123456789_");
    const bool has_star = stem != name || stem[size] == '*';
    if (size == 0 || size > NAME_MAX_TEXT || stem[size + (stem[size] == '*')] != '\0')
        return error_at(err, place,
                        "must be a path, which begins with /, or a name: up to %d lower-case "
                        "letters, digits and _, with a * allowed at either end",
                        NAME_MAX_TEXT);
    if (has_star && size < FILED_BYTES)
        return error_at(err, place, "a name with a * needs %d other characters", FILED_BYTES);
    return true;
}

void names_add(struct scope *scope, struct names *names, const char *name, struct target target)
{
    const size_t size = strlen(name) + 1;
    struct name *entry = scope_alloc(scope, sizeof *entry + size + 1);
    entry->target = target;

    struct bytes stem = {name, size};
    if (!bytes_skip(&stem, "*"))
        entry->text[entry->size++] = '_';
    if (name[size - 2] == '*')
        stem.size -= 2;
    memcpy(entry->text + entry->size, stem.data, stem.size);
    entry->size += stem.size;

    if (!names->buckets)
        names->buckets = SCOPE_ARRAY(scope, struct name *, NAME_BUCKETS);
    struct name **bucket = &names->buckets[bucket_of(entry->text)];
    entry->next = *bucket;
    *bucket = entry;
    names->count++;
}

size_t name_fold(struct bytes key, char *folded)
{
    size_t size = 0;
    char before = '\0';
    for (size_t i = 0; i < key.size; before = key.data[i++]) {
        char c = key.data[i];
        if (c >= 'A' && c <= 'Z') {
            if ((before >= 'a' && before <= 'z') || (before >= '0' && before <= '9'))
                folded[size++] = '_';
            c = (char)(c - 'A' + 'a');
        } else if (c == '-' || c == '.') {
            c = '_';
        }
        folded[size++] = c;
    }
    return size;
}

static void search(const struct names *names, struct bytes key, char *text, struct choice *choice)
{
    const size_t size = name_fold(key, text + 1) + 2;
    text[0] = '_';
    text[size - 1] = '\0';
    for (size_t at = 0; at + FILED_BYTES <= size; at++)
        for (const struct name *name = names->buckets[bucket_of(text + at)]; name;
             name = name->next)
            if (name->text[0] == text[at] && name->size <= size - at &&
                memcmp(name->text, text + at, name->size) == 0)
                choice_offer(choice, &name->target);
}

void names_match(const struct names *names, struct bytes key, struct choice *choice)
{
    char text[256];
    const size_t room = 2 * key.size + 2;
    if (names->count == 0)
        return;
    if (room <= sizeof text) {
        search(names, key, text, choice);
        return;
    }
    SCOPE(scope);
    search(names, key, scope_resize(&scope, NULL, room), choice);
}
