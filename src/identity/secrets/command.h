/* Masks the credentials on a command line, as in `--api-key VALUE`, and in a script among its
 * words. */
#pragma once

#include "identity/profile/catalog.h"

#define COMMAND_BLANKS " \t\r\n"
#define COMMAND_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* What becomes of a value that may be a credential or a parameter, such as that of --token. */
enum doubt {
    DOUBT_DIGESTED, /* for an ID, in which a parameter must count */
    DOUBT_MASKED,
};

/* `previous` is the word before it, or "". */
struct bytes command_mask_word(struct scope *scope, const struct profile *profile,
                               const char *previous, const char *word, enum doubt doubt);
