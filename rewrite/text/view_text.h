/* Mends a view's definition where the server prints what its own grammar does not take. */
#pragma once

#include "common/arena.h"

NEVER_NULL const char *view_text_mend(struct arena *arena, const char *sql);
