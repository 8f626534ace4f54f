#include "cli/command.h"
#include "cli/print.h"

#include <stdio.h>
#include <stdlib.h>

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.h"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.h"
    NULL,
};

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
        [ERROR_FORBIDDEN] = EXIT_UNAUTHORIZED,
    };
    return (int)statuses[code];
}

/* Lists the commands whose first word is `word`, or all for NULL, and says if there are any. */
static bool list_commands(FILE *out, const char *word)
{
    bool found = false;
    for (const struct command *const *command = commands; *command; command++) {
        const char *name = (*command)->name;
        if (word && !bytes_are((struct bytes){name, strcspn(name, " ")}, word))
            continue;
        fprintf(out, "%s  %-21s %s\n", found ? "" : "Commands:\n", name, (*command)->summary);
        found = true;
    }
    return found;
}

static void print_overview(FILE *out)
{
    fputs("Usage: expid COMMAND [OPTIONS]\n\n"
          "Stable IDs and lineage for experiments, and the checkpoint to resume from.\n\n",
          out);
    list_commands(out, NULL);
    fputs("\nExample:\n"
          "  expid register --content-id \"$(expid hash data/)\" model.json\n\n"
          "'expid COMMAND --help' tells more. Exit status: 0 success, 1 failure, 2 bad input,\n"
          "3 not found, 4 conflict, 5 token refused, 6 service unavailable.\n",
          out);
}

/* How many of the arguments spell the command's name, or 0. */
static int words_matched(const struct command *command, char **arguments)
{
    struct bytes name = bytes_of(command->name);
    if (!bytes_skip(&name, arguments[0]))
        return 0;
    if (name.size == 0)
        return 1;
    return arguments[1] && bytes_skip(&name, " ") && bytes_are(name, arguments[1]) ? 2 : 0;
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

    const struct command *best = NULL;
    int most = 0;
    for (const struct command *const *command = commands; *command; command++) {
        const int words = words_matched(*command, arguments);
        if (words > most) {
            best = *command;
            most = words;
        }
    }
    if (best)
        return command_run(best, arguments + most, status, err);

    const bool wants_help = is_help(arguments[1]);
    if (!list_commands(wants_help ? stdout : stderr, arguments[0]))
        return error_set(err, ERROR_INPUT, "unknown command '%s'; see 'expid --help'",
                         arguments[0]);
    *status = wants_help ? 0 : EXIT_BAD_INPUT;
    return true;
}

static bool flush_output(struct error *err)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_errno(err, ERROR_SYSTEM, "cannot write the output");
}

int main(int argc, char **argv)
{
    (void)argc;
    json_set_alloc_funcs(memory_alloc, free);
    json_object_seed(0);

    struct error err;
    int status = 0;
    if (dispatch(argv + 1, &status, &err) && flush_output(&err))
        return status;

    print_note("%s", err.message);
    return exit_status(err.code);
}
