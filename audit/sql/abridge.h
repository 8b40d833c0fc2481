/* Shortens the texts of a long statement that its record would otherwise repeat. */
#pragma once

#include "audit/entry.h"
#include "common/buf.h"

/* Keeps the start and the end, and says how much lay between them. */
void abridge_text(const char *text, size_t length, struct buf *out);
/*
 * Keeps what rowfence added, and abridges each stretch of the client's own text. It stops at an
 * eighth of the statement's length, or 2 KB if that is more. `spans` gets struct audit_span.
 */
void abridge_rewritten(const struct audit_statement *statement, struct buf *out, struct buf *spans);
