/* Base64, as protobuf's JSON has it. */
#pragma once

#include "base/scope.h"

/* In the standard alphabet, with padding. A NUL follows. */
struct bytes base64_encode(struct scope *scope, struct bytes bytes);

/* Takes the standard or the URL-safe alphabet, with or without padding and line breaks. */
bool base64_decode(struct scope *scope, struct bytes text, struct bytes *bytes);
