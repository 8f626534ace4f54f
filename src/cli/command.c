#include "cli/command.h"

#include "config/tree.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HELP_COLUMN = 24
};

const struct command_option *command_option(const struct command *command, size_t index)
{
    for (size_t group = 0; group < COMMAND_MAX_GROUPS; group++)
        for (const struct command_option *option = command->options[group]; option && option->name;
             option++)
            if (index-- == 0)
                return option;
    return NULL;
}

static const struct command_option *find_option(const struct command *command, struct bytes name)
{
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (bytes_are(name, option->name))
            break;
    return option;
}

static void print_option(const struct command_option *option)
{
    int width = printf("  --%s %s", option->name, option->placeholder ? option->placeholder : "");
    if (width >= HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s", HELP_COLUMN - width, "", option->help);
    if (option->variable)
        printf(" [%s]", option->variable);
    putchar('\n');
}

static void print_help(const struct command *command)
{
    printf("Usage: expid %s [OPTIONS] %s\n\n%s.\n", command->name,
           command->operands ? command->operands : "", command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->options[0])
        puts("\nOptions:");
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        print_option(option);
    printf("\nExample:\n  %s\n", command->example);
}

/* Takes the option at `*at`, and moves `*at` to its value if that is the next argument. */
static bool take_option(struct invocation *call, char ***at, struct error *err)
{
    const char *argument = **at;
    const struct bytes flag = {argument, strcspn(argument, "=")};
    struct bytes name = flag;
    const struct command_option *option =
        bytes_skip(&name, "--") ? find_option(call->command, name) : NULL;
    if (!option)
        return error_set(err, ERROR_INPUT, "unknown option %.*s", BYTES_ARGS(flag));

    const bool is_joined = argument[flag.size] == '=';
    if (is_joined && !option->placeholder)
        return error_set(err, ERROR_INPUT, "--%s takes no value", option->name);
    const char *value = is_joined ? argument + flag.size + 1 : option->placeholder ? *++*at : "";
    if (!value)
        return error_set(err, ERROR_INPUT, "--%s needs a value: %s", option->name,
                         option->placeholder);

    json_array_append_new(tree_array_at(call->given, option->name), json_string_nocheck(value));
    return true;
}

/* Checks the number of operands against the synopsis, where brackets mark an optional one and dots
 * a repeatable one. */
static bool check_operands(const struct invocation *call, struct error *err)
{
    const char *synopsis = call->command->operands ? call->command->operands : "";
    size_t least = 0, most = 0;
    for (const char *word = synopsis; *word; word += strspn(word, " ")) {
        least += *word != '-' && *word != '[';
        most += *word != '-';
        word += strcspn(word, " ");
    }
    if (call->operand_count < least)
        return error_set(err, ERROR_INPUT, "expected %s", synopsis);
    return call->operand_count <= most || strstr(synopsis, "...") ||
           error_set(err, ERROR_INPUT, "unexpected argument '%s'", call->operands[most]);
}

static bool parse(struct invocation *call, char **arguments, bool *wants_help, struct error *err)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    const char **operands = SCOPE_ARRAY(call->scope, const char *, count + 1);
    call->operands = operands;

    char **at = arguments;
    for (; *at && strcmp(*at, "--") != 0; at++) {
        *wants_help = strcmp(*at, "--help") == 0 || strcmp(*at, "-h") == 0;
        if (*wants_help)
            return true;
        if (**at != '-' || strcmp(*at, "-") == 0)
            operands[call->operand_count++] = *at;
        else if (!take_option(call, &at, err))
            return false;
    }
    call->before_dashes = call->operand_count;
    while (*at && *++at)
        operands[call->operand_count++] = *at;
    return check_operands(call, err);
}

bool command_run(const struct command *command, char **arguments, int *status, struct error *err)
{
    SCOPE(scope);
    struct invocation call = {.scope = &scope,
                              .command = command,
                              .given = scope_json(&scope, json_object()),
                              .data = scope_json(&scope, json_object())};
    bool wants_help = false;
    if (!parse(&call, arguments, &wants_help, err))
        return error_set(err, ERROR_INPUT, "%s; see 'expid %s --help'", err->message,
                         command->name);

    if (wants_help)
        print_help(command);
    else if (!command->run(&call, err))
        return false;
    *status = call.status;
    return true;
}

const char *option_nth(const struct invocation *call, const char *name, size_t index)
{
    return json_string_value(json_array_get(json_object_get(call->given, name), index));
}

const char *option_text(const struct invocation *call, const char *name)
{
    const size_t count = json_array_size(json_object_get(call->given, name));
    if (count)
        return option_nth(call, name, count - 1);

    const struct command_option *option = find_option(call->command, bytes_of(name));
    return option && option->variable ? variable_text(option->variable) : NULL;
}

bool option_is_typed(const struct invocation *call, const char *name)
{
    return json_object_get(call->given, name) != NULL;
}

bool option_flag(const struct invocation *call, const char *name)
{
    const char *value = option_text(call, name);
    return option_is_typed(call, name) ||
           (value && (strcmp(value, "1") == 0 || strcmp(value, "true") == 0));
}

bool option_number(const struct invocation *call, const char *name, double *number,
                   struct error *err)
{
    const char *text = option_text(call, name);
    if (!text)
        return true;
    char *end;
    *number = strtod(text, &end);
    if (end == text || *end || !isfinite(*number))
        return error_set(err, ERROR_INPUT, "--%s takes a number, not '%s'", name, text);
    return true;
}

bool option_count(const struct invocation *call, const char *name, size_t *count, struct error *err)
{
    double number = 0;
    if (!option_text(call, name))
        return true;
    if (!option_number(call, name, &number, err))
        return false;
    if (number < 1 || number != floor(number))
        return error_set(err, ERROR_INPUT, "--%s takes a whole number above 0", name);
    *count = (size_t)fmin(number, INT32_MAX);
    return true;
}

const char *variable_text(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
