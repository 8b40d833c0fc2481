/*
 * pg_catalog and information_schema, cut down to the built-in objects and what tenants may use.
 *
 * Guarantees that a hidden object looks like one that does not exist. Assumes that the policy
 * allows no other function that takes an oid. Filtering the catalogs' rows is not enough, since
 *
 *     SELECT g::regclass FROM generate_series(16384, 99999) g
 *
 * reads none of them, and prints the name of every table.
 */
#pragma once

#include "rewrite/model/scope.h"

/*
 * A query with the columns of a system relation and only the rows and values that tenants may see,
 * or NULL when the relation is not shown at all. Of a table, no hidden row leaves the scan that
 * finds it. A view's query has to be fenced.
 */
const char *catalogs_relation_sql(struct analysis *analysis, const struct relation *relation);

/*
 * Each returns whether it knows the function or the type, and then has noted the facts about its
 * operands, which have been analysed.
 * What their checks bring with them is added to the traits of `whole`, or of `from`.
 */
bool catalogs_call(struct level *level, const PgQuery__FuncCall *call, const char *name,
                   const struct value *arguments, struct value *whole);
bool catalogs_cast(struct level *level, const PgQuery__TypeCast *cast, struct value *from,
                   oid type);
/*
 * For values that the server brings to one type. If that is a regclass or the like, the string
 * literals among them become checked casts to it. A node may be NULL.
 */
void catalogs_share_type(struct level *level, const Node *const *nodes, struct value *values,
                         size_t count);
