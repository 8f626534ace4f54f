/* The man page, in roff. */
#include "cli/menu.h"

#include <stdio.h>

/* Text that roff shows as it is, so that it can be searched for and pasted. */
static void put_text(const char *text)
{
    static const char *const escapes[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti"};
    for (const char *c = text; *c; c++) {
        const unsigned char byte = (unsigned char)*c;
        if (byte == '.' && (c == text || c[-1] == '\n'))
            fputs("\\&", stdout);
        if (byte < ARRAY_LEN(escapes) && escapes[byte])
            fputs(escapes[byte], stdout);
        else
            putchar(byte);
    }
}

/* Prints `roff`, replacing each % with the next of `texts`, escaped. A NULL prints nothing. */
static void put(const char *roff, const char *const *texts)
{
    for (; *roff; roff++) {
        const char *text = *roff == '%' ? *texts++ : NULL;
        if (text)
            put_text(text);
        else if (*roff != '%')
            putchar(*roff);
    }
}

#define PUT(roff, ...) put(roff, (const char *const[]){__VA_ARGS__})

static void put_option(const struct command_option *option)
{
    PUT(".TP\n\\fB\\-\\-%\\fR", option->name);
    if (option->placeholder)
        PUT(" \\fI%\\fR", option->placeholder);
    PUT(option->variable ? "\n% [\\fB%\\fR]\n" : "\n%\n", option->help, option->variable);
}

static void put_command(const struct command *command)
{
    PUT(".SS \"expid %%%\"\n%.\n", command->name, command->operands ? " " : NULL, command->operands,
        command->summary);
    /* Details are laid out for a terminal, and some hold tables. */
    if (command->details)
        PUT(".PP\n.nf\n%\n.fi\n", command->details);
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        put_option(option);
    PUT(".PP\nExample:\n.EX\n  %\n.EE\n", command->example);
}

static bool print_manual(struct invocation *call, struct error *err)
{
    (void)call;
    (void)err;
    PUT(".TH EXPID 1 \"\" \"%\"\n"
        ".nh\n.ad l\n"
        ".SH NAME\nexpid \\- %\n"
        ".SH SYNOPSIS\n\\fBexpid\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR] [\\fIARGUMENTS\\fR]\n"
        ".SH DESCRIPTION\n"
        "\\fBexpid serve\\fR runs the service, and most other commands call it.\n"
        "Where an option names a variable in brackets, that stands in for it.\n"
        "Every command takes \\fB\\-\\-help\\fR.\n"
        ".PP\n.EX\n  %\n.EE\n",
        PACKAGE_STRING, MENU_PURPOSE, MENU_EXAMPLE);
    for (size_t i = 0; i < menu_size; i++)
        if (menu[i].topic)
            PUT(".SH \"%\"\n", menu[i].topic);
        else
            put_command(menu[i].command);
    PUT(".SH \"EXIT STATUS\"\n%\n", MENU_EXIT_STATUS);
    return true;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Print the man page's source",
    .example = "expid manual | man -l -",
    .run = print_manual,
};
