#pragma once

#include "rewrite/text/analysis.h"

/* The SQL of a statement's steps, in order. */
struct steps {
    struct {
        enum step_role role;
        const char *sql;
    } items[MAX_STEPS];
    size_t count;
};
