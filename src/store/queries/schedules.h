/* A model's schedules as they are stored, which spares a look-up from reading its config. */
#pragma once

#include "reuse/schedule.h"

struct bytes schedules_pack(struct scope *scope, const struct schedule schedules[UNIT_NONE]);

/* The reasons point into `packed`. False if it is cut short. */
bool schedules_unpack(struct bytes packed, struct schedule schedules[UNIT_NONE]);
