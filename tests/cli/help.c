/* The manual and completion, which come from the same table as --help. */
#include "support/service.h"

#include "cli/menu.h"

static const char *output(const char *const *words)
{
    const struct test_process *process = test_cli(NULL, words);
    assert_exit(process, 0);
    return process->out;
}

#define COMPLETE(...) output(WORDS("complete", "--", __VA_ARGS__))

static void every_command_is_reachable_and_described(void **state)
{
    (void)state;
    const char *help = output(WORDS("--help", "--all"));
    assert_non_null(menu[0].topic);
    for (size_t i = 0; i < menu_size; i++) {
        const struct command *command = menu[i].command;
        if (!command) {
            assert_contains(help, scope_format(test_scope(), "\n  %s\n", menu[i].topic));
            continue;
        }
        const char *first =
            scope_format(test_scope(), "%.*s", (int)strcspn(command->name, " "), command->name);
        size_t used;
        assert_ptr_equal(menu_find(WORDS(first, menu_after(command, first)), &used), command);
        assert_contains(help, scope_format(test_scope(), "\n    %s ", command->name));
        assert_contains(command->example, scope_format(test_scope(), "expid %s", first));
    }
}

static void the_short_help_describes_ten_commands_and_names_the_rest(void **state)
{
    (void)state;
    const char *help = output(WORDS("--help"));
    size_t described = 0;
    for (const char *line = help; (line = strstr(line, "\n    ")); line++)
        described++;
    assert_int_equal(described, 10);
    assert_contains(help, "\n  Daily work\n    serve ");
    assert_contains(help, "\n    equate ");
    assert_contains(help, " node name tag note\n");
    assert_contains(help, " manual complete\n");
}

static void the_manual_escapes_what_roff_would_change(void **state)
{
    (void)state;
    const char *manual = output(WORDS("manual"));
    assert_contains(manual, "\\fB\\-\\-listen\\fR \\fIHOST:PORT\\fR\n"
                            "where to listen (127.0.0.1:8470) [\\fBEXPID_LISTEN\\fR]\n");
    assert_contains(manual, "\\(dq$(expid hash data/)\\(dq");
    assert_contains(manual, "\\-\\- \\e\n");
    assert_null(strstr(manual, "\n'"));
}

static void words_are_completed(void **state)
{
    (void)state;
    assert_string_equal(COMPLETE("prof"), "profile\n");
    assert_string_equal(COMPLETE("profile", "p"), "preview\nput\n");
    assert_string_equal(COMPLETE("serve", "--tls"), "--tls-cert\n--tls-key\n");
    assert_string_equal(COMPLETE("token", "create", "ci", "--ro"), "--role\n");
    assert_string_equal(COMPLETE("token", "--ro"), "");
    assert_string_equal(COMPLETE("-"), "--help\n--version\n");
}

static void the_rest_is_left_to_the_shell(void **state)
{
    (void)state;
    assert_string_equal(COMPLETE("hash", ""), "");
    assert_string_equal(COMPLETE("profile", "put", ""), "");
    assert_string_equal(COMPLETE("unknown", ""), "");
    assert_string_equal(COMPLETE("run", "--", "python", "--"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_is_reachable_and_described),
        cmocka_unit_test(the_short_help_describes_ten_commands_and_names_the_rest),
        cmocka_unit_test(the_manual_escapes_what_roff_would_change),
        cmocka_unit_test(words_are_completed),
        cmocka_unit_test(the_rest_is_left_to_the_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
