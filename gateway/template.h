/* Fills the marks in configured text. No I/O. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

/* Appends `pattern` with `value` in place of each `mark`. */
void template_fill(struct buf *out, const char *pattern, const char *mark, const char *value);

/*
 * Fills API_TENANT_MARK. Fails when there is one and the tenant could mean more than a name to a
 * shell, a program's options, a file system or a URL.
 */
MUST_CHECK bool template_fill_tenant(struct buf *out, const char *pattern, const char *tenant,
                                     struct error *error);
