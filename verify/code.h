#pragma once

#include "verify/verifier.h"

/* Confirms every function, operator, cast and type in the tree. The walk comes first. */
void code_confirm(struct verifier *verifier, const struct node *root);
