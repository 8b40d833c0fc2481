/*
 * The kinds of object that a string can name, and what a string literal names.
 *
 * Guarantees that a hidden name fails as a missing one does. Assumes that the search path is the
 * server's. Left to the server, `SELECT 'audit.x'::regclass` says whether there is a schema audit.
 */
#pragma once

#include "rewrite/text/analysis.h"

struct naming {
    const char *name; /* the reg* type that reads names in this way, if there is one */
    const char *noun;
    const char *set;
    /* Returns 0 for what is hidden or missing. NULL when literals are left for run time too. */
    oid (*find)(const struct text *text, const char *written);
    /* SQL for the oid, hidden or not, that the text `v` names. NULL when only literals are read. */
    const char *lookup_sql;
    bool is_qualified; /* a schema may come first */
};

/* NULL when there is none of that name. */
const struct naming *naming_find(const char *name);
/* True also of a name without a schema. */
bool naming_schema_is_shown(struct analysis *analysis, const char *written);
/* Refuses as the server does when nothing has that name. */
void naming_refuse(const struct text *text, int32_t location, const struct naming *naming,
                   const char *written);
