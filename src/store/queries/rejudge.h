/* Judging a model's schedules again, when those stored were judged by rules that have changed. */
#pragma once

#include "store/queries/facts.h"

/*
 * Fills in the facts' schedules from the model's config, and stores them, so that later look-ups
 * need no such job. The profile and the facts must outlive the job.
 */
struct job *rejudge_schedules(struct scope *scope, const struct profile *profile,
                              struct facts *facts);
