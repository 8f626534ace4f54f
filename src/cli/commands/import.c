/* Sends an export in parts, each of which the service stores whole or not at all. */
#include "api/formats/export_format.h"
#include "base/progress.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>
#include <sys/stat.h>

#define PART_SIZE (512 * KIB) /* Kept small, because other writers wait while a part is stored. */

struct upload {
    struct remote remote;
    FILE *file;
    struct progress *progress;
    json_t *totals;
};

/* One pass over the file. */
struct pass {
    struct buffer unread;
    struct buffer part; /* the export's first line, followed by the lines not yet sent */
    struct buffer last; /* the last line that was not blank */
    size_t head_size;
    size_t count;  /* of the lines that were not blank */
    size_t number; /* of all lines */
    size_t sent;   /* the number of the line just before the part's first new line */
};

static bool send_part(struct upload *upload, struct pass *pass, struct error *err)
{
    static const char *const counts[] = {"added", "changed", "differed"};
    SCOPE(scope);
    json_t *reply;
    if (!client_upload(&upload->remote.client, &scope,
                       scope_format(&scope, "/v1/import?offset=%zu", pass->sent - 1),
                       buffer_bytes(&pass->part), &reply, err))
        return false;

    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        json_object_set_new(upload->totals, counts[i],
                            json_real(member_number(upload->totals, counts[i], 0) +
                                      member_number(reply, counts[i], 0)));
    size_t index;
    const json_t *difference;
    json_array_foreach (member_get(reply, "differences"), index, difference)
        print_note("line %.0f: %s", member_number(difference, "line", 0),
                   member_text(difference, "detail"));
    progress_advance(upload->progress, pass->part.size - pass->head_size);
    return true;
}

static bool take_line(struct pass *pass, struct bytes line, struct error *err)
{
    SCOPE(scope);
    json_t *head_line;
    pass->number++;
    if (pass->count || line.data)
        buffer_add_bytes(&pass->part, line.data ? line : bytes_of("\n"));
    if (!line.data)
        return true;

    pass->last.size = 0;
    buffer_add_bytes(&pass->last, line);
    if (pass->count++)
        return true;
    pass->head_size = line.size;
    pass->sent = pass->number;
    return format_read_head(&scope, line, &head_line, err) ||
           error_wrap(err, "line %zu", pass->number);
}

/* Reads the next block and takes each complete line. An incomplete one stays in `unread`. */
static bool read_more(FILE *file, struct pass *pass, struct error *err)
{
    struct buffer *unread = &pass->unread;
    char *fresh = buffer_reserve(unread, PART_SIZE);
    const size_t size = fread(fresh, 1, PART_SIZE, file);
    if (ferror(file))
        return error_errno(err, ERROR_INPUT, "cannot be read");
    unread->size += size;

    const char *end = memrchr(fresh, '\n', size);
    if (!end)
        return pass->head_size + unread->size < IMPORT_MAX_BODY - PART_SIZE ||
               error_set(err, ERROR_TOO_LARGE, "line %zu: longer than %zu MiB", pass->number + 1,
                         IMPORT_MAX_BODY / MIB - 1);

    struct bytes lines = {unread->data, (size_t)(end + 1 - unread->data)};
    unread->size -= lines.size;
    while (lines.size)
        if (!take_line(pass, format_take_line(&lines), err))
            return false;
    memmove(unread->data, end + 1, unread->size);
    return true;
}

static bool read_through(struct upload *upload, bool is_sending, struct error *err)
{
    SCOPE(scope);
    struct pass pass = {.unread.scope = &scope, .part.scope = &scope, .last.scope = &scope};
    while (!feof(upload->file)) {
        if (!read_more(upload->file, &pass, err) ||
            (is_sending && pass.part.size > pass.head_size && !send_part(upload, &pass, err)))
            return false;
        pass.part.size = pass.head_size;
        pass.sent = pass.number;
    }

    /* A final line without a newline is either the "end" line or truncated. Neither needs
     * sending. */
    struct bytes rest = buffer_bytes(&pass.unread);
    json_t *head_line;
    if (!take_line(&pass, format_take_line(&rest), err) ||
        (!pass.count && !format_read_head(&scope, rest, &head_line, err)))
        return false;
    return format_check_end(buffer_bytes(&pass.last), pass.count, err);
}

static void close_file(void *file)
{
    fclose(file);
}

/* A regular file is read twice, so that a truncated one is refused before anything is stored. A
 * pipe can be read only once, so its truncation is reported at the end. */
static bool send_file(struct upload *upload, const char *path, struct error *err)
{
    SCOPE(scope);
    struct stat status;
    upload->file =
        strcmp(path, "-") == 0 ? stdin : scope_adopt(&scope, fopen(path, "re"), close_file);
    if (!upload->file || fstat(fileno(upload->file), &status) != 0)
        return error_errno(err, ERROR_INPUT, "cannot be read");

    if (S_ISREG(status.st_mode)) {
        const off_t start = ftello(upload->file);
        if (!read_through(upload, false, err))
            return false;
        if (fseeko(upload->file, start, SEEK_SET) != 0)
            return error_errno(err, ERROR_SYSTEM, "cannot be read again");
        upload->progress = progress_start(&scope, "Importing");
        progress_expect(upload->progress, (uint64_t)(status.st_size - start));
    }
    return read_through(upload, true, err);
}

static void print_totals(const json_t *totals)
{
    print_line("Added %.0f, changed %.0f; the registries differed on %.0f.",
               member_number(totals, "added", 0), member_number(totals, "changed", 0),
               member_number(totals, "differed", 0));
}

static bool import(struct invocation *call, struct error *err)
{
    const char *path = call->operands[0];
    struct upload upload = {.totals = scope_json(call->scope, json_object())};
    if (!remote_open(call, &upload.remote, err))
        return false;
    upload.remote.reply = upload.totals;
    if (send_file(&upload, path, err))
        return remote_print(&upload.remote, print_totals);

    if (json_object_size(upload.totals))
        print_note("what came before the fault is stored; importing again takes up the rest");
    return error_wrap(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
}

const struct command import_command = {
    .name = "import",
    .operands = "FILE",
    .summary = "Merge an export into the registry",
    .details =
        "Each ID is checked against its content. It needs an admin's token, and can be\n"
        "interrupted and repeated. Where the two registries differ, a note says what was done.",
    .example = "expid import registry.jsonl\n"
               "  zcat registry.jsonl.gz | expid import -",
    .options = {json_options, client_options},
    .run = import,
};
