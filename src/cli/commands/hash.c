#include "base/writer.h"
#include "cli/command.h"
#include "content/content.h"

#include <stdio.h>

static const struct command_option options[] = {
    {"unpack", NULL, "hash what a tar or zip archive holds, without extracting it"},
    {"scheme", "NAME", "expid, the default, or clgen for CLgen's content ID"},
    {"json", NULL, "print the ID and the numbers of files and bytes as JSON"},
    {0},
};

static bool hash(struct invocation *call, struct error *err)
{
    const struct content_options how = {.scheme = option_text(call, "scheme"),
                                        .unpack = option_flag(call, "unpack"),
                                        .show_progress = true};
    struct content content;
    if (!content_identify(call->scope, call->operands[0], &how, &content, err))
        return false;

    struct buffer json = {.scope = call->scope};
    write_object(&json, NULL);
    write_text(&json, "content_id", content.id);
    write_number(&json, "files", (double)content.files);
    write_number(&json, "bytes", (double)content.bytes);
    write_object_end(&json);
    puts(option_flag(call, "json") ? buffer_text(&json) : content.id);
    return true;
}

const struct command hash_command = {
    .name = "hash",
    .operands = "PATH",
    .summary = "Print the content ID of a file, a directory or an archive",
    .details = "A directory's ID covers the name and the bytes of every file below it, dotted\n"
               "ones too. Links are followed. Times, owners and modes play no part.",
    .example = "expid hash data/",
    .options = {options},
    .run = hash,
};
