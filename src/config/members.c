#include "config/members.h"

#include "base/digest.h"
#include "config/tree.h"

#include <math.h>

/* In the order of the MEMBER_ bits. */
static const char *const descriptions[] = {
    "an object",
    "an array",
    "a string",
    "a string of 1 to 4096 bytes with no NUL",
    "a whole ID, which is 64 lower-case hex digits",
    "a number",
    "a number, 0 or more",
    "a whole number from 0 to 2^53",
    "true or false",
};

static bool string_fits(struct bytes text, unsigned takes)
{
    struct id id;
    return (takes & MEMBER_STRING) || ((takes & MEMBER_ID) && id_parse(text, &id)) ||
           ((takes & MEMBER_TEXT) && text.size > 0 && text.size <= MEMBER_MAX_TEXT &&
            strlen(text.data) == text.size);
}

static bool number_fits(double number, unsigned takes)
{
    return (takes & MEMBER_NUMBER) || ((takes & MEMBER_AMOUNT) && number >= 0) ||
           ((takes & MEMBER_COUNT) && number >= 0 && number <= 0x1p53 && number == floor(number));
}

static bool fits(const json_t *value, unsigned takes)
{
    if (json_is_string(value))
        return string_fits(tree_bytes(value), takes);
    if (json_is_number(value))
        return number_fits(json_number_value(value), takes);
    return (json_is_object(value) && (takes & MEMBER_OBJECT)) ||
           (json_is_array(value) && (takes & MEMBER_ARRAY)) ||
           (json_is_boolean(value) && (takes & MEMBER_BOOLEAN));
}

bool member_check(const json_t *value, unsigned takes, const struct place *place, struct error *err)
{
    if (fits(value, takes))
        return true;

    SCOPE(scope);
    struct buffer wanted = {.scope = &scope};
    for (size_t bit = 0; bit < ARRAY_LEN(descriptions); bit++)
        if (takes & (1U << bit))
            buffer_format(&wanted, "%s%s", wanted.size ? ", or " : "", descriptions[bit]);

    const bool has_the_type = (json_is_string(value) && (takes & (MEMBER_TEXT | MEMBER_ID))) ||
                              (json_is_number(value) && (takes & (MEMBER_AMOUNT | MEMBER_COUNT)));
    if (!has_the_type)
        buffer_format(&wanted, ", but is %s", tree_type_name(value));
    return error_at(err, place, "%smust be %s", place ? "" : "the document ", buffer_text(&wanted));
}

static bool refuse_unknown(const struct member *members, const struct place *place,
                           struct error *err)
{
    SCOPE(scope);
    struct buffer known = {.scope = &scope};
    for (const struct member *member = members; member->name; member++)
        buffer_format(&known, "%s%s", known.size ? ", " : "", member->name);
    return error_at(err, place, "unknown field; the fields here are: %s",
                    known.size ? buffer_text(&known) : "none");
}

bool members_check(const json_t *object, const struct member *members, const struct place *place,
                   struct error *err)
{
    if (!member_check(object, MEMBER_OBJECT, place, err))
        return false;

    /* Unknown members are reported first, since a misspelt name is the likeliest reason for a
     * missing one. */
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        const struct member *member = members;
        while (member->name && strcmp(member->name, key) != 0)
            member++;
        if (!member->name)
            return refuse_unknown(members, PLACE_KEY(place, key), err);
    }

    for (const struct member *member = members; member->name; member++) {
        value = json_object_get(object, member->name);
        const bool is_due = (member->takes & MEMBER_REQUIRED) || (value && !json_is_null(value));
        if (is_due && !member_check(value, member->takes, PLACE_KEY(place, member->name), err))
            return false;
    }
    return true;
}

json_t *member_get(const json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

const char *member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

double member_number(const json_t *object, const char *name, double fallback)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

bool member_bool(const json_t *object, const char *name, bool fallback)
{
    const json_t *value = json_object_get(object, name);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}
