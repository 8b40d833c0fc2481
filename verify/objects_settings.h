#pragma once

#include "verify/verifier.h"

/* For the built-in functions that take the name of a setting, or of a type to try a cast to. */
bool settings_allow_call(struct verifier *verifier, const struct node *call, const char *name);
