/* What a record's own members look like. Both add to an open JSON object. */
#pragma once

#include "audit/entry.h"
#include "audit/options.h"
#include "common/buf.h"

/* Raised when a member changes its meaning; adding one does not. */
#define AUDIT_FORMAT_VERSION 1

extern const char *const audit_verdict_names[AUDIT_REFUSED + 1];

void format_statement(const struct audit_statement *statement, const struct audit_options *options,
                      struct buf *out);
void format_fields(const struct audit_field *fields, size_t count, bool redact, struct buf *out);
