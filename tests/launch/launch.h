/* The groups of this program. Each gives its number of failures. */
#pragma once

#include "support/service.h"

int test_words(void);
int test_vectors(void);
int test_run(void);
int test_inputs(void);
int test_jobs(void);
int test_stages(void);

/* The service that the groups share. */
extern struct test_service *service;

/* Makes a directory, enters it, and gives it a content ID of its own in $DATA. */
int enter_directory(void **state);

/*
 * Runs a script in the working directory, with `expid` on its path. It has the functions
 * `put FILE TEXT`, and `launch ARGUMENTS`, which is `expid run` on $DATA.
 */
struct test_process *shell(const char *script);
struct test_process *shell_later(const char *script);
