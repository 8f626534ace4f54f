/* Shell completion. The scripts in deploy/completion/ run this command at each Tab. */
#include "cli/menu.h"

#include <stdio.h>

/* Adds a word to the set, if it begins with what is typed. */
static void offer(json_t *offers, const char *typed, const char *word)
{
    if (*word && strncmp(word, typed, strlen(typed)) == 0)
        json_object_set_new(offers, word, json_true());
}

/* Offers the first word of each command's name. If `first` is given, offers the second word of each
 * name that begins with it. */
static void offer_names(struct scope *scope, json_t *offers, const char *typed, const char *first)
{
    for (size_t i = 0; i < menu_size; i++) {
        const struct command *command = menu[i].command;
        const char *rest = !command ? NULL : first ? menu_after(command, first) : command->name;
        if (rest)
            offer(offers, typed, scope_text(scope, (struct bytes){rest, strcspn(rest, " ")}));
    }
}

static void offer_options(struct scope *scope, json_t *offers, const char *typed,
                          const char *const *words)
{
    size_t used;
    const struct command *command = menu_find(words, &used);
    const struct command_option *option;
    for (size_t i = 0; command && (option = command_option(command, i)); i++)
        offer(offers, typed, scope_format(scope, "--%s", option->name));
    offer(offers, typed, "--help");
    if (!words[1])
        offer(offers, typed, "--version");
}

static bool complete(struct invocation *call, struct error *err)
{
    (void)err;
    const char *const *words = call->operands;
    const size_t before = call->operand_count - 1;
    for (size_t i = 0; i < before; i++)
        if (strcmp(words[i], "--") == 0)
            return true;

    json_t *offers = scope_json(call->scope, json_object());
    if (words[before][0] == '-')
        offer_options(call->scope, offers, words[before], words);
    else if (before < 2)
        offer_names(call->scope, offers, words[before], before ? words[0] : NULL);

    for (void *at = json_object_iter(offers); at; at = json_object_iter_next(offers, at))
        puts(json_object_iter_key(at));
    return true;
}

const struct command complete_command = {
    .name = "complete",
    .operands = "-- WORD...",
    .summary = "List the commands or options that complete the last word",
    .details = "The completion that is installed for bash and zsh calls this.",
    .example = "expid complete -- serve --tls",
    .run = complete,
};
