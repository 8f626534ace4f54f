/* Python's pickles of protocol 2, which is what torch.save writes, as data. Nothing is run. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/*
 * Gives a tree (config/tree.h) that the scope owns. An instance is the object of its attributes, a
 * tuple is an array, a class is its dotted name, and an enum's member is its value.
 */
bool pickle_read(struct scope *scope, struct bytes pickle, json_t **value, struct error *err);
