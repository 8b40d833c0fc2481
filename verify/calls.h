/* What a call of a function or an operator adds to the effects of its arguments. */
#pragma once

#include "verify/total.h"

void calls_add_argument(struct call *call, struct effects *whole, struct node *node,
                        const struct effects *argument);
/* After the last argument. */
void calls_apply(struct call *call, const struct node *node, struct effects *whole);
void calls_apply_operator(struct call *call, oid id, struct effects *whole);
void calls_convert_by_text(const struct verifier *verifier, const struct node *node,
                           struct effects *value);
