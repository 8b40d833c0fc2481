/*
 * Fills in `allowed` for functions, operators, casts and types. Assumes that relations are done.
 *
 * Guarantees that nothing is allowed that runs a function which is not. A function can read any
 * table, and holding only calls against the policy would miss `SELECT 'x'::checked_domain`.
 */
#pragma once

#include "policy/classifier.h"

void code_classify(struct classifier *classifier);
