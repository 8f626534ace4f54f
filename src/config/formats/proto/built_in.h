/* The message types of proto/, which are compiled into the binary. Thread-safe. */
#pragma once

#include "config/formats/proto/descriptor.h"

/* `name`, in full, must be one of them. */
const struct proto_message *proto_built_in(const char *name) __attribute__((returns_nonnull));
