/* WHERE, ON and HAVING, split at AND, because the planner places each part on its own. */
#pragma once

#include "rewrite/sql/scope.h"

struct join {
    PgQuery__JoinType type;
    struct item *left;
    struct item *right;
    /* Among the level's items: the left side's, and then the right side's. */
    size_t first_item;
    size_t first_right_item;
    size_t end_item;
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
    unsigned clock;
    bool is_concealed; /* from the planner, which would estimate it or reduce a full join by it */
};

/*
 * Each returns the token after the clause. `before` is what WHERE follows, or would follow: the
 * clause is where the level's filters go, so this is called even when `node` is NULL.
 */
size_t conditions_where(struct level *level, const Node *node, struct range before);
size_t conditions_on(struct level *level, const struct join *join, const Node *node, size_t first);
size_t conditions_having(struct level *level, const Node *node, size_t first);
void conditions_using(struct level *level, const struct join *join, struct value sides[2]);

/* Whether an outer join below the condition can have put nulls in place of the item's row. */
bool condition_can_null(const struct condition *condition, const struct item *item);
