/* The state of holding a policy against a catalog, which ruleset.c does in several passes. */
#pragma once

#include "policy/catalog.h"
#include "policy/policy.h"

struct classifier {
    struct catalog *catalog;
    const struct policy *policy;
    struct map rules;   /* relation's oid to its table_rule */
    struct map visited; /* relation's oid to the relation, from when its turn starts */
    LIST_OF(const char *) problems;
};

/* Finds the relations that each table's rule and `accept` are about. */
void classifier_attach_rules(struct classifier *classifier);
/* The relation's own rule, or NULL. */
const struct table_rule *classifier_rule(const struct classifier *classifier,
                                         const struct relation *relation);

/* `what`, after the file's name and the line, which may be 0. */
NEVER_NULL const char *classifier_origin(const struct classifier *classifier, int line,
                                         const char *what);
PRINTF_LIKE(3, 4)
void classifier_report(struct classifier *classifier, int line, const char *format, ...);
/* `name` may be NULL. */
bool policy_lists(const struct policy_names *names, const char *name);

static inline void relation_reject(struct relation *relation, const char *why_not)
{
    relation->access = ACCESS_NONE;
    relation->why_not = why_not;
}
