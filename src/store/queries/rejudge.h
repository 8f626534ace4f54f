/* Judging models' schedules again, because the rules have changed since they were stored. */
#pragma once

#include "store/queries/facts.h"

/*
 * Fills in the schedules of each model in the sheet that lacks them and whose profile is known. If
 * `stores`, those that had to be judged again are kept for the next look-up.
 */
bool rejudge_sheet(struct session *session, struct scope *scope, const struct catalog *catalog,
                   struct fact_sheet *sheet, bool stores, struct error *err);

/* The same as a job, which stores them. The sheet must outlive it. */
struct job *rejudge_schedules(struct scope *scope, const struct catalog *catalog,
                              struct fact_sheet *sheet);
