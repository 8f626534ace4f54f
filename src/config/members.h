/* Checks an object against a table of the members that it may have. */
#pragma once

#include "config/place.h"

/* A member takes one or more of these. One that is not required may also be null. */
enum {
    MEMBER_OBJECT = 1 << 0,
    MEMBER_ARRAY = 1 << 1,
    MEMBER_STRING = 1 << 2, /* any string */
    MEMBER_TEXT = 1 << 3,   /* 1 to MEMBER_MAX_TEXT bytes with no NUL: safe as a C string */
    MEMBER_ID = 1 << 4,     /* 64 lower-case hex digits */
    MEMBER_NUMBER = 1 << 5,
    MEMBER_AMOUNT = 1 << 6, /* a number, 0 or more */
    MEMBER_COUNT = 1 << 7,  /* a whole number from 0 to 2^53 */
    MEMBER_BOOLEAN = 1 << 8,
    MEMBER_ANY = MEMBER_OBJECT | MEMBER_ARRAY | MEMBER_STRING | MEMBER_NUMBER | MEMBER_BOOLEAN,
    MEMBER_REQUIRED = 1 << 9,
};

enum {
    MEMBER_MAX_TEXT = 4096
};

struct member {
    const char *name;
    unsigned takes;
};

/* Refuses anything but an object with these members. The table ends with `{0}`. */
bool members_check(const json_t *object, const struct member *members, const struct place *place,
                   struct error *err);

/* Refuses a value that is none of `takes`. */
bool member_check(const json_t *value, unsigned takes, const struct place *place,
                  struct error *err);

/* These give NULL, or the fallback, for a member that is absent or null. */
json_t *member_get(const json_t *object, const char *name);
const char *member_text(const json_t *object, const char *name);
double member_number(const json_t *object, const char *name, double fallback);
bool member_bool(const json_t *object, const char *name, bool fallback);
