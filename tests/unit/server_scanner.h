/* PostgreSQL's own scanner, as libpg_query has it, to hold our lexer against. */
#pragma once

#include <pg_query/pg_query.pb-c.h>

#include "common/arena.h"

/* NULL when the text has a lexical error. */
const PgQuery__ScanResult *server_scan(struct arena *arena, const char *sql);
bool server_token_is_literal(const PgQuery__ScanToken *token);
/* Both cut the same tokens, of the same kinds, or both find a fault. */
bool server_agrees_with_lexer(const char *sql);
