/* SET and RESET. plan/settings.c has the rules. */
#pragma once

#include "rewrite/text/analysis.h"

void set_analyse(struct text *text, const PgQuery__VariableSetStmt *set);
/* READ WRITE among the modes of BEGIN or SET TRANSACTION. */
void set_check_transaction_modes(struct text *text, Node *const *modes, size_t count);
