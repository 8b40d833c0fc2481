/* The stored values of hidden and masked columns. */
#pragma once

#include "verify/writes_values.h"

/* Reads the trees of a table's masks. */
void columns_open(struct scan *scan);
/* Marks the node if it is one of the policy's masks, on the columns of one row. */
void columns_find_mask(struct scope *scope, struct node *node);
/* `value` is what the VAR gives. */
void columns_confirm_read(struct scope *scope, const struct node *var, struct effects *value);
void columns_confirm_store(const struct store *store);
