/* The system catalogs, and the built-in functions and types that tell of an object. */
#pragma once

#include "verify/scope.h"

/* The system relation whose shown rows this subquery is, or NULL. Such a subquery is emptied. */
const struct relation *objects_open_catalog(const struct verifier *verifier, struct node *query);
/* Some of a catalog's columns need no test, since nothing that can fail meets its hidden rows. */
void objects_note_column(const struct verifier *verifier, struct node *var,
                         const struct effects *value);
/* Whether a built-in function that is not allowed by itself is safe with these arguments. */
bool objects_allow_call(struct verifier *verifier, const struct node *call,
                        const struct function *function);
/* For each node, before those inside it: it makes no regclass or the like of a hidden object. */
void objects_confirm_value(struct verifier *verifier, const struct node *node);
