/* Lists as CSV and as graphs. These are made from the JSON, so that every list has them. */
#pragma once

#include "api/core/call.h"

/* The last step of any call: gives a finished list the `format` that was asked for, if any. */
call_step convert_list;
