/* Where a fault lies in a text. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Begins the message with the line and column of the byte at `offset`. Returns false. */
bool position_blame(struct error *err, struct bytes text, size_t offset);
