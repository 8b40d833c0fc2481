/* A statement's shape: what is left when its values, comments and layout are taken away. */
#pragma once

#include "common/buf.h"

/*
 * Replaces both buffers. `key` is the same for statements of one shape, whatever their case,
 * spacing and the length of their lists of values. `text` is for people.
 */
void shape_for_grouping(const char *sql, size_t length, struct buf *key, struct buf *text);
