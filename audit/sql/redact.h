/* Takes the values out of what is logged. */
#pragma once

#include "audit/entry.h"
#include "common/buf.h"
#include "common/lexer.h"

/*
 * As lexer_next(), for text that may be no SQL at all, since refused statements are logged too.
 * Whatever may be a value comes as LEXEME_STRING, and where the quotes cannot be trusted, that is
 * all the rest of the text.
 */
struct lexeme redact_next(struct lexer *lexer);

/*
 * Replaces `out` by the SQL with `?` for each literal and with its comments emptied. `spans`, which
 * are in order and do not overlap, are moved to the same places in the result.
 */
void redact_sql(const char *sql, size_t length, struct audit_span *spans, size_t span_count,
                struct buf *out);

/* Replaces `out` by a refusal's reason, with `?` for each word that may come from a value. */
void redact_reason(const char *reason, const char *sql, size_t sql_length,
                   const struct buf *redacted_sql, struct buf *out);
