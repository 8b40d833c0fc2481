/* Reads a DNS query, and writes the reply of a server that knows only loopback. Does no I/O. */
#pragma once

#include "common/buf.h"

struct dns_query {
    uint16_t id;
    uint16_t flags;
    bool wants_ipv4;
    const char *question; /* as it was sent, in the caller's bytes */
    size_t question_length;
};

/* Adds the name to `name`, with odd bytes as \DDD. Fails unless it is a query with one question. */
MUST_CHECK bool dns_read(const void *bytes, size_t length, struct dns_query *query,
                         struct buf *name);
/* A name that exists has the address 127.0.0.1, and no other record. */
void dns_add_reply(struct buf *reply, const struct dns_query *query, bool exists);
