/* References to tables and views: what a name means, and whether tenants may reach it. */
#pragma once

#include "rewrite/model/scope.h"

/* The relation that a name means, or NULL after refusing. WITH queries are not looked at. */
const struct relation *tables_find(struct text *text, const PgQuery__RangeVar *name);
/* As for a table that does not exist. Only the audit log learns `why`. */
void tables_refuse_unknown(const struct text *text, const PgQuery__RangeVar *name, const char *why);
/* What a name written inside a string means, or NULL. Never one that is out of reach. */
const struct relation *tables_find_by_text(struct analysis *analysis, const char *written);

/* An item for a table, view, catalog or WITH query in FROM. `sample` may be NULL. */
NEVER_NULL struct item *tables_reference(struct level *level, const PgQuery__RangeVar *name,
                                         const PgQuery__RangeTableSample *sample);
/* An item for a real table, whose name is then qualified in the text. */
NEVER_NULL struct item *tables_item(struct level *level, const PgQuery__RangeVar *name,
                                    const struct relation *relation);

/* Whether a reference to this view would be rewritten, not refused. */
bool tables_view_is_usable(struct rewriter *rewriter, const struct relation *view);
/* Refuses a write that meets a table whose defaults and keys could not all be read. */
void tables_check_written(const struct text *text);
