#include "config/match/names.h"

#include <ctype.h>
#include <limits.h>

/* Matching is a substring search. A key is treated as if it began with `_`, and a name becomes
 * `_name`, or stays as it is if it begins with `*`. Names are kept in a hash table under their
 * first three bytes. */
struct name {
    struct name *next;
    struct target target;
    bool ends_key; /* it does not end in `*` */
    char first;
    struct bytes rest;
};

enum {
    HASHED_BYTES = 3,
    BUCKETS = 1024,
};

struct name_index {
    struct name *buckets[BUCKETS];
    bool stops[UCHAR_MAX + 1]; /* bytes that may start a name, or that folding changes */
};

/* `rest` is not empty. */
static size_t bucket_of(char first, struct bytes rest)
{
    const unsigned char *bytes = (const unsigned char *)rest.data;
    return ((unsigned char)first * 587U + bytes[0] * 29U + (rest.size > 1 ? bytes[1] : 0U)) %
           BUCKETS;
}

static bool is_capital(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_changed_by_folding(char c)
{
    return is_capital(c) || c == '-' || c == '.';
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
    if (has_star && size < HASHED_BYTES)
        return error_at(err, place, "a name with a * needs %d other characters", HASHED_BYTES);
    return true;
}

void names_add(struct scope *scope, struct names *names, const char *text, struct target target)
{
    struct name *name = SCOPE_NEW(scope, struct name);
    *name = (struct name){.target = target, .first = '_', .rest = bytes_of(text)};
    if (text[0] == '*') {
        name->first = text[1];
        name->rest = bytes_of(text + 2);
    }
    name->ends_key = name->rest.data[name->rest.size - 1] != '*';
    name->rest.size -= !name->ends_key;

    if (!names->index) {
        names->index = SCOPE_NEW(scope, struct name_index);
        for (char c = 0; c < SCHAR_MAX; c++)
            names->index->stops[(unsigned char)c] = is_changed_by_folding(c);
    }
    struct name **bucket = &names->index->buckets[bucket_of(name->first, name->rest)];
    name->next = *bucket;
    *bucket = name;
    names->index->stops[(unsigned char)name->first] = true;
    names->count++;
}

size_t name_fold(struct bytes key, char *folded)
{
    size_t size = 0;
    char before = '\0';
    for (size_t i = 0; i < key.size; before = key.data[i++]) {
        char c = key.data[i];
        if (is_capital(c) && (islower((unsigned char)before) || isdigit((unsigned char)before)))
            folded[size++] = '_';
        if (is_changed_by_folding(c))
            c = (char)(is_capital(c) ? c - 'A' + 'a' : '_');
        folded[size++] = c;
    }
    return size;
}

/* Offers the names that match at one position. Names in a bucket begin alike, so the last byte is
 * compared first. */
static inline void offer_names(const struct name_index *index, char first, struct bytes rest,
                               struct choice *choice)
{
    if (rest.size == 0)
        return;
    for (const struct name *name = index->buckets[bucket_of(first, rest)]; name;
         name = name->next) {
        const size_t size = name->rest.size;
        if ((name->ends_key ? size == rest.size : size <= rest.size) &&
            name->rest.data[size - 1] == rest.data[size - 1] && name->first == first &&
            memcmp(name->rest.data, rest.data, size) == 0)
            choice_offer(choice, &name->target);
    }
}

/* Returns false on meeting a byte that needs folding; the caller then searches the folded key.
 * Matches offered before that are valid for the folded key too. */
static bool search(const struct name_index *index, struct bytes key, struct choice *choice)
{
    offer_names(index, '_', key, choice);
    for (const char *at = key.data, *end = at + key.size; at < end; at++) {
        if (!index->stops[(unsigned char)*at])
            continue;
        if (is_changed_by_folding(*at))
            return false;
        offer_names(index, *at, (struct bytes){at + 1, (size_t)(end - at) - 1}, choice);
    }
    return true;
}

void names_match(const struct names *names, struct bytes key, struct choice *choice)
{
    if (names->count == 0 || search(names->index, key, choice))
        return;
    SCOPE(scope);
    char *folded = scope_alloc(&scope, 2 * key.size);
    search(names->index, (struct bytes){folded, name_fold(key, folded)}, choice);
}
