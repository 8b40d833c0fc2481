#include "policy/own_with_conditions.h"

#include "common/lexer.h"

static const char *sql_of(const struct dialect *dialect, const struct ownership *ownership,
                          const struct policy_expression *expression, const char *const *values)
{
    return expression_sql(dialect, expression,
                          predicate_pick(dialect, ownership, values, expression->columns.items,
                                         expression->columns.count));
}

static const char *owner_test(const struct dialect *dialect, const struct ownership *ownership,
                              const char *const *values, bool to_write)
{
    const struct ownership *base = ownership->unconditional;
    const char *sql =
        (to_write ? base->methods->write : base->methods->read)(dialect, base, values);
    return ownership->shared_when && !to_write
               ? arena_printf(dialect->arena, "(%s OR %s)", sql,
                              sql_of(dialect, ownership, ownership->shared_when, values))
               : sql;
}

/* The planner drops `OR false` and has each part for an index. Until then, they are one node. */
static const char *predicate(const struct dialect *dialect, const struct ownership *ownership,
                             const char *const *values, bool to_write)
{
    struct arena *arena = dialect->arena;
    const struct policy_expression *visible = ownership->visible_when;
    const char *sql = owner_test(dialect, ownership, values, to_write);
    if (!visible && !to_write)
        return sql;
    if (ownership->shared_when && to_write)
        sql = arena_printf(arena, "%s AND %s IS NOT TRUE", sql,
                           sql_of(dialect, ownership, ownership->shared_when, values));
    if (visible && visible->is_plain)
        sql = arena_printf(arena, "%s AND %s", sql, sql_of(dialect, ownership, visible, values));
    else if (visible)
        sql = arena_printf(arena, "%s AND CASE WHEN %s THEN %s END", sql,
                           owner_test(dialect, ownership, values, to_write),
                           sql_of(dialect, ownership, visible, values));
    return arena_printf(arena, "(%s OR false)", sql);
}

static const char *may_read(const struct dialect *dialect, const struct ownership *ownership,
                            const char *const *values)
{
    return predicate(dialect, ownership, values, false);
}

static const char *may_write(const struct dialect *dialect, const struct ownership *ownership,
                             const char *const *values)
{
    return predicate(dialect, ownership, values, true);
}

const char *conditions_of_stored_row(const struct dialect *dialect,
                                     const struct ownership *ownership, const char *const *values)
{
    const struct policy_expression *shared = ownership->shared_when;
    const struct policy_expression *visible = ownership->visible_when;
    return arena_printf(dialect->arena, "%s IS NOT TRUE AND %s",
                        shared ? sql_of(dialect, ownership, shared, values) : "false",
                        visible ? sql_of(dialect, ownership, visible, values) : "true");
}

/* The child then reads the conditions for itself, since it has columns of its own. */
static const char *inherit(struct catalog *catalog, const struct ownership *ownership,
                           struct relation *child)
{
    return ownership->unconditional->methods->inherit(catalog, ownership->unconditional, child);
}

static const struct ownership_methods methods = {may_read, may_write, inherit};

static bool reads(const struct policy_expression *expression, const struct column *column)
{
    return expression &&
           column_list_has(expression->columns.items, expression->columns.count, column);
}

static struct foreign_key *check_of(struct arena *arena, struct relation *relation,
                                    const struct ownership *ownership)
{
    struct foreign_key *key = ARENA_NEW(arena, struct foreign_key);
    *key = (struct foreign_key){.name = ownership->visible_when ? "visible_when" : "shared_when",
                                .child = relation,
                                .parent = relation,
                                .role = KEY_CONDITIONS,
                                .is_implied = true};
    key->columns = key->parent_columns =
        arena_alloc(arena, ownership->column_count, sizeof *key->columns);
    for (size_t i = 0; i < ownership->column_count; i++) {
        const struct column *column = ownership->columns[i];
        if (reads(ownership->shared_when, column) || reads(ownership->visible_when, column))
            key->columns[key->column_count++] = column;
    }
    /* A check goes around a value, so one that reads only claims borrows a column. */
    if (!key->column_count)
        key->columns[key->column_count++] = ownership->columns[0];
    return key;
}

static bool names_time(const char *sql)
{
    static const char *const words[] = {"now",       "current_date", "current_timestamp",
                                        "date",      "time",         "timetz",
                                        "timestamp", "timestamptz",  "interval"};
    struct lexer lexer = lexer_over(sql, strlen(sql));
    for (struct lexeme token; (token = lexer_next(&lexer)).kind != LEXEME_END;) {
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            if (lexeme_is(token, words[i]))
                return true;
        }
    }
    return false;
}

static bool holds_time(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    return !type || strchr("DT", type->category) ||
           (type->element && holds_time(catalog, type->element));
}

static bool starts_null_test(const char *sql)
{
    struct lexer lexer = lexer_over(sql, strlen(sql));
    if (!lexeme_is(lexer_next(&lexer), "is"))
        return false;
    struct lexeme next = lexer_next(&lexer);
    return lexeme_is(lexeme_is(next, "not") ? lexer_next(&lexer) : next, "null");
}

/*
 * A write is checked in the writer's session. Under `guest = claim('user')` that says nothing of
 * who else gets the row, and has pointed keys to it. Any comparison of times counts, since a
 * constant can be 'today', or follow the client's TimeZone or DateStyle.
 */
static bool differs_by_session(const struct catalog *catalog,
                               const struct policy_expression *condition)
{
    for (size_t i = 0; i < condition->parts.count; i++) {
        const struct expression_part *part = &condition->parts.items[i];
        if (part->claim || names_time(part->sql) ||
            (part->column &&
             holds_time(catalog, condition->columns.items[part->column - 1]->type) &&
             !starts_null_test(part[1].sql)))
            return true;
    }
    return false;
}

const char *own_with_conditions(struct catalog *catalog, struct relation *relation,
                                const struct policy_expression *shared_when,
                                const struct policy_expression *visible_when)
{
    struct arena *arena = &catalog->arena;
    struct ownership *ownership = ARENA_NEW(arena, struct ownership);
    *ownership = *relation->ownership;
    ownership->unconditional = relation->ownership;
    ownership->methods = &methods;
    ownership->stays_on_scan = true;
    ownership->is_cheap = false;
    ownership->follows_join = false;
    ownership->shared_when = shared_when;
    ownership->visible_when = visible_when;
    if (shared_when) {
        ownership_add_columns(arena, ownership, shared_when->columns.items,
                              shared_when->columns.count);
        ownership->shares_rows = true;
        ownership->is_read_only |= differs_by_session(catalog, shared_when);
    }
    if (visible_when) {
        ownership_add_columns(arena, ownership, visible_when->columns.items,
                              visible_when->columns.count);
        ownership->is_narrowed = true;
    }
    ownership->conditions = check_of(arena, relation, ownership);
    relation->ownership = ownership;
    return ownership->conditions->column_count > MAX_KEY_COLUMNS
               ? arena_printf(arena, "its conditions read more than %d columns", MAX_KEY_COLUMNS)
               : NULL;
}
