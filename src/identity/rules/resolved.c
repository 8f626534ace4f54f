/* Refuses strings that stand for a value which expid cannot see. Hashing such a string as text
 * would give one ID to every value that it may stand for. */
#include "identity/rules/rules.h"

#include "config/tree.h"
#include "identity/rules/lookalikes.h"

struct inspection {
    const struct pass *pass;
    const struct elsewhere *elsewhere;
    struct error *err;
    bool is_refused;
};

static enum walk_action inspect_string(void *context, struct match *match)
{
    struct inspection *inspection = context;
    const struct pass *pass = inspection->pass;
    const struct bytes text = tree_bytes(match->value);
    const char *source = references_source(text, match->place, pass->config, inspection->elsewhere);
    if (source)
        error_at(
            inspection->err, pass_place(pass, match->place),
            "a ${...} here takes its value from %s, which expid cannot see; resolve the "
            "config first, as OmegaConf.to_container(config, resolve=True) does, or for a saved "
            "Hydra job 'python -m expid.hydra FOLDER'",
            source);
    else if (pass->has_placeholders && lookalikes_is_placeholder(match->place->key, text))
        error_at(inspection->err, pass_place(pass, match->place),
                 "TrainingArguments.to_dict() writes this in place of any value, so that different "
                 "values would get one ID; send the real one, args.%.64s, or if this is it, send "
                 "it in an array",
                 match->place->key);
    else
        return WALK_PAST;
    inspection->is_refused = true;
    return WALK_STOP;
}

bool rules_check_resolved(const struct pass *pass, const struct elsewhere *elsewhere,
                          struct error *err)
{
    struct inspection inspection = {pass, elsewhere, err, false};
    if (pass->has_references || pass->has_placeholders)
        walk_strings(pass->config, inspect_string, &inspection);
    return !inspection.is_refused;
}
