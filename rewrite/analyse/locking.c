/* A lock on a shared row would hold up every other tenant, so those rows are never locked. */
#include <string.h>

#include "policy/ownership.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/query.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

static void refuse_shared_lock(const struct text *text, size_t at)
{
    refusal_hint(refuse(text, token_offset(text, at), SQLSTATE_NOT_ALLOWED, "shared-table",
                        "rows that are shared or read-only cannot be locked"),
                 "Name only your own tables after FOR UPDATE OF.");
}

static bool has_rows_to_lock(const struct item *item)
{
    return item->kind == ITEM_TABLE && item->relation && relation_may_be_locked(item->relation);
}

/* As under row security, the query then gives the rows that an UPDATE would find. */
static void lock_own_rows(struct item *item)
{
    if (has_rows_to_lock(item) && ownership_shares_rows(item->relation)) {
        item->is_locked = true;
        item->holds &= ~(unsigned)HOLDS_SHARED;
    }
}

static void check_named(struct level *level, const PgQuery__RangeVar *named, size_t at)
{
    text_mark_analysed(level->text, &named->base);
    for (size_t i = 0; i < level->items.count; i++) {
        struct item *item = level->items.items[i];
        if (!item->name || strcmp(item->name, named->relname) != 0)
            continue;
        lock_own_rows(item);
        if (item->holds & HOLDS_SHARED)
            refuse_shared_lock(level->text, at);
    }
}

static bool locks_shared_rows(const struct level *level)
{
    for (size_t i = 0; i < level->items.count; i++) {
        if (level->items.items[i]->is_lockable && (level->items.items[i]->holds & HOLDS_SHARED))
            return true;
    }
    return false;
}

/* No one writes a shared table, so leaving it out of the lock changes nothing that can be seen. */
static void leave_out_shared(struct level *level, struct range clause)
{
    struct text *text = level->text;
    struct item *own = NULL;
    for (size_t i = 0; i < level->items.count; i++) {
        struct item *item = level->items.items[i];
        if (!item->is_lockable)
            continue;
        if (!(item->holds & HOLDS_SHARED))
            own = item;
        else if (item->kind == ITEM_TABLE ? has_rows_to_lock(item) : !item->is_opaque)
            refuse_shared_lock(text, clause.first);
        if (own == item && !item->name) {
            item->name = text_new_name(text, 's');
            FACT(text, ITEM_NAME, item->range, .name = item->name);
        }
    }
    if (own)
        FACT(text, OWN_ROWS_LOCKED, clause, .item = own);
    else
        refuse_shared_lock(text, clause.first);
}

void locking_analyse(struct level *level, const PgQuery__SelectStmt *select, size_t from)
{
    struct text *text = level->text;
    for (size_t i = 0; i < select->n_locking_clause && !text->analysis->refused; i++) {
        const PgQuery__LockingClause *clause = select->locking_clause[i]->locking_clause;
        size_t first = token_find(text, from, TOKEN(FOR));
        while (token_kind(text, first + 1) == '(')
            first = token_find(text, first + 1, TOKEN(FOR));
        from = first + 1;
        while (token_kind(text, from) == TOKEN(NO) || token_kind(text, from) == TOKEN(KEY))
            from++;
        from++;

        require_write(text, token_offset(text, first), "SELECT FOR UPDATE or FOR SHARE");
        level->is_updatable_cursor = false;
        level->locks_rows = true;
        level->sorts_rows = select->n_sort_clause;
        /* A subquery runs only when a row needs it, and its locks would show that one did. */
        clause_evaluates(level, &(struct value){.traits = TRAIT_FAILS | TRAIT_LOCKS},
                         level->is_outermost ? LATE : MAYBE_EARLY);
        for (size_t n = 0; n < clause->n_locked_rels; n++)
            check_named(level, clause->locked_rels[n]->range_var, first);
        if (level->items.count == 1)
            lock_own_rows(level->items.items[0]);
        if (!clause->n_locked_rels && locks_shared_rows(level))
            leave_out_shared(level, (struct range){first, from});
    }
}
