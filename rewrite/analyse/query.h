/* Analysis of SELECT, in all the places where one can stand. */
#pragma once

#include "rewrite/model/scope.h"

struct query {
    struct outputs columns;
    struct value effect; /* what it reads of the queries around it, and whether it can fail */
    unsigned holds;
    bool has_one_row; /* at most */
    bool has_steady_count;
    bool is_plain; /* a bare SELECT … FROM … WHERE, which the planner can make a join */
    struct level *level;
    size_t first_token; /* of its first SELECT, VALUES or TABLE */
};

/* `first` is the first of its tokens, or the parenthesis before them. */
struct query query_select(struct level *level, const PgQuery__SelectStmt *select, size_t first);
/* The query's level, if the planner merges such a subquery into the query around it; else NULL. */
struct level *query_merged_level(const struct query *query);
/* `level` is NULL for a query that was refused. */
void query_become_item(struct level *level, struct item *item);
/* A SELECT or a write, in a new level. `parent` is NULL for a whole statement. */
struct query query_statement(struct level *level, const Node *statement, struct range range);
struct value query_sublink(struct level *level, const PgQuery__SubLink *link);

/* Declares and analyses a WITH clause, which may be NULL. Returns the token that follows it. */
size_t with_analyse(struct level *level, const PgQuery__WithClause *with, size_t first);
/* Analyses a WITH query, if that has not begun. */
void with_require(struct cte *cte);

/* FOR UPDATE and its kin. */
void locking_analyse(struct level *level, const PgQuery__SelectStmt *select, size_t from);
