/* pg_catalog and information_schema, cut down to the built-in objects and what tenants may use. */
#pragma once

#include "rewrite/sql/scope.h"

/* Call once the rest of the rewriter is ready: it asks which views the rewriter accepts. */
struct discovery *discovery_new(struct rewriter *rewriter);
void discovery_free(struct discovery *discovery);

/*
 * A query with the columns of a system relation and only the rows and values that tenants may see,
 * or NULL when the relation is not shown at all. No hidden row may leave the scan that finds it.
 */
const char *discovery_relation_sql(struct job *job, const struct relation *relation);

/*
 * Each returns whether it knows the function or the type, and then has edited the call or the cast
 * so that a hidden object looks like one that does not exist. The arguments have been analysed.
 */
bool discovery_call(struct level *level, const PgQuery__FuncCall *call, const char *name,
                    const struct value *arguments);
bool discovery_cast(struct level *level, const PgQuery__TypeCast *cast, const struct value *from,
                    oid type);
