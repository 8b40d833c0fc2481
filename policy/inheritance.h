/*
 * Partitions and heirs, whose rows are also read through their parents.
 *
 * Guarantees that a table is in reach only if its rule is right for every descendant. Assumes that
 * each has been classified. Judged alone, a shared `templates` would let `SELECT * FROM templates`
 * return every tenant's rows of an heir that adds a tenant column.
 */
#pragma once

#include "policy/classifier.h"

/* What a table's rule, and those of its ancestors, say besides whose the rows are. */
struct limits_on_rows {
    struct policy_name shared_when, visible_when;
    unsigned forbidden_writes;
    bool disagree; /* on a condition */
};

struct limits_on_rows inheritance_limits(const struct classifier *classifier,
                                         const struct relation *relation);
/* A shared table's rule says nothing of a descendant that has a tenant column of its own. */
bool inheritance_adds_tenants(const struct policy *policy, const struct relation *ancestor,
                              const struct relation *descendant);
void inheritance_check_family(struct classifier *classifier, struct relation *relation);
/* `events_acme` names a tenant. Its rows keep their owners, and are read through the parent. */
void inheritance_hide_partition(struct classifier *classifier, struct relation *relation);
