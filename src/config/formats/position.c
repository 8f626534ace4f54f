#include "config/formats/position.h"

bool position_blame(struct error *err, struct bytes text, size_t offset)
{
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < offset && i < text.size; i++) {
        const bool ends_line = text.data[i] == '\n';
        line += ends_line;
        column = ends_line ? 1 : column + ((text.data[i] & 0xC0) != 0x80);
    }
    return error_wrap(err, "line %zu, column %zu", line, column);
}
