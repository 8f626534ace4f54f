#include "identity/profile/section.h"

#include "config/tree.h"

#include <stdlib.h>

enum {
    MOST_FACETS = 16
};

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct rule *)a)->key, ((const struct rule *)b)->key);
}

static bool parse_list(struct scope *scope, const json_t *value, enum list list,
                       const struct place *place, enum origin origin, struct section *section,
                       struct error *err)
{
    const size_t count = json_array_size(value) + json_object_size(value);
    struct rule *rules = section->rules[list] = SCOPE_ARRAY(scope, struct rule, count);
    section->counts[list] = count;
    section->gives_rules |= count > 0;
    if (list == LIST_FACETS && count > MOST_FACETS)
        return error_at(err, place, "a profile may name at most %d facets", MOST_FACETS);

    void *member = json_object_iter((json_t *)value);
    for (size_t i = 0; i < count; i++, member = json_object_iter_next((json_t *)value, member))
        rules[i] = (struct rule){
            .source = member ? json_object_iter_value(member) : json_array_get(value, i),
            .key = json_object_iter_key(member),
            .kind = place->parent->key,
            .index = i,
            .origin = origin,
        };
    /* A stored profile does not keep the order of its keys. */
    if (json_is_object(value))
        qsort(rules, count, sizeof *rules, compare_keys);

    for (size_t i = 0; i < count; i++)
        if (!rule_parse(scope, list, &(struct place){place, rules[i].key, i}, &rules[i], err))
            return false;
    return true;
}

static bool parse_replace(const json_t *names, const struct place *place, struct section *section,
                          struct error *err)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct bytes name = tree_bytes(json_array_get(names, i));
        enum list list = 0;
        while (list < LIST_COUNT && !bytes_are(name, list_name(list)))
            list++;
        if (list == LIST_COUNT || !list_takes(list, place->parent->key))
            return error_at(err, PLACE_INDEX(place, i),
                            "must name one of this kind's lists, such as \"clear\"");
        section->replaces[list] = section->gives_rules = true;
    }
    return true;
}

bool section_parse(struct scope *scope, const json_t *object, const struct place *place,
                   enum origin origin, struct section *section, struct error *err)
{
    struct member members[LIST_COUNT + 4] = {{"replace", MEMBER_ARRAY},
                                             {"keeps_ids", MEMBER_BOOLEAN}};
    size_t count = 2;
    if (strcmp(place->key, "*") != 0)
        members[count++] = (struct member){"schema", MEMBER_TEXT | MEMBER_OBJECT};
    for (enum list list = 0; list < LIST_COUNT; list++)
        if (list_takes(list, place->key))
            members[count++] = (struct member){list_name(list), list_takes(list, place->key)};

    *section = (struct section){.keeps_ids = member_bool(object, "keeps_ids", false)};
    if (!members_check(object, members, place, err))
        return false;
    if (section->keeps_ids && json_object_size(object) > 1U + !!json_object_get(object, "secrets"))
        return error_at(err, PLACE_KEY(place, "keeps_ids"), "goes only with secrets rules");
    for (enum list list = 0; list < LIST_COUNT; list++) {
        const json_t *value = member_get(object, list_name(list));
        if (value && !parse_list(scope, value, list, PLACE_KEY(place, list_name(list)), origin,
                                 section, err))
            return false;
    }
    return parse_replace(member_get(object, "replace"), PLACE_KEY(place, "replace"), section, err);
}
