/*
 * The only way to a literal's value. One template serves every statement that differs only in its
 * literals, so whatever is decided by a value has to be decided again for the next. Reading a value
 * here records that, and `scripts/lint layers` sees that nothing reads one elsewhere.
 */
#pragma once

#include "rewrite/text/analysis.h"

/* These look only at a literal's kind, which every statement of one template shares. */
bool literal_is_string(const Node *node);
/* TYPE_UNKNOWN for a string or NULL. */
oid literal_type(const PgQuery__AConst *literal);

/* The value of a string; or of a string or a number, as text. NULL for any other node. */
const char *literal_string(const struct text *text, const Node *node);
const char *literal_text(const struct text *text, const Node *node);
/* `known` comes from the catalog. */
bool literal_equals(const struct text *text, const Node *node, const Node *known);
/* The string under any casts to text or regclass, or NULL. */
const char *literal_under_casts(const struct text *text, const Node *node);
