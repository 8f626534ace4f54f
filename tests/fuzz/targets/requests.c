#include "fuzz/fuzz.h"

#include "compat/fingerprint.h"

void fuzz(struct scope *scope, struct bytes input)
{
    static const char *const schemes[] = {"clgen",  "clgen-legacy", "lightautoml",
                                          "lingvo", "savedmodel",   "typed"};
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        json_t *reply;
        struct error err;
        if (fingerprint_compute(scope, schemes[i], input, &reply, &err))
            fuzz_check_tree(scope, reply);
    }
}
