/* JSON as people and Python write it: with a BOM, NaN, Infinity and integers of any size. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

#define JSON_COMMENT_FAULT "JSON has no comments"

/*
 * Reads any JSON value into a tree (config/tree.h) that the scope owns. An error gives the line,
 * the column and the field, and never quotes a value, which might be a secret.
 */
bool json_read(struct scope *scope, struct bytes text, json_t **value, struct error *err);
