/* What the steps of `init` know and decide about each table and view. */
#pragma once

#include "policy/catalog.h"
#include "policy/policy.h"

/* A foreign key, or a column whose name and type say that it is one. */
struct link {
    struct draft_table *parent;
    const struct column *column; /* the first, of several */
    const struct column *parent_column;
    const struct foreign_key *key; /* NULL when there is no constraint */
    bool is_named_for_parent;
};

struct draft_table {
    const struct relation *relation;
    const char *name; /* in the policy */
    LIST_OF(struct link) links;
    const struct column *polymorphic_key; /* or NULL */
    bool holds_people;
    bool holds_credentials;

    enum verdict {
        VERDICT_UNSURE,   /* `rule` is only a suggestion */
        VERDICT_WITHHELD, /* it has an owner, but no tenant should need it */
        VERDICT_LISTED,
        VERDICT_INHERITED, /* its parent's entry serves */
    } verdict;
    struct table_rule rule;
    bool may_lack_owner;       /* a column that decides is nullable, here or further up */
    struct draft_table *owner; /* that its `through` leads to */
    const char *why;           /* or NULL */
};

struct draft_tables {
    struct arena *arena;
    const struct catalog *catalog;
    struct draft_table *items;
    size_t count;

    const char *tenant_column; /* NULL when none was found */
    struct draft_table *root;  /* the table of tenants, or NULL */
    const struct column *root_key;
};

static inline bool link_is_single(const struct link *link)
{
    return !link->key || link->key->column_count == 1;
}
