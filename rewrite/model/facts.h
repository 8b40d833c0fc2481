/*
 * What analysis has learnt about particular tokens, and what the server has to be told so that it
 * reads them the same way. Analysis changes no text: emit/ turns each fact into an edit.
 */
#pragma once

#include "rewrite/text/analysis.h"

enum fact_kind {
    /* These mean the same in any place, so a copy of their tokens repeats them. */
    FACT_FUNCTION_SCHEMA, /* the function is the one in the schema `name` */
    FACT_FAILING_EXTREME, /* min() or the like, whose argument must not become a condition */
    FACT_BUILT_IN_OPERATOR,

    FACT_TABLE_SCHEMA,    /* the table is the one in the schema `name` */
    FACT_TABLE_COMMAND,   /* TABLE, which has no room for a filter */
    FACT_VIEW,            /* `item` is the view whose definition is `definition` */
    FACT_CATALOG,         /* `item` is a system catalog, to be replaced by its shown rows */
    FACT_RENAMED_COLUMNS, /* the alias of `item`, written as `table`, hides what its filter needs */
    FACT_COLUMN_NAME,     /* this item of a select list gives a column called `name` */
    FACT_ITEM_NAME,       /* this FROM item is called `name` */
    FACT_COLUMNS_OF,      /* these column definitions belong to the FROM item called `name` */
    FACT_LOST_SCHEMA,     /* this schema qualifies something that is no longer a table */
    FACT_VIEW_ROW,        /* the whole row of the view `item`, which has the view's type */
    FACT_NULLABLE_ROW,    /* that row may be missing, beside an outer join */
    FACT_CATALOG_OID,     /* `tableoid` of the system catalog `item` */
    FACT_MEASURED_COLUMN, /* this column is part of a distance, which no index may measure */
    FACT_FAILING_ROWS,    /* a subquery after IN, whose columns can fail */
    FACT_OWN_ROWS_LOCKED, /* a locking clause that has to leave out the shared tables beside `item`
                           */

    FACT_SHOWN_COLUMN, /* the column `name` of `item`, which is masked or needs its table's name */
    FACT_SHOWN_ROW,    /* the whole row of `item`, which conceals columns */
    FACT_SHOWN_STAR,   /* a star that stands for `star`, and would take in concealed columns */

    FACT_CHECKED_VALUE, /* this argument has been checked, and is the string `name` */
    FACT_SETTING_NAME,  /* this argument names a setting, which has to be a readable one */
    FACT_TIMEOUT,       /* this argument is the timeout `name`, which has to be within its limit */
    FACT_CHECKED_SETTING,  /* this SET has been checked, and the statement holds its value */
    FACT_PREPARED_NAME,    /* the name of a prepared statement */
    FACT_EXPLAIN_OPTIONS,  /* the options in parentheses, with which EXPLAIN would show costs */
    FACT_EXPLAIN_KEYWORDS, /* the same without parentheses, from EXPLAIN itself on */

    FACT_LAST_VALUE, /* lastval(), or currval() of `relation`, or of that table's sequence */
    FACT_REPLACED,   /* the server is to get the SQL `name` in place of these tokens */

    FACT_OBJECT, /* an expression that stands for an object of the catalogs */

    FACT_WRITE,        /* noted when all of `write` has been analysed, so CTE writes come first */
    FACT_INPUT_TYPE,   /* INSERT would give this untyped item the type `name` */
    FACT_MASKED,       /* this expression can meet hidden rows of MERGE's target `item` */
    FACT_BARE_WHEN,    /* so can this WHEN clause, which has no condition */
    FACT_COPIED_TABLE, /* COPY sends the columns `name` of `relation` */
};

struct fact {
    enum fact_kind kind;
    struct range range;
    const char *name;
    struct item *item;
    union {
        const struct text *definition;
        const PgQuery__RangeVar *table;
        const struct object_operand *object;
        const struct relation *relation;
        const struct star *star;
        struct write *write;
    };
};

/* Facts about the same tokens apply from the inside out, in the order in which they are noted. */
static inline void fact_note(struct text *text, struct fact fact)
{
    LIST_ADD(text->analysis->arena, text->facts, fact);
    text->placed_facts += fact.kind > FACT_BUILT_IN_OPERATOR;
}

#define FACT(text, fact_kind, tokens, ...) \
    fact_note(text, (struct fact){.kind = FACT_##fact_kind, .range = (tokens), __VA_ARGS__})
