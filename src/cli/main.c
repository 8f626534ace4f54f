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

/* Prints the heading at `at` with its commands' summaries, and returns the next heading's place. */
static size_t print_topic(FILE *out, size_t at)
{
    fprintf(out, "  %s\n", menu[at].topic);
    while (++at < menu_size && menu[at].command)
        print_summary(out, menu[at].command);
    fputc('\n', out);
    return at;
}

/* The same on one line, with only the first word of each name, and each word once. */
static size_t print_topic_briefly(FILE *out, size_t at)
{
    fprintf(out, "  %-22s", menu[at].topic);
    struct bytes last = {0};
    while (++at < menu_size && menu[at].command) {
        const char *name = menu[at].command->name;
        const struct bytes word = {name, strcspn(name, " ")};
        if (!bytes_equal(word, last))
            fprintf(out, " %.*s", (int)word.size, word.data);
        last = word;
    }
    fputc('\n', out);
    return at;
}

static void print_overview(FILE *out, bool is_whole)
{
    fputs("Usage: expid COMMAND [OPTIONS]\n\n" MENU_PURPOSE ".\n\n", out);
    for (size_t at = print_topic(out, 0); at < menu_size;)
        at = is_whole ? print_topic(out, at) : print_topic_briefly(out, at);
    fputs(is_whole ? "" : "\n", out);
    fputs("Example:\n  " MENU_EXAMPLE "\n\n"
          "'expid COMMAND --help' tells more, and 'expid --help --all' describes every command.\n"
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
        const bool is_whole = arguments[0] && arguments[1] && strcmp(arguments[1], "--all") == 0;
        print_overview(arguments[0] ? stdout : stderr, is_whole);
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
