#include "cli/menu.h"
#include "cli/output/print.h"

#include <stdio.h>
#include <stdlib.h>

enum exit_status {
    EXIT_FAILED = 1,
    EXIT_BAD_INPUT,
    EXIT_NOT_FOUND,
    EXIT_CONFLICT,
    EXIT_UNAUTHORIZED,
    EXIT_UNAVAILABLE,
};

static int exit_status(enum error_code code)
{
    static const enum exit_status statuses[] = {
        [ERROR_SYSTEM] = EXIT_FAILED,          [ERROR_UNAVAILABLE] = EXIT_UNAVAILABLE,
        [ERROR_INPUT] = EXIT_BAD_INPUT,        [ERROR_TOO_LARGE] = EXIT_BAD_INPUT,
        [ERROR_UNSUPPORTED] = EXIT_BAD_INPUT,  [ERROR_UNAUTHORIZED] = EXIT_UNAUTHORIZED,
        [ERROR_NOT_FOUND] = EXIT_NOT_FOUND,    [ERROR_METHOD] = EXIT_FAILED,
        [ERROR_TIMEOUT] = EXIT_UNAVAILABLE,    [ERROR_CONFLICT] = EXIT_CONFLICT,
        [ERROR_RATE_LIMIT] = EXIT_UNAVAILABLE, [ERROR_FORBIDDEN] = EXIT_UNAUTHORIZED,
    };
    return (int)statuses[code];
}

static void print_summary(FILE *out, const struct command *command)
{
    fprintf(out, "    %-24s %s\n", command->name, command->summary);
}

/* Lists the commands whose first word is `word`, and says if there are any. */
static bool print_family(FILE *out, const char *word)
{
    bool found = false;
    for (size_t i = 0; i < menu_size; i++) {
        if (!menu[i].command || !menu_after(menu[i].command, word))
            continue;
        fputs(found ? "" : "Commands:\n", out);
        print_summary(out, menu[i].command);
        found = true;
    }
    return found;
}

static void print_overview(FILE *out)
{
    fputs("Usage: expid COMMAND [OPTIONS]\n\n" MENU_PURPOSE ".\n\nCommands:\n", out);
    for (size_t i = 0; i < menu_size; i++)
        if (menu[i].topic)
            fprintf(out, "\n  %s\n", menu[i].topic);
        else
            print_summary(out, menu[i].command);
    fputs("\nExample:\n  " MENU_EXAMPLE "\n\n'expid COMMAND --help' tells more.\n"
          "Exit status: " MENU_EXIT_STATUS "\n",
          out);
}

static bool is_help(const char *argument)
{
    return argument && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0 ||
                        strcmp(argument, "help") == 0);
}

static bool dispatch(char **arguments, int *status, struct error *err)
{
    if (!arguments[0] || is_help(arguments[0])) {
        print_overview(arguments[0] ? stdout : stderr);
        *status = arguments[0] ? 0 : EXIT_BAD_INPUT;
        return true;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        puts(PACKAGE_STRING);
        return true;
    }

    size_t used;
    const struct command *command = menu_find((const char *const *)arguments, &used);
    if (command)
        return command_run(command, arguments + used, status, err);

    const bool wants_help = is_help(arguments[1]);
    if (!print_family(wants_help ? stdout : stderr, arguments[0]))
        return error_set(err, ERROR_INPUT, "unknown command '%s'; see 'expid --help'",
                         arguments[0]);
    *status = wants_help ? 0 : EXIT_BAD_INPUT;
    return true;
}

int main(int argc, char **argv)
{
    (void)argc;
    arena_adopt_jansson();
    json_object_seed(0);

    struct error err;
    int status = 0;
    if (dispatch(argv + 1, &status, &err) && print_flush(&err))
        return status;

    print_note("%s", err.message);
    return exit_status(err.code);
}
