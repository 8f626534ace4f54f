#include "cli/launch/basis.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

bool basis_read(const struct invocation *call, json_t *body, struct error *err)
{
    const char *decay = option_text(call, "decay");
    if (decay || option_flag(call, "budget-free"))
        json_object_set_new(body, "budget_free", json_true());
    if (!decay)
        return true;

    char *end = NULL;
    const size_t unit = strcspn(decay, "=");
    const bool has_unit = fnmatch("@(epochs|steps|fraction)=?*", decay, FNM_EXTMATCH) == 0;
    const double amount = has_unit ? strtod(decay + unit + 1, &end) : 0;
    if (!has_unit || *end || !isfinite(amount))
        return error_set(err, ERROR_INPUT,
                         "--decay takes epochs=N, steps=N or fraction=N, not '%s'", decay);
    json_object_set_new(body, "decay", json_pack("{s%:f}", decay, unit, amount));
    return true;
}
