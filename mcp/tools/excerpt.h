/* The start and the end of a program's output. An error is usually at the end. */
#pragma once

#include "common/buf.h"

struct excerpt {
    struct buf head;
    struct buf tail;
    size_t total;
};

void excerpt_add(struct excerpt *excerpt, const char *bytes, size_t length);
/* Adds a JSON string of about `limit` bytes at most. Returns whether anything is left out. */
bool excerpt_add_json(struct buf *out, const struct excerpt *excerpt, size_t limit);
void excerpt_free(struct excerpt *excerpt);
