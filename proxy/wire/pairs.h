/* A short list of names and values in one buffer. Names compare without regard to case. */
#pragma once

#include "common/buf.h"

/* Start with a zeroed one. */
struct pair {
    const char *name;
    const char *value;
    size_t end;
};

bool pairs_next(const struct buf *pairs, struct pair *pair);
const char *pairs_get(const struct buf *pairs, const char *name, const char *fallback);
/* Adds at the end, without looking for the name. */
void pairs_add(struct buf *pairs, const char *name, const char *value);
/* Replaces the name's value where it stands, or adds it. Neither text may lie in `pairs`. */
void pairs_put(struct buf *pairs, const char *name, const char *value);
