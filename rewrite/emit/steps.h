#pragma once

#include "rewrite/text/analysis.h"

/* The SQL of a statement's steps, in order. */
struct steps {
    struct {
        enum step_role role;
        const char *sql;
        bool is_own; /* made of catalog names alone, so there is nothing to verify */
    } items[MAX_STEPS];
    size_t count;
};
