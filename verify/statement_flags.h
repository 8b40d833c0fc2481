#pragma once

#include "verify/verifier.h"

/* The flags of plan/template.h that a query calls for, once it has been walked. */
uint32_t statement_flags_of(struct verifier *verifier, const struct node *query);
