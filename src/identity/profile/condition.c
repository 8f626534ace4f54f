#include "identity/profile/condition.h"

#include "config/tree.h"
#include "identity/rules/references.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum {
    LONGEST_NUMBER = 32
};

bool text_as_number(struct bytes text, double *number)
{
    if (text.size == 0 || text.size > LONGEST_NUMBER || text.data[0] > '9' ||
        strspn(text.data, "0123456789+-.eE") != text.size)
        return false;
    char *end;
    *number = strtod(text.data, &end);
    return end == text.data + text.size && isfinite(*number);
}

bool value_as_number(const json_t *value, double *number)
{
    *number = json_number_value(value);
    return json_is_number(value) || text_as_number(tree_bytes(value), number);
}

struct test test_of(const json_t *object)
{
    return (struct test){member_get(object, "is"),       member_get(object, "is_not"),
                         member_get(object, "on"),       member_get(object, "text"),
                         member_get(object, "ends_in"),  member_get(object, "ends_not_in"),
                         member_get(object, "present"),  member_get(object, "names_path"),
                         member_get(object, "at_least"), member_get(object, "below")};
}

bool test_is_empty(const struct test *test)
{
    return !test->is && !test->is_not && !test->on && !test->text && !test->ends_in &&
           !test->ends_not_in && !test->present && !test->names_path && !test->at_least &&
           !test->below;
}

static bool is_word(struct bytes text, struct bytes word)
{
    return text.size == word.size && strncasecmp(text.data, word.data, word.size) == 0;
}

static bool is_among(const json_t *value, const json_t *list)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item)
        if (json_is_string(value) && json_is_string(item)
                ? is_word(tree_bytes(value), tree_bytes(item))
                : tree_equal(value, item))
            return true;
    return false;
}

bool value_is_on(const json_t *value)
{
    static const char *const off[] = {"", "none", "null", "false", "no", "off"};
    double number;
    if (value_as_number(value, &number))
        return number != 0;
    for (size_t i = 0; json_is_string(value) && i < ARRAY_LEN(off); i++)
        if (is_word(tree_bytes(value), bytes_of(off[i])))
            return false;
    if (json_is_array(value))
        return json_array_size(value) > 0;
    return !json_is_null(value) && !json_is_false(value);
}

/* A reference is not text: the field that it leads to is tested in its own right. */
static bool is_text(const json_t *value)
{
    double number;
    return json_is_string(value) && !value_as_number(value, &number) && !references_in_value(value);
}

static bool ends_in(const json_t *value, const json_t *suffix)
{
    const struct bytes text = tree_bytes(value);
    const struct bytes end = tree_bytes(suffix);
    return text.data && text.size >= end.size &&
           memcmp(text.data + text.size - end.size, end.data, end.size) == 0;
}

/* Whether the value of a field such as `resume` says which checkpoint to load. Training may then
 * begin from any other model's weights. The other values mean "my own latest checkpoint", or stand
 * for the checkpoint that expid offers. */
static bool names_path(const json_t *value)
{
    static const char *const own[] = {"true",   "yes",  "on",  "auto",        "last",
                                      "latest", "best", "hpc", "{checkpoint}"};
    if (json_is_true(value) || json_is_number(value) || !value_is_on(value))
        return false;
    for (size_t i = 0; json_is_string(value) && i < ARRAY_LEN(own); i++)
        if (is_word(tree_bytes(value), bytes_of(own[i])))
            return false;
    return !references_in_value(value) || !strstr(json_string_value(value), "EXPID_CHECKPOINT");
}

bool test_holds(const struct test *test, const json_t *value)
{
    if (test->present && (value != NULL) != json_is_true(test->present))
        return false;
    value = value ? value : json_null();
    if ((test->is && !is_among(value, test->is)) || is_among(value, test->is_not) ||
        (test->on && value_is_on(value) != json_is_true(test->on)) ||
        (test->text && is_text(value) != json_is_true(test->text)) ||
        (test->names_path && names_path(value) != json_is_true(test->names_path)) ||
        (test->ends_in && !ends_in(value, test->ends_in)) ||
        (test->ends_not_in && ends_in(value, test->ends_not_in)))
        return false;
    if (!test->at_least && !test->below)
        return true;
    double number;
    return value_as_number(value, &number) &&
           (!test->at_least || number >= json_number_value(test->at_least)) &&
           (!test->below || number < json_number_value(test->below));
}

bool plain_path_parse(struct scope *scope, const char *text, const struct place *place,
                      struct path *path, struct error *err)
{
    return path_parse(scope, text, place, path, err) &&
           (path_is_plain(path) ||
            error_at(err, place, "this path must name one field, with no wildcard or choice"));
}

bool conditions_parse(struct scope *scope, const json_t *object, const struct place *place,
                      struct conditions *conditions, struct error *err)
{
    static const struct member members[] = {TEST_MEMBERS, {0}};
    *conditions = (struct conditions){0};
    if (!object)
        return true;
    if (!member_check(object, MEMBER_OBJECT, place, err))
        return false;
    if (json_object_size(object) == 0)
        return error_at(err, place, "must not be empty");
    conditions->items = SCOPE_ARRAY(scope, struct condition, json_object_size(object));

    const char *path;
    const json_t *test;
    json_object_foreach ((json_t *)object, path, test) {
        struct condition *condition = &conditions->items[conditions->count++];
        if (!plain_path_parse(scope, path, PLACE_KEY(place, path), &condition->path, err) ||
            !members_check(test, members, PLACE_KEY(place, path), err))
            return false;
        if (json_object_size(test) == 0)
            return error_at(err, PLACE_KEY(place, path), "needs a test, such as {\"on\": true}");
        condition->test = test_of(test);
    }
    return true;
}

bool conditions_hold(const struct conditions *conditions, const json_t *root)
{
    for (size_t i = 0; i < conditions->count; i++)
        if (!test_holds(&conditions->items[i].test, path_get(&conditions->items[i].path, root)))
            return false;
    return true;
}

bool waiver_parse(struct scope *scope, const json_t *value, const struct place *place,
                  struct waiver *waiver, struct error *err)
{
    const bool is_list = json_is_array(value);
    waiver->count = is_list ? json_array_size(value) : value != NULL;
    waiver->items = SCOPE_ARRAY(scope, struct conditions, waiver->count);
    for (size_t i = 0; i < waiver->count; i++)
        if (!conditions_parse(scope, is_list ? json_array_get(value, i) : value,
                              is_list ? PLACE_INDEX(place, i) : place, &waiver->items[i], err))
            return false;
    return true;
}

bool waiver_holds(const struct waiver *waiver, const json_t *root)
{
    for (size_t i = 0; i < waiver->count; i++)
        if (conditions_hold(&waiver->items[i], root))
            return true;
    return false;
}
