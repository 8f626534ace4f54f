#include "identity/label.h"

#include <ctype.h>
#include <strings.h>

bool label_check(const char *text, const char *what, const struct place *place, struct error *err)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || (size && text[size] && strchr("_.-", text[size])))
        size++;
    if (size > 0 && size <= LABEL_MAX_TEXT && text[size] == '\0')
        return true;
    return error_at(err, place,
                    "%s must be 1 to %d ASCII letters, digits, _, . or -, and begin with a letter "
                    "or digit",
                    what, LABEL_MAX_TEXT);
}

bool label_is_own_kind(const char *kind)
{
    static const char *const kinds[] = {"corpus", "preprocessed", "encoded",
                                        "model",  "run",          "checkpoint"};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (strcasecmp(kind, kinds[i]) == 0)
            return true;
    return false;
}
