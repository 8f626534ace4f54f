/* What the tests of the identity layer share. */
#pragma once

#include "support/test.h"

#include "identity/experiment.h"
#include "reuse/schedule.h"

/* JSON in which ' stands for ", so that it reads well in C. */
json_t *quoted(const char *format, ...) PRINTF_LIKE(1);
#define assert_quoted(value, expected)                                                             \
    assert_string_equal(test_text(value), test_text(quoted("%s", expected)))

/* The built-in profiles, with the members of `documents`, which may be NULL. */
const struct catalog *catalog_with(const json_t *documents);

/* With one more profile, "team", that has these rules for the model. */
const struct catalog *catalog_with_team(const char *model_rules);

/* These fail the test on the other outcome. They leave their arguments as they are. */
struct experiment identify(const struct catalog *catalog, const json_t *request);
struct error refusal(const struct catalog *catalog, const json_t *request);

json_t *request_for(const char *profile, const json_t *model);
const struct node *model_of(const struct catalog *catalog, const char *profile,
                            const json_t *model);

json_t *load(const char *path);

/* Each example is named after its profile. */
const char *example_profile(const char *path);

/* Each runs a group, and returns how many failed. */
int run_id_tests(void);
int run_profile_tests(void);
int run_schedule_tests(void);
int run_basis_tests(void);
int run_distinct_tests(void);
int run_framework_tests(void);
int run_revision_tests(void);
int run_command_tests(void);
int run_ignore_tests(void);
int run_secret_tests(void);
