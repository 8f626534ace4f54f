/* The message types of proto/, which are compiled into the binary. Thread-safe. */
#pragma once

#include "config/formats/proto/descriptor.h"

/* `name` is the type's full name, and must exist. */
const struct proto_message *proto_built_in(const char *name) __attribute__((returns_nonnull));
