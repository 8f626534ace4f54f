/* What the tests of export, import and verify share. */
#pragma once

#include "api/fixture.h"

/* A server on a new database, in the PostgreSQL that `api` uses. */
struct test_service *new_registry(const char *name);

/* Runs `expid export`, of a lineage unless `node` is NULL, and gives what it printed. */
const char *exported(const struct test_service *service, const char *node);

/* Imports by the command line, and by one call of the API. */
struct test_process *import_file(const struct test_service *service, const char *text);
struct answer *import_body(const struct test_service *service, const char *query, const char *text);

#define assert_sound(service) assert_exit(test_cli(service, WORDS("verify")), 0)

extern struct test_service *here, *there;

/* Empties both. The fixture's calls then go to `here`, until `api` is set to `there`. */
void begin(void);
void empty(const struct test_service *service);

/* Imports a node `here`, given its hashed members and, each after a comma, any others. */
struct answer *import_hashed(const char *members, const char *more);

struct answer *merge(const struct test_service *from, const struct test_service *to);

/* Records a checkpoint, given its further members, and gives its ID. */
const char *saved_at(const struct answer *made, int epoch, const char *more);

struct story {
    struct answer *base, *tuned;
    const char *spoilt, *good, *claim;
};

/* Stores something of every type of line. */
struct story tell_story(void);

/* `text` with the first `old` replaced. In both, ' stands for ". */
const char *replaced(const char *text, const char *old, const char *new);
const char *first_lines(const char *text, size_t count);
size_t count_of(const char *text, const char *part);
