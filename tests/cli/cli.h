/* Black-box tests of the command line. One service serves them all, so each has its own corpus. */
#pragma once

#include "support/service.h"

extern struct test_service *service;

/* Runs `expid` against the service, and checks its exit status. */
#define expid(status, ...) cli_check(test_cli(service, WORDS(__VA_ARGS__)), status)

/* Runs it with --json, and gives what it printed as an answer for `expect` and `text_at`. */
#define expid_json(...) cli_answer(expid(0, __VA_ARGS__, "--json"))

#define assert_lacks(text, part) assert_null(strstr(text, part))

struct test_process *cli_check(struct test_process *process, int status);
struct answer *cli_answer(const struct test_process *process);

/* Starts a shell script in a new directory, with `expid` on its path and the service set. */
struct test_process *cli_shell(const char *format, ...) PRINTF_LIKE(1);

/* Registers {"epochs", "lr"} over HTTP. */
struct answer *cli_register(const char *corpus, int epochs, double lr);

/* Records a checkpoint over HTTP, and gives its ID. */
const char *cli_checkpoint(const char *run, int epoch, const char *uri);

const char *cli_short(const char *id);
size_t cli_count(const char *text, const char *part);

/* Each gives the number of failures. */
int transport_tests(void);
int usage_tests(void);
int experiment_tests(void);
int record_tests(void);
int team_tests(void);
