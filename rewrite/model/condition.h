/* One part of WHERE, ON or HAVING, split at AND, because the planner places each on its own. */
#pragma once

#include "rewrite/model/scope.h"

struct join {
    PgQuery__JoinType type;
    struct item *left;
    struct item *right;
    /* Among the level's items: the left side's, and then the right side's. */
    size_t first_item;
    size_t first_right_item;
    size_t end_item;
};

enum guard {
    NO_GUARD,
    GUARD_COST,     /* an operand that reads no row is made dearer than the filter */
    GUARD_OPERANDS, /* each side of a join's key on its own, which keeps hash and index joins */
    GUARD_WHOLE,
    GUARD_LEAVES, /* of an OR: each test in it on its own, which keeps its indexes and join keys */
    GUARD_GROUPS, /* of HAVING, which is kept out of WHERE */
};

/* An operand that is kept from the planner's estimators. */
struct hidden_bound {
    struct range range;
    const struct value *value;
    const struct type *type; /* to give an untyped one; else NULL */
    /* Of a parameter that the operator takes in several types: `type` is then the other side's. */
    struct range sign;
    /* Of a LIKE whose pattern starts with fixed text: that text, the LIKE, and its left side. */
    const char *prefix;
    struct range like, column;
    enum byte_order order;
};

/* A total test that a guarded match implies, for an index to use; see protect/patterns.c. */
struct pattern_key {
    const struct operator_entry *entry;
    const struct value *subject;
    struct range subject_range, pattern, escape; /* the last may be empty */
    const char *collation_sql;                   /* of the subject, unless it is the default */
    bool is_searched;
    const char *hazards;    /* a regular expression for the patterns that could fail, or NULL */
    const char *everything; /* the pattern that stands in for those */
    enum byte_order order;  /* of a B-tree for the range of a LIKE's prefix, or 0 */
};

/* An earlier part of an OR or an AND that reads no row, and can make a leaf needless. */
struct shortcut {
    struct range range;
    bool is_in_or;
    size_t count; /* with those after it */
    const struct shortcut *next;
};

struct condition {
    enum {
        IN_WHERE,
        IN_ON,
        IN_USING,
        IN_HAVING
    } clause;
    struct level *level;
    const struct join *join; /* of ON and USING */
    struct range range;      /* but not of USING */
    const Node *node;        /* nor this */
    struct value value;
    const struct value *equal; /* the two sides of an equality that cannot fail; or NULL */
    bool fails_in_cast; /* of USING: the comparison can fail even on values that are computed */
    unsigned clock;

    /* What protect/ has decided. */
    enum guard guard;
    bool is_concealed; /* from the planner, which would estimate it or reduce a full join by it */
    LIST_OF(struct hidden_bound) hidden_bounds;
    LIST_OF(size_t) gated; /* the operands of its comparison that are computed ahead of it */
    bool hides_key;        /* in place of a gate: from indexes, and from other equalities */
    const struct pattern_key *key;
    LIST_OF(struct condition *) leaves;
    const struct condition *whole; /* of a leaf, as are the next two */
    const struct shortcut *shortcuts;
    bool is_gated_whole;
};

/* Whether an outer join below the condition can have put nulls in place of the item's row. */
static inline bool condition_can_null(const struct condition *condition, const struct item *item)
{
    return item->nullable_since && item->nullable_since < condition->clock;
}

static inline bool condition_is_in_outer_join(const struct condition *condition)
{
    return condition->join && condition->join->type != PG_QUERY__JOIN_TYPE__JOIN_INNER;
}

/* Whether its gate goes into WHERE, because an outer join may be over its ON. */
static inline bool condition_moves_gate(const struct condition *condition)
{
    return condition_is_in_outer_join(condition) ||
           (condition->join && condition->level->has_outer_join);
}

/* Those of the items that belong to the condition's own query. */
static inline struct item_set condition_own(const struct condition *condition,
                                            struct item_set items)
{
    return level_own_items(condition->level, items);
}
