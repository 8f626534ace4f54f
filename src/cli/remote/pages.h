/* Going through a list of any length, in the memory of one page. */
#pragma once

#include "cli/remote/client.h"

typedef bool page_visitor(void *context, const json_t *page, struct error *err);

bool pages_visit(struct client *client, const char *path, page_visitor *visit, void *context,
                 struct error *err);
