/* The budget rule: takes the length of the training out of a model's config. */
#include "identity/rules/rules.h"

#include "config/tree.h"
#include "identity/rules/lookalikes.h"
#include "identity/rules/named_budget.h"

#include <stdlib.h>

enum {
    LONGEST_BUDGET = 15 /* digits */
};

static double amount_of(const json_t *value)
{
    const struct bytes text = tree_bytes(value);
    if (text.size && text.size <= LONGEST_BUDGET && strspn(text.data, "0123456789") == text.size)
        return strtod(text.data, NULL);
    return json_number_value(value);
}

static bool is_amount(const json_t *value)
{
    return amount_of(value) > 0;
}

struct budget_search {
    struct pass *pass;
    const struct target *first;
};

static bool is_budget_in_force(void *context, const void *rule, const json_t *value)
{
    (void)value;
    const struct budget_search *search = context;
    return !waiver_holds(&((const struct rule *)rule)->unless, search->pass->config);
}

static enum walk_action find_budget(void *context, struct match *match)
{
    struct budget_search *search = context;
    if (!search->first || match->target->rank < search->first->rank)
        search->first = match->target;
    return WALK_PAST;
}

static enum walk_action take_budget(void *context, struct match *match)
{
    struct budget_search *search = context;
    if (match->target != search->first)
        return WALK_PAST;
    search->pass->budget = (struct budget){match_rule(match)->unit, amount_of(match->value)};
    return pass_take(search->pass, LIST_BUDGET, match);
}

static enum walk_action take_overridden(void *context, struct match *match)
{
    return pass_take(context, LIST_BUDGET, match);
}

/* A default holds only if its field is absent, and the config gives no budget in another way. */
static struct budget default_budget(const struct pass *pass)
{
    const struct rule_list *list = &pass->ruleset->lists[LIST_BUDGET];
    for (size_t i = 0; i < list->count; i++) {
        const struct rule *rule = list->rules[i];
        bool holds = rule->budget.fallback > 0 && !waiver_holds(&rule->unless, pass->config);
        for (size_t at = 0; holds && at < rule->fields.count; at++)
            holds = !path_get(&rule->fields.items[at], pass->config);
        if (holds && !lookalikes_have_budget(pass->config))
            return (struct budget){rule->unit, rule->budget.fallback};
    }
    return (struct budget){UNIT_NONE, 0};
}

void rules_take_budget(struct pass *pass)
{
    if (named_budget_take(pass))
        return;
    struct budget_search search = {pass, NULL};
    pass_walk(
        pass, LIST_BUDGET,
        (struct walk){&search, find_budget, .wants = is_amount, .accepts = is_budget_in_force});
    if (!search.first) {
        pass->budget = default_budget(pass);
        return;
    }
    pass_walk(
        pass, LIST_BUDGET,
        (struct walk){&search, take_budget, .wants = is_amount, .accepts = is_budget_in_force});
    /* The framework ignores the overridden fields, but a ${...} could still read them. */
    const struct rule *rule = search.first->rule;
    if (!pass->has_references)
        patterns_walk(&rule->budget.overrides, pass->config,
                      &(struct walk){pass, .visit = take_overridden});
}
