/* Looks up, by name, the objects that policy/shown.h shows. */
#pragma once

#include "rewrite/text/analysis.h"

bool catalogs_shows_type(struct analysis *analysis, const struct type *type);
bool shown_contains(struct analysis *analysis, const char *set, oid id);
/* A table, view, sequence or index. 0 when it is hidden or missing; likewise below. */
oid shown_relation(struct analysis *analysis, const char *schema, const char *name);
oid shown_schema(struct analysis *analysis, const char *name);
/* A role or a database. */
oid shown_global(struct analysis *analysis, const char *set, const char *name);
