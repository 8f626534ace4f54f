/* Tests of a value, on which a rule may depend. */
#pragma once

#include "config/match/path.h"
#include "config/members.h"

/* The members of a test, for the table that members_check takes. */
#define TEST_MEMBERS                                                                               \
    {"is", MEMBER_ARRAY}, {"is_not", MEMBER_ARRAY}, {"on", MEMBER_BOOLEAN},                        \
        {"text", MEMBER_BOOLEAN}, {"ends_in", MEMBER_TEXT}, {"ends_not_in", MEMBER_TEXT},          \
        {"present", MEMBER_BOOLEAN}, {"names_path", MEMBER_BOOLEAN}, {"at_least", MEMBER_NUMBER},  \
    {                                                                                              \
        "below", MEMBER_NUMBER                                                                     \
    }

/* Each part that is not NULL must hold. */
struct test {
    const json_t *is;
    const json_t *is_not;
    const json_t *on;
    const json_t *text;
    const json_t *ends_in;
    const json_t *ends_not_in;
    const json_t *present;
    const json_t *names_path;
    const json_t *at_least;
    const json_t *below;
};

struct test test_of(const json_t *object);

bool test_is_empty(const struct test *test);

/* `value` is NULL for an absent field, which only the test `present` tells from null. */
bool test_holds(const struct test *test, const json_t *value);

struct condition {
    struct path path;
    struct test test;
};

struct conditions {
    struct condition *items;
    size_t count;
};

/* Reads an object that gives a test for each of some plain paths. NULL gives no conditions. */
bool conditions_parse(struct scope *scope, const json_t *object, const struct place *place,
                      struct conditions *conditions, struct error *err);

/* Whether all hold, with their paths taken from `root`. */
bool conditions_hold(const struct conditions *conditions, const json_t *root);

/* A rule's `unless`: the rule does not apply if any one of these sets of conditions holds. */
struct waiver {
    struct conditions *items;
    size_t count;
};

/* Reads a condition or an array of them. NULL gives a waiver that never holds. */
bool waiver_parse(struct scope *scope, const json_t *value, const struct place *place,
                  struct waiver *waiver, struct error *err);

bool waiver_holds(const struct waiver *waiver, const json_t *root);

/* False for null, false, 0, [], "" and a word such as none or off. */
bool value_is_on(const json_t *value);

/* Parses a path, and refuses one with wildcards or choices. */
bool plain_path_parse(struct scope *scope, const char *text, const struct place *place,
                      struct path *path, struct error *err);

/* Whether `text`, which a NUL follows, is a finite decimal number. */
bool text_as_number(struct bytes text, double *number);

/* A number, or a string that is one. */
bool value_as_number(const json_t *value, double *number);
