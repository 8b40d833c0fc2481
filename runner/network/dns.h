/* Reads the name that a DNS query asks for, and answers that there is none. Does no I/O. */
#pragma once

#include "common/buf.h"

/*
 * Adds the name to `name`, with odd bytes as \DDD, and the reply to `reply`. Returns false, having
 * added no reply, for anything but a query with one question.
 */
MUST_CHECK bool dns_refuse(const void *query, size_t length, struct buf *name, struct buf *reply);
