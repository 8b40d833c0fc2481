#include "rewrite/emit/patterns.h"

#include "rewrite/emit/shortcuts.h"
#include "rewrite/text/sql.h"

static const char *type_sql(struct analysis *analysis, oid id)
{
    return sql_type(analysis, catalog_type_by_id(analysis->catalog, id));
}

static const char *pattern_sql(const struct condition *condition)
{
    const struct text *text = condition->level->text;
    const struct pattern_key *key = condition->key;
    struct analysis *analysis = text->analysis;
    const char *pattern = sql_printf(analysis, "CAST(%s AS %s)", sql_edited(text, key->pattern),
                                     type_sql(analysis, key->entry->right));
    if (key->escape.first != key->escape.end)
        pattern = sql_printf(analysis, "pg_catalog.like_escape(%s, %s)", pattern,
                             sql_edited(text, key->escape));
    const char *is_reached = emit_leaf_is_reached(condition);
    return is_reached ? sql_printf(analysis, "CASE WHEN %s THEN %s END", is_reached, pattern)
                      : pattern;
}

static const char *matches(const struct condition *condition, const char *subject,
                           const char *pattern)
{
    struct analysis *analysis = condition->level->text->analysis;
    const struct operator_entry *entry = condition->key->entry;
    return sql_printf(analysis, "(%s) OPERATOR(%s.%s) %s", subject,
                      sql_name(analysis, entry->schema), entry->name, pattern);
}

static const char *is_harmless(const struct condition *condition, const char *pattern)
{
    struct analysis *analysis = condition->level->text->analysis;
    return sql_printf(analysis, "%s::pg_catalog.text !~ %s", pattern,
                      sql_literal(analysis, condition->key->hazards));
}

/* The trial on an empty text raises whatever error the pattern would raise on every text. */
static const char *screened_pattern(const struct condition *condition)
{
    struct analysis *analysis = condition->level->text->analysis;
    const struct pattern_key *key = condition->key;
    const char *empty = sql_printf(analysis, "''::%s%s%s", type_sql(analysis, key->entry->left),
                                   key->collation_sql ? " COLLATE " : "",
                                   key->collation_sql ? key->collation_sql : "");
    const char *otherwise =
        key->hazards ? sql_printf(analysis, ", (%s)", sql_literal(analysis, key->everything)) : "";
    return sql_printf(
        analysis, "(SELECT p FROM (VALUES (%s)%s) patterns (p) WHERE (%s) IS NOT NULL%s%s LIMIT 1)",
        pattern_sql(condition), otherwise, matches(condition, empty, "p"),
        key->hazards ? " AND " : "", key->hazards ? is_harmless(condition, "p") : "");
}

const char *emit_key_is_exact(const struct condition *condition)
{
    return sql_printf(condition->level->text->analysis, "(SELECT %s)",
                      is_harmless(condition, pattern_sql(condition)));
}

const char *emit_byte_range(struct analysis *analysis, const char *subject, enum byte_order order,
                            const char *low, const char *high)
{
    const char *mark = order == BYTE_ORDER_BY_PATTERN_OPS ? "~" : "";
    const char *collate = order == BYTE_ORDER_BY_COLLATE ? " COLLATE pg_catalog.\"C\"" : "";
    return sql_printf(analysis, "(%s) %s>=%s %s%s AND (%s) %s<%s %s%s", subject, mark, mark, low,
                      collate, subject, mark, mark, high, collate);
}

static const char *hidden(struct analysis *analysis, const char *bound)
{
    return sql_printf(analysis, "CASE WHEN (SELECT true) THEN %s END", bound);
}

/*
 * The planner computes the test for an empty prefix, and so keeps the range only where it narrows
 * the search. U+D7FF and U+10FFFF have no next character, so a prefix does not end in them.
 */
static struct key_sql prefix_range(const struct condition *condition, const char *subject)
{
    struct analysis *analysis = condition->level->text->analysis;
    const char *low = sql_printf(
        analysis,
        "pg_catalog.rtrim(pg_catalog.regexp_replace(%s, %s, %s, 'g'), E'\\uD7FF\\U0010FFFF')",
        pattern_sql(condition), sql_literal(analysis, "\\\\(.)|[%_].*"),
        sql_literal(analysis, "\\1"));
    const char *high = sql_printf(analysis,
                                  "pg_catalog.left(%s, -1) || "
                                  "pg_catalog.chr(pg_catalog.ascii(pg_catalog.right(%s, 1)) + 1)",
                                  low, low);
    return (struct key_sql){
        sql_printf(analysis, " AND (%s = '' OR %s)", low,
                   emit_byte_range(analysis, subject, condition->key->order, hidden(analysis, low),
                                   hidden(analysis, high))),
        sql_printf(analysis, "%s%s", sql_gate(analysis, low), sql_gate(analysis, high))};
}

struct key_sql emit_pattern_key(const struct condition *condition, const char *subject)
{
    struct analysis *analysis = condition->level->text->analysis;
    struct key_sql sql =
        condition->key->order ? prefix_range(condition, subject) : (struct key_sql){"", ""};
    if (!condition->key->is_searched)
        return sql;
    const char *pattern = screened_pattern(condition);
    return (struct key_sql){
        sql_printf(analysis, "%s AND %s", sql.test, matches(condition, subject, pattern)),
        sql_printf(analysis, "%s%s", sql.gate, sql_gate(analysis, pattern))};
}
