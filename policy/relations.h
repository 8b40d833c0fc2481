/*
 * Decides, for every relation, whether tenants may reach it and whose its rows are.
 *
 * Guarantees that a relation is out of reach unless a rule, its parent or the tenant column says
 * otherwise; so is one whose rule does not fit. Assumes that the rules are attached. If tables
 * without the column were shared, `ALTER TABLE orders RENAME tenant_id TO org_id` would publish
 * one.
 */
#pragma once

#include "policy/classifier.h"

void relations_classify(struct classifier *classifier);
/* Puts the sequences of views' defaults in reach. Call once it is known what is concealed. */
void relations_settle_views(struct catalog *catalog);
