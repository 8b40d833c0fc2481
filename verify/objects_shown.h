/*
 * Recognises the SQL of plan/shown_sql.h, and the values that can only be shown objects.
 *
 * That SQL is known by its text, at the place where the server says that one of its nodes begins.
 * Finding it anywhere in the statement is not enough, since it could lie in a comment or a string.
 */
#pragma once

#include "verify/verifier.h"

/* The system relation whose shown rows this subquery is, or NULL. */
const struct relation *shown_relation_of(const struct verifier *verifier, const struct node *query);
/* Of a call that keeps an oid only if it is in some set: that oid. Else NULL. */
struct node *shown_tested_oid(const struct verifier *verifier, const struct node *call);
/* Whether an oid, or each of an array's, is null or in the set. With no set, it has to be null. */
bool shown_holds_value(const struct verifier *verifier, const struct node *value, const char *set);
