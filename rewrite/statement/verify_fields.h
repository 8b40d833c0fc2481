/*
 * `t.f` is the call f(t) when t has no column f, and a function in FROM can make t any text. So if
 * the server took `t` for another item than analysis did, `t.ts_stat` would run any SQL. This check
 * knows nothing of scopes: it supposes that a name can mean every item that bears it.
 */
#pragma once

#include "rewrite/text/analysis.h"

/* Zero it, and note every node of the rewritten statement. */
struct field_uses {
    LIST_OF(const PgQuery__RangeFunction *) functions;
    LIST_OF(const PgQuery__ColumnRef *) references;
};

void verify_fields_note(struct field_uses *uses, struct analysis *analysis, const Message *message);
void verify_fields(const struct text *text, const struct field_uses *uses);
