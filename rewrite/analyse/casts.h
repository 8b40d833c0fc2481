/* Type names, casts and collations, which can each name a hidden object or run a function. */
#pragma once

#include "rewrite/model/scope.h"
#include "rewrite/text/qualified_name.h"

/* The type that a name means, or 0 after refusing. One that names objects is refused. */
oid casts_named_type(struct level *level, const PgQuery__TypeName *name);
struct value casts_expression(struct level *level, const PgQuery__TypeCast *cast);
struct value casts_collate(struct level *level, const PgQuery__CollateClause *clause);

/* `f(x)` and `x.f` are casts when f is a type. The caller refuses one to a hidden type. */
enum cast_call {
    NOT_A_CAST,
    MAY_BE_CAST,
    CAST_TO_HIDDEN_TYPE
};
MUST_CHECK enum cast_call casts_check_call(const struct text *text, const char *schema,
                                           const char *name, int32_t location);
/* Notes a type that the statement holds, and that a parameter could take from where it stands. */
void casts_note_parameter_type(struct analysis *analysis, oid type);
/* Refuses when a cast that is not allowed joins two types that the statement's values may have. */
void casts_check_statement(const struct text *text);
