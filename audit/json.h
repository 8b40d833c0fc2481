/* Writes JSON. It runs for every statement, so it avoids printf and builds no tree. */
#pragma once

#include "common/buf.h"

#define BUF_ADD_LITERAL(buf, literal) buf_add(buf, "" literal, sizeof(literal) - 1)

/*
 * Adds the quotes. Malformed UTF-8 becomes U+FFFD, and invisible characters are escaped, so
 * the result is one line that is safe to print.
 */
void json_add_string(struct buf *out, const char *bytes, size_t length);
/* The same without the quotes, for a string that comes in parts. */
void json_add_escaped(struct buf *out, const char *bytes, size_t length);
void json_add_integer(struct buf *out, int64_t number);

/* These add a member, after a comma unless it is the first. Keys must need no escaping. */
void json_add_key(struct buf *out, const char *key);
/* A NULL text leaves the member out. */
void json_member_text(struct buf *out, const char *key, const char *text);
void json_member_bytes(struct buf *out, const char *key, const char *bytes, size_t length);
void json_member_integer(struct buf *out, const char *key, int64_t number);
void json_member_flag(struct buf *out, const char *key, bool flag);
/* The comma before an array's item, unless it is the first. */
void json_next_item(struct buf *out);

/* How many bytes at the start are printable ASCII that needs no escape. */
size_t json_plain_prefix(const char *bytes, size_t length);
