/*
 * A statement's shape is its text with each literal replaced by a mark of its kind. Two texts of
 * one shape are the same tokens to PostgreSQL, but for the values of those literals.
 *
 * Assumes that common/lexer.h cuts tokens as the server does. Only the spellings that every server
 * reads alike are taken: plain strings and plain decimal numbers. A text with anything else has no
 * shape: comments, dollar quotes, prefixed or continued strings, exponents, and control characters
 * outside strings.
 *
 * One mark for all numbers would not do: 1 and 2147483649 differ in type, and so in the operator
 * that `id = ` means.
 */
#pragma once

#include "plan/template.h"

enum {
    SHAPE_MAX_BYTES = 1024 * 1024
};

/* A zeroed struct is ready for use, and can be used again. */
struct literals {
    struct source_span *items;
    size_t count;
    size_t capacity;
};

/* Appends the shape to `out` and lists the literals, or leaves `out` alone when there is none. */
MUST_CHECK bool shape_of(const char *sql, size_t length, struct buf *out,
                         struct literals *literals);
