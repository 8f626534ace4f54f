/*
 * Lists as CSV and as graphs.
 *
 * Handlers know nothing of formats: they write every list with base/writer.h. For these two
 * formats we attach a builder to the reply first, so that the same calls make a tree, and render
 * the tree once the handler has finished. Every list therefore has every format, with the same
 * fields as in JSON.
 */
#pragma once

#include "api/core/call.h"

/* Runs the route's handler, after preparing for the `format` that was asked for, if any. */
call_step convert_begin;

/* The last step of every call. Renders the list if it was built as a tree. */
call_step convert_finish;
