#include "launch/launch.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

struct test_service *service;

int enter_directory(void **state)
{
    (void)state;
    const char *directory = test_directory();
    /* With a path in it, the request would name the directory, and so all that lies there. */
    setenv("DATA",
           scope_format(test_scope(), "test@%s",
                        basename(scope_text(test_scope(), bytes_of(directory)))),
           true);
    return chdir(directory);
}

struct test_process *shell_later(const char *script)
{
    static const char functions[] =
        "PATH=$PROGRAMS:$PATH;"
        "put() { mkdir -p \"$(dirname \"$1\")\"; printf '%s\\n' \"$2\" >\"$1\"; };"
        "launch() { expid run --content-id \"$DATA\" \"$@\"; };";
    struct scope *scope = test_scope();
    const char *programs = dirname(scope_text(scope, bytes_of(test_program())));
    return test_spawn(
        WORDS("bash", "-ec", scope_format(scope, "%s%s", functions, script)),
        WORDS(scope_format(scope, "PROGRAMS=%s", programs),
              scope_format(scope, "EXPID_URL=%s", service->url),
              scope_format(scope, "EXPID_CACHE_DIR=%s/cache", service->process->directory),
              scope_format(scope, "EXPID_TOKEN=%s", TEST_TOKEN)));
}

struct test_process *shell(const char *script)
{
    return test_wait(shell_later(script));
}

int main(int count, char **arguments)
{
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    unsetenv("PYTHONDONTWRITEBYTECODE"); /* People's jobs leave bytecode beside their source. */
    service = test_serve();
    const int failures =
        test_words() + test_vectors() + test_run() + test_inputs() + test_jobs() + test_stages();
    test_stop(service);
    return failures;
}
