#include "cli/menu.h"

#define TOPIC(title)
#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.h"
#undef TOPIC
#undef COMMAND

const struct menu_entry menu[] = {
#define TOPIC(title) {.topic = (title)},
#define COMMAND(name) {.command = &name##_command},
#include "cli/commands.h"
};

const size_t menu_size = ARRAY_LEN(menu);

const char *menu_after(const struct command *command, const char *word)
{
    const size_t size = strcspn(command->name, " ");
    if (!bytes_are((struct bytes){command->name, size}, word))
        return NULL;
    return command->name + size + (command->name[size] == ' ');
}

const struct command *menu_find(const char *const *words, size_t *used)
{
    const struct command *found = NULL;
    for (size_t i = 0; i < menu_size && words[0]; i++) {
        const char *rest = menu[i].command ? menu_after(menu[i].command, words[0]) : NULL;
        if (rest && words[1] && *rest && strcmp(rest, words[1]) == 0) {
            *used = 2;
            return menu[i].command;
        }
        if (rest && !*rest)
            found = menu[i].command;
    }
    *used = found ? 1 : 0;
    return found;
}
