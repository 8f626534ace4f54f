#include "cli/cli.h"

#include <stdlib.h>

struct test_service *service;

struct test_process *cli_check(struct test_process *process, int status)
{
    assert_exit(test_wait(process), status);
    return process;
}

struct answer *cli_answer(const struct test_process *process)
{
    struct answer *answer = SCOPE_NEW(test_scope(), struct answer);
    *answer = (struct answer){.method = "expid",
                              .path = "--json",
                              .sent = bytes_of(""),
                              .arrived = true,
                              .status = 200,
                              .text = process->out,
                              .json = test_json("%s", process->out)};
    return answer;
}

struct test_process *cli_shell(const char *format, ...)
{
    struct scope *scope = test_scope();
    const char *program = scope_adopt(scope, realpath(test_program(), NULL), free);
    const char *script =
        scope_format(scope, "set -e; PATH=${0%%/*}:$PATH; cd \"$1\"; %s", TEST_FORMAT(format));
    return test_spawn(
        WORDS("sh", "-c", script, program, test_directory()),
        WORDS(scope_format(scope, "EXPID_URL=%s", service->url), "EXPID_TOKEN=" TEST_TOKEN));
}

struct answer *cli_register(const char *corpus, int epochs, double lr)
{
    return expect_status(ask(service,
                             "POST /v1/experiments {'corpus': {'content_id': '%s'},"
                             " 'model': {'epochs': %d, 'layers': 2, 'lr': %g}}",
                             corpus, epochs, lr),
                         201);
}

const char *cli_checkpoint(const char *run, int epoch, const char *uri)
{
    const struct answer *made =
        ask(service, "POST /v1/runs/%s/checkpoints {'epoch': %d, 'uri': '%s', 'bytes': 1500}", run,
            epoch, uri);
    return text_at(made, "/id");
}

const char *cli_short(const char *id)
{
    return scope_format(test_scope(), "%.12s", id);
}

size_t cli_count(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

int main(void)
{
    service = test_serve();
    const int failures =
        transport_tests() + usage_tests() + experiment_tests() + record_tests() + team_tests();
    test_stop(service);
    return failures != 0;
}
