/* A claim is text. It becomes SQL only here, as a literal or NULL. */
#pragma once

#include "common/claim_list.h"

/*
 * With no `claims` at all, it adds a stand-in for the verifier's sake. That differs for each name
 * and in each process, so no rewriter can write it without asking for the claim.
 */
void claim_add_literal(struct buf *out, const struct claim_list *claims, const char *name);
