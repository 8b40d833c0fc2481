#include "rewrite/emit/session.h"

#include <assert.h>
#include <string.h>

#include "plan/settings.h"
#include "rewrite/emit/edits.h"
#include "rewrite/text/layout.h"

/* A name that is not among the readable ones becomes NULL. */
static void keep_readable_name(struct text *text, struct range name)
{
    struct analysis *analysis = text->analysis;
    struct buf readable = {0};
    settings_list_readable(&readable);
    const char *names = sql_printf(analysis, "pg_catalog.string_to_array('%s', ' ')",
                                   sql_take(analysis, &readable));
    edit_wrap(text, name,
              sql_printf(analysis, "(%s)[pg_catalog.array_position(%s, pg_catalog.lower(CAST(",
                         names, names),
              " AS pg_catalog.text)))]");
}

/* An interval has the setting's units, but a bare number means seconds in it. 0 means no limit. */
static void clamp_timeout(struct text *text, struct range value, const char *name)
{
    uint32_t limit = setting_time_limit_ms(text->analysis->request, name);
    limit = limit < INT32_MAX ? limit : INT32_MAX;
    edit_wrap(text, value,
              "CAST(LEAST(GREATEST(COALESCE(NULLIF(CAST(1000 * pg_catalog.date_part('epoch', "
              "CAST(pg_catalog.regexp_replace(CAST(",
              sql_printf(text->analysis,
                         " AS pg_catalog.text), '([0-9.]) *$', E'\\\\1ms') AS interval))"
                         " AS pg_catalog.int4), 0), %u), 1), %u) AS pg_catalog.text)",
                         limit, limit));
}

static const char *as_arguments(struct analysis *analysis, const char *value, bool are_names)
{
    struct search_path names;
    if (!are_names || !search_path_parse(analysis->arena, value, &names) || !names.count)
        return sql_literal(analysis, value);
    struct buf list = {0};
    for (size_t i = 0; i < names.count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", sql_name(analysis, names.items[i]));
    return sql_take(analysis, &list);
}

static const char *checked_set(struct analysis *analysis)
{
    const struct template_statement *set = &analysis->statement;
    return sql_printf(analysis, "SET %s%s TO %s", set->flags & STATEMENT_LOCAL ? "LOCAL " : "",
                      sql_name(analysis, set->name),
                      as_arguments(analysis, set->value, strcmp(set->name, "search_path") == 0));
}

static const char *explain_without_costs(const struct text *text, struct range keywords)
{
    bool analyses =
        keywords.first + 1 < keywords.end && token_kind(text, keywords.first + 1) != TOKEN(VERBOSE);
    return sql_printf(text->analysis, "EXPLAIN (%s%sCOSTS OFF)", analyses ? "ANALYZE, " : "",
                      token_kind(text, keywords.end - 1) == TOKEN(VERBOSE) ? "VERBOSE, " : "");
}

void emit_session_fact(struct text *text, const struct fact *fact)
{
    switch (fact->kind) {
    case FACT_CHECKED_VALUE:
        edit_replace(text, fact->range, sql_literal(text->analysis, fact->name));
        break;
    case FACT_SETTING_NAME:
        keep_readable_name(text, fact->range);
        break;
    case FACT_TIMEOUT:
        clamp_timeout(text, fact->range, fact->name);
        break;
    case FACT_CHECKED_SETTING:
        edit_replace(text, fact->range, checked_set(text->analysis));
        break;
    case FACT_REPLACED:
        edit_replace(text, fact->range, fact->name);
        break;
    case FACT_PREPARED_NAME:
        edit_replace(text, fact->range, SQL_PREPARED_NAME);
        break;
    case FACT_EXPLAIN_OPTIONS:
        /* Of two settings of one option, the later counts. */
        edit_wrap(text, fact->range, "", ", COSTS OFF");
        break;
    default:
        assert(fact->kind == FACT_EXPLAIN_KEYWORDS);
        edit_replace(text, fact->range, explain_without_costs(text, fact->range));
    }
}
