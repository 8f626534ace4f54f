#include "fuzz/fuzz.h"

#include "api/formats/export_format.h"

void fuzz(struct scope *scope, struct bytes input)
{
    while (input.size) {
        const struct bytes line = format_take_line(&input);
        json_t *tree;
        struct error err;
        if (format_read_head(scope, line, &tree, &err) ||
            (line.size && format_read_line(scope, line, &tree, &err)))
            fuzz_check_tree(scope, tree);
        format_check_end(line, 1, &err);
    }
}
