/* Standard headers and small macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Has the compiler check parameter `index` as a printf format for the ones after it. */
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
