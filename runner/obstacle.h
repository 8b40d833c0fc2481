/* What a host usually lacks when the set-up fails at some stage, and how to supply it. */
#pragma once

#include "runner/inside/control.h"

struct obstacle {
    const char *rule;
    const char *remedy;
};

struct obstacle obstacle_at(enum stage stage);
