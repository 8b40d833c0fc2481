/* One query in the tree, and the entries of its range table. */
#pragma once

#include "verify/effects.h"

struct mask {
    const struct policy_expression *expression;
    const struct node *tree;
};

struct scan {
    struct scope *scope;
    struct node *rte;
    const struct relation *relation;                /* or NULL */
    LIST_OF(struct effects) columns;                /* of what is not a relation */
    LIST_OF(const struct node *) index_expressions; /* in the order of the relation's */
    LIST_OF(struct mask) masks;
    struct scope *outline; /* see writes_values.h */

    /* A condition on it may be tested on hidden rows. For a subquery, on those of its tables. */
    bool hides_rows;
    bool has_dear_filter;  /* the planner may test a dearer condition before the filter */
    bool has_fixed_filter; /* it has one that the planner cannot trade for a dearer test */
    bool needs_filter;     /* and none has been found yet */
    bool is_filtered_late; /* hidden rows may pass through joins before they are left out */
    bool computes_column;  /* that is read, and can fail */

    const struct scope *merged; /* a subquery that the planner may not plan alone; or NULL */
    bool is_one_scan;           /* it stays one, or none, whatever the planner merges */
    bool is_nullable;           /* by an outer join */
};

/* An operand that is computed before the scans start, so that they cannot decide whether it is. */
struct gate {
    const struct node *operand;
    bool tests_depth; /* of a JSON pattern */
    const struct gate *next;
};

/* A gate that something in a query, or in what is merged into it, needs to be tested first. */
struct reliance {
    const struct gate *gate;
    const struct scope *reads; /* the nearest outer query whose row it reads, or NULL */
    bool is_movable;           /* it would mean the same in any query */
};

/* One side of an equality: a column of the scan, or with the number 0 any that it has. */
struct equated {
    const struct scan *scan;
    int64_t number;
    const struct node *node;
};

/* See index_keys.h. */
struct index_keys {
    LIST_OF(struct equated) equated;
    LIST_OF(struct equated) lone; /* each is equal to what can fail, and must be to nothing else */
    size_t outer_limit;           /* for their sake, of a query that reads this one's columns */

    /* These count what is merged into the query. */
    bool hides_rows;
    bool has_skippable;
    bool has_dear_test;
    bool has_unique_key; /* that can fail, and has no gate */
    size_t equalities;
    size_t limit;              /* this many of them are too many; 0 for none */
    const struct scope *outer; /* the nearest for whose columns what fails could be a key */
};

struct scope {
    struct verifier *verifier;
    struct scope *parent;
    struct node *query;
    LIST_OF(struct scan) scans;
    LIST_OF(struct scope *) ctes;     /* each NULL until its walk starts */
    bool is_correlated;               /* it reads a column of an outer query */
    bool is_materialized;             /* of an outline */
    LIST_OF(struct scope *) sublinks; /* likewise: those that a stored value has been traced into */

    LIST_OF(struct effects) columns;
    struct effects conditions; /* which the planner may move to an outer query's scans */
    struct effects early;      /* what may be evaluated before the last join */
    struct effects late;
    const struct scans *filtered_late; /* here, or in what the planner may merge into this query */

    unsigned magnitude;                 /* of its tables, and of subqueries that may be joined */
    unsigned depth;                     /* in steps of its plan, but for its subqueries */
    const struct scans *filtered_first; /* what fails counts on their filters being cheap */
    LIST_OF(struct reliance) reliances;
    struct index_keys keys;

    /* See steadiness.h. The first two count the subqueries whose rows this one takes. */
    size_t source_count;
    bool reads_table;
    bool has_ordered_aggregate;
    bool has_steady_count;

    /* For the expression that is being walked. */
    const struct gate *gates;
    bool is_in_outer_join;             /* in its condition, or on a side that it can null */
    bool lists_join;                   /* it is one of a join's columns, which nothing need use */
    const struct node *link;           /* a sublink that the planner can make a join of */
    bool is_filter;                    /* but which is a table's predicate, and is judged as such */
    bool is_anti_join;                 /* under NOT */
    bool is_surely_joined;             /* and will, since it is an IN that stands alone */
    const struct effects *case_value;  /* what a CASETESTEXPR stands for */
    const struct scope *compared_rows; /* whose columns a sublink's test compares */
    const struct scan *compared_scan;  /* that query as a scan of this one, if it is joinable */
};

/* By its index in the range table, which counts from 1; or NULL. */
static inline struct scan *scope_scan(const struct scope *scope, int64_t index)
{
    return scope && index > 0 && (size_t)index <= scope->scans.count
               ? &scope->scans.items[index - 1]
               : NULL;
}

static inline struct scope *scope_above(struct scope *scope, int64_t levels)
{
    for (; scope && levels > 0; levels--)
        scope = scope->parent;
    return levels ? NULL : scope;
}

/* The scan that a VAR names, from `nesting` queries below `scope`; or NULL. */
static inline struct scan *scope_scan_of(struct scope *scope, const struct node *var, int nesting)
{
    return node_is(var, T_VAR)
               ? scope_scan(scope_above(scope, node_number(var, F_varlevelsup) - nesting),
                            node_number(var, F_varno))
               : NULL;
}

/* Those of the scans that are this query's own. */
static inline const struct scans *scope_own(const struct scope *scope, const struct scans *set)
{
    const struct scans *own = NULL;
    for (; set; set = set->next) {
        if (set->scan->scope == scope)
            own = scans_add(scope->verifier->arena, own, set->scan);
    }
    return own;
}

/* The planner moves no condition into a query with a LIMIT or an OFFSET, even one of 0. */
static inline bool query_is_fenced(const struct node *query)
{
    return node_field(query, F_limitOffset) || node_field(query, F_limitCount);
}

/* With no join and no condition around it, a subquery's select list is evaluated last of all. */
static inline bool query_only_passes_rows(const struct node *query)
{
    const struct node *tree = node_field(query, F_jointree);
    const struct node *from = node_first(node_field(tree, F_fromlist));
    return !node_field(tree, F_quals) && !node_field(query, F_mergeActionList) &&
           !node_field(query, F_groupingSets) &&
           (!from || (node_is(from, T_RANGETBLREF) && !from->next));
}

/* Enough to keep the planner from merging a subquery in FROM or IN into the query around it. */
static inline bool query_is_planned_alone(const struct node *query)
{
    FOR_EACH(field, query) {
        if (node_is_field(field, F_groupClause, F_groupingSets, F_havingQual, F_sortClause,
                          F_distinctClause, F_limitOffset, F_limitCount, F_setOperations,
                          F_cteList))
            return true;
    }
    return node_number(query, F_hasAggs) || node_number(query, F_hasWindowFuncs);
}

/* For messages. */
static inline const char *scan_name(const struct scan *scan)
{
    return scan->relation ? scan->relation->name : "a subquery";
}
