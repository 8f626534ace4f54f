#include "fuzz/fuzz.h"

#include "compat/savedmodel.h"

void fuzz(struct scope *scope, struct bytes input)
{
    (void)scope;
    struct savedmodel_fingerprint fingerprint;
    struct error err;
    savedmodel_compute(input, input, &fingerprint, &err);
    savedmodel_read_stored(input, &fingerprint, &err);
}
