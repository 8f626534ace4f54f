#include "cli/command.h"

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
static bool take_option(struct invocation *call, size_t *at, struct error *err)
{
    char *argument = call->arguments[*at];
    const struct bytes flag = {argument, strcspn(argument, "=")};
    struct bytes name = flag;
    const struct command_option *option =
        bytes_skip(&name, "--") ? find_option(call->command, name) : NULL;
    if (!option)
        return error_set(err, ERROR_INPUT, "unknown option %.*s", BYTES_ARGS(flag));

    const bool is_joined = argument[flag.size] == '=';
    if (is_joined && !option->placeholder)
        return error_set(err, ERROR_INPUT, "--%s takes no value", option->name);
    if (is_joined)
        call->arguments[*at] += flag.size + 1;
    else if (option->placeholder && !call->arguments[++*at])
        return error_set(err, ERROR_INPUT, "--%s needs a value: %s", option->name,
                         option->placeholder);

    if (!json_object_get(call->given, option->name))
        json_object_set_new(call->given, option->name, json_array());
    json_array_append_new(json_object_get(call->given, option->name),
                          json_integer((json_int_t)*at));
    return true;
}

static bool parse(struct invocation *call, bool *wants_help, struct error *err)
{
    size_t count = 0;
    while (call->arguments[count])
        count++;
    const char **operands = SCOPE_ARRAY(call->scope, const char *, count + 1);
    call->operands = operands;
    call->arguments = memcpy(SCOPE_ARRAY(call->scope, char *, count + 1), call->arguments,
                             count * sizeof(char *));

    bool options_ended = false;
    for (size_t at = 0; at < count && !*wants_help; at++) {
        const char *argument = call->arguments[at];
        if (options_ended || argument[0] != '-' || !argument[1])
            operands[call->operand_count++] = argument;
        else if (strcmp(argument, "--") == 0)
            options_ended = true;
        else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
            *wants_help = true;
        else if (!take_option(call, &at, err))
            return false;
    }

    const struct command *command = call->command;
    if (*wants_help)
        return true;
    if (call->operand_count < command->min_operands)
        return error_set(err, ERROR_INPUT, "expected %s", command->operands);
    if (call->operand_count > command->max_operands)
        return error_set(err, ERROR_INPUT, "unexpected argument '%s'",
                         operands[command->max_operands]);
    return true;
}

bool command_run(const struct command *command, char **arguments, int *status, struct error *err)
{
    SCOPE(scope);
    struct invocation call = {.scope = &scope,
                              .command = command,
                              .given = scope_json(&scope, json_object()),
                              .arguments = arguments};
    bool wants_help = false;
    if (!parse(&call, &wants_help, err))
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
    const json_t *at = json_array_get(json_object_get(call->given, name), index);
    return at ? call->arguments[json_integer_value(at)] : NULL;
}

const char *option_text(const struct invocation *call, const char *name)
{
    const size_t count = json_array_size(json_object_get(call->given, name));
    if (count)
        return option_nth(call, name, count - 1);

    const struct command_option *option = find_option(call->command, bytes_of(name));
    const char *value = option && option->variable ? getenv(option->variable) : NULL;
    return value && *value ? value : NULL;
}

bool option_flag(const struct invocation *call, const char *name)
{
    const char *value = option_text(call, name);
    return json_object_get(call->given, name) ||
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
