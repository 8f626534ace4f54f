/* What can be claimed, and have results: a run, or a stage. */
#pragma once

#include "identity/budget.h"

struct target {
    struct id node;
    struct id subject; /* what a verdict is about: the run's model, or the stage itself */
    struct budget budget;
    bool is_stage;
};

/* The node, the subject, and the budget's unit and amount. */
#define TARGET_PARAMS(target)                                                                      \
    {"nodes", param_id(&(target)->node)}, {"subjects", param_id(&(target)->subject)},              \
        {"units", param_text(unit_name((target)->budget.unit))},                                   \
    {                                                                                              \
        "amounts", param_number((target)->budget.amount)                                           \
    }
