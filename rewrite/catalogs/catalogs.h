/* Keeps the functions and types that tell of objects to those that policy/shown.h shows. */
#pragma once

#include "rewrite/model/scope.h"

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
/* Whether a subquery takes the place of this call, name and all. */
bool catalogs_replaces_call(const struct analysis *analysis, const PgQuery__FuncCall *call,
                            const char *name);
