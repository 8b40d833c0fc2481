#pragma once

#include "verify/verifier.h"

/* The flags of plan/template.h that a resolved query calls for. */
uint32_t statement_flags_of(struct verifier *verifier, const struct node *query);
