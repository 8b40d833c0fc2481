/* Query levels, the items in their FROM clauses, and how a column's name finds its item. */
#pragma once

#include "rewrite/model/value.h"

enum item_kind {
    ITEM_TABLE,   /* a table that conditions can name, and so can be guarded */
    ITEM_DERIVED, /* a subquery, view, WITH query, system catalog or join with an alias */
    ITEM_FUNCTION,
    ITEM_JOIN, /* without an alias; its columns are those of the items in it */
};

/* What kind of rows an item's scans meet. These pass from a query to the item made of it. */
enum holding {
    HOLDS_SECRETS = 1 << 0,       /* rows that a filter removes */
    HOLDS_COSTLY_FILTER = 1 << 1, /* the planner may test a dearer condition before that filter */
    HOLDS_SHARED = 1 << 2,        /* rows that no tenant may lock */
};

struct item {
    enum item_kind kind;
    struct level *level;
    const char *name; /* NULL when it has none */
    const struct relation *relation;
    bool has_alias;
    struct outputs columns;
    struct range range; /* with its alias */
    unsigned holds;
    struct item_set lateral_reads; /* other items of its own level */

    bool name_visible;
    bool columns_visible;
    bool in_join;
    bool is_target; /* of a write */
    bool is_lockable;
    bool is_locked;       /* and has shared rows, which are then left out */
    bool is_materialized; /* the planner pushes nothing into it */
    bool is_opaque;       /* hidden rows may pass through joins in it before they are left out */
    /* The query uses what only a real table has: its row type, system columns or primary key. */
    bool needs_identity;
    bool uses_system_column;
    bool is_examined;   /* by a condition or a sort, on hidden rows too if they leave the scan */
    bool feeds_failure; /* anywhere, as a column of it does that can fail */
    bool has_plain_join_key;
    bool fenced;
    bool hides_tenant;      /* from the planner, in its filter; see protect/joins.c */
    bool is_filtered_first; /* something that can fail counts on its filter being cheap */
    bool is_behind_join;    /* where WHERE CURRENT OF cannot find its scan */
    bool fenced_within;     /* the items of `merged` are fenced in its place */

    const struct item *joined_parent; /* of a `through` table: its owner, joined on that very key */
    LIST_OF(struct range) schemas;    /* in `public.t.c`, which a fenced table cannot be called */
    size_t guarded_failures;          /* the early failures that its own filter guards */
    unsigned
        nullable_since; /* the analysis's clock at the first outer join that can null it, or 0 */

    /* See concealed.h. */
    const struct relation *concealing;   /* the table whose columns it has, if that conceals any */
    const PgQuery__RangeVar *written_as; /* of a table */
    bool is_projected;
    bool shows_masks;        /* the statement uses a masked column of it */
    bool prefers_projection; /* unless it `needs_identity` */

    /* Of a derived item that the planner merges into the query around it: its own level. */
    struct level *merged;
    const struct cte *cte;
    const struct level *query; /* of a subquery, view or WITH query */
};

/* A table whose hidden rows the conditions of its own query can meet. */
static inline bool item_is_filtered_table(const struct item *item)
{
    return item->kind == ITEM_TABLE && (item->holds & HOLDS_SECRETS) && !item->fenced;
}

enum {
    MAGNITUDE_OF_ITEM = 15,
    MAGNITUDE_OF_ANY_SET = 100,
    VAST_MAGNITUDE = 180, /* less than the verifier's, which also counts what is added */
};

struct item_list {
    struct item **items;
    size_t count;
};

struct cte {
    const PgQuery__CommonTableExpr *node;
    struct level *level;
    enum {
        CTE_WAITING,
        CTE_STARTED,
        CTE_DONE
    } state;
    bool is_recursive;
    size_t use_count;
    size_t magnitude; /* what its body added to the analysis's */
    struct level *body;
    struct level *merged;
    struct outputs columns;
    struct value effect;
    unsigned holds;
};

/* Where the filters of a level's own tables go. */
struct filter_site {
    bool has_condition;
    struct range range; /* the condition, or else what a new WHERE has to follow */
    bool unavailable;   /* WHERE CURRENT OF takes no AND */
};

struct level {
    struct text *text;
    struct level *parent;
    size_t depth;
    size_t number; /* among the statement's levels */
    struct item_list items;
    struct item_list visible; /* to the expression being analysed */
    struct cte *ctes;
    size_t visible_cte_count;
    struct cte *defines;        /* the WITH query that this level is the body of */
    struct write *write;        /* when it is one */
    const struct item *as_item; /* that is made of it; the last, of a WITH query */
    struct filter_site site;
    size_t from_token;
    LIST_OF(const struct comparison *) distances; /* between vectors */
    struct nearest *nearest;                      /* if an index may help to sort by one */

    bool is_outermost;
    bool is_planned_alone; /* its clauses keep the planner from merging it into another */
    bool is_tested;    /* of EXISTS, or for one value: no condition outside can reach its columns */
    bool is_semi_join; /* of EXISTS or IN, as a whole condition of WHERE */
    bool is_anti_join; /* likewise, under NOT */
    bool feeds_insert; /* its rows go straight into a table, past no condition */
    bool is_updatable_cursor;
    bool locks_rows;
    bool sorts_rows; /* that it locks */
    bool has_outer_join;
    bool is_looked_past; /* a name led further out only because an item here was out of sight */
    const PgQuery__ColumnRef *star_in_row; /* the `t.*` of the latest ROW(t.*) */
    bool has_aggregate;
    bool has_grouping_sets;
    bool has_join_alias;
    bool has_merged_column; /* of USING */
    bool has_window;
    bool has_set_function;
    bool has_semi_join;
    /* Everything evaluated at this level, as seen from outside it. */
    struct value effect;
};

NEVER_NULL struct level *level_new(struct text *text, struct level *parent);
NEVER_NULL struct item *item_new(struct level *level, enum item_kind kind, const char *name);
void level_show(struct level *level, struct item *item);
/* Two tables of one name, from different schemas, may stand side by side. */
bool item_shares_name(const struct item *item);
/* Counts a value towards the level's effect. */
void level_evaluates(struct level *level, const struct value *value);
/* The items of `set` that belong to levels around this one, or to this one. */
struct item_set level_outer_items(const struct level *level, struct item_set set);
struct item_set level_own_items(const struct level *level, struct item_set set);
/* Every table and derived item of the level that an expression here could read. */
struct item_set level_visible_items(const struct level *level);
/* What these items hold between them. */
unsigned items_holdings(struct item_set items);
/* The WITH query that a name means here, or NULL. */
struct cte *level_find_cte(const struct level *level, const char *name);

/* Gives an item a table's columns, or those of a query, renamed by an alias that may be NULL. */
void item_take_table_columns(struct item *item, const struct relation *relation,
                             const PgQuery__Alias *alias);
void item_take_columns(struct item *item, struct outputs columns, const PgQuery__Alias *alias);
struct outputs outputs_renamed(struct analysis *analysis, struct outputs columns,
                               Node *const *names, size_t count);
/* The only column of that name, or NULL. */
const struct output *outputs_find(struct outputs columns, const char *name);
/* Whether any column has that name, which may be NULL. */
bool outputs_have(struct outputs columns, const char *name);
