/* Tells from a value's spelling whether it may be a credential. Takes linear time. */
#pragma once

#include "identity/profile/rule.h"

/* Whether some part of it is no word, number or name that a person would write. */
bool guess_looks_random(struct bytes text);

/* Whether a value whose name is under this much suspicion is to be stored only as its digest. */
bool guess_is_secret(enum suspicion suspicion, struct bytes value);

/* Whether a word has the prefix and the looks of some vendor's tokens, whatever it is called. */
bool guess_is_token(struct bytes word);
