/*
 * Finds the keys of a simple statement: the integers that can become parameters of type integer
 * without changing its result. It accepts very little: no comments, no backslashes, and no
 * operators but = + - and *.
 *
 *     SELECT name FROM customers WHERE id = 42
 *     UPDATE accounts SET balance = balance + -10 WHERE id = 42
 *     INSERT INTO events VALUES (42, now(), 'paid')
 *
 * The 5 of `SET a = 5` is no key: a constant that does not fit its column is an error even when no
 * row matches, and a parameter is not.
 */
#pragma once

#include "common/buf.h"
#include "common/cursor.h"

struct keys {
    struct cursor items[9]; /* so that $n has one digit */
    size_t count;
};

/* Appends the statement with $n for its keys. False when it has none, or is not simple. */
MUST_CHECK bool keys_find(const char *sql, struct buf *shape, struct keys *keys);
