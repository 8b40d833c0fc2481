/*
 * `referenced_by`: a tenant sees the rows that its own rows point to, and changes none of them.
 *
 * Guarantees that no write widens what a tenant sees: each referring column is checked as a key,
 * with a constraint or without. Assumes that the referrers' own rules are in force. Otherwise
 *
 *     INSERT INTO members (user_id) SELECT generate_series(1, 1000)
 *
 * would make every user the tenant's own.
 */
#pragma once

#include "policy/implied_keys.h"

/* Adds a referrer to the relation's `ownership`, which it makes. Returns why it cannot, or NULL. */
const char *own_by_referrer(struct catalog *catalog, struct relation *relation,
                            struct column_of referrer);
