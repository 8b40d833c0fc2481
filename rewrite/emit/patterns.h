/* Writes the key that protect/patterns.c has chosen for a match. */
#pragma once

#include "rewrite/model/condition.h"

/* Both start with AND. The test is total only where the gate has been evaluated ahead of it. */
struct key_sql {
    const char *test;
    const char *gate;
};

/* `subject` is how the text that is searched is written where the key goes. */
struct key_sql emit_pattern_key(const struct condition *condition, const char *subject);
/* A test that is true when the key alone decides the match. It can fail. */
NEVER_NULL const char *emit_key_is_exact(const struct condition *condition);
/* That a text lies between two others, as a B-tree in this order can search for it. */
NEVER_NULL const char *emit_byte_range(struct analysis *analysis, const char *subject,
                                       enum byte_order order, const char *low, const char *high);
