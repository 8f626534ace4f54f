/* What most likely causes a needless miss. Each warning is {"code", "pointer", "detail"}. */
#pragma once

#include "identity/catalog.h"
#include "identity/rules.h"

enum {
    WARNINGS_MAX = 20
};

/* A model config, as sent, that has the marks of some profile but is read under `default`. */
void warn_of_framework(const struct pass *pass, const struct catalog *catalog, json_t *warnings);

void warn_of_no_budget(const struct pass *pass, json_t *warnings);

/* Numbers written as strings, and absolute paths, in what the rules have left. */
void warn_of_values(const struct pass *pass, json_t *warnings);
