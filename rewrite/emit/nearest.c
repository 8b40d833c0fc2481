/*
 * Guarantees that a search for the nearest vectors gives as many rows as a private copy would, in
 * order of distance. pgvector's indexes are approximate, and hold every tenant's vectors, so
 *
 *     SELECT id FROM chunks WHERE tenant_id = 7 ORDER BY embedding <-> $1 LIMIT 10
 *
 * gives those of the 40 nearest that happen to be the tenant's. An iterative scan is no cure by
 * itself: it gives up after 20,000 rows, and IVFFlat's is out of order.
 *
 * So the client's own ORDER BY never uses an index. Where the tenant has many rows, an iterative
 * scan picks the candidates that it sorts, and an exact scan does if that one falls short. Only
 * then can other tenants' vectors matter, in which near rows the index misses.
 */
#include "rewrite/emit/nearest.h"

#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/model/nearest.h"

enum {
    MOST_SEARCHED_EXACTLY = 2000,
    SPARE_CANDIDATES = 20, /* beyond twice the rows wanted, for those that come out of order */
};

void emit_measured_column(struct text *text, struct range column)
{
    /* In parentheses, since a subscript may follow. */
    edit_wrap(text, column, "(CASE WHEN pg_catalog.now() IS NOT NULL THEN ", " END)");
}

/* LEAST also turns a null, which is no limit, into a number. */
static const char *candidate_count(const struct text *text, const struct nearest *search)
{
    return sql_printf(text->analysis,
                      "(2 * (LEAST(CAST(%s AS bigint), 1000000000000) + LEAST(COALESCE(CAST(%s AS "
                      "bigint), 0), 1000000000000)) + %d)",
                      sql_copy(text, search->limit),
                      search->offset.end ? sql_copy(text, search->offset) : "0", SPARE_CANDIDATES);
}

static const char *indexable_distance(const struct text *text, const struct nearest *search)
{
    const char *operands[2];
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        operands[i] = (i == search->stored ? sql_copy : sql_edited)(text, search->operands[i]);
    struct range sign = {search->operands[0].end, search->operands[1].first};
    return sql_printf(text->analysis, "%s %s %s", operands[0], sql_copy(text, sign), operands[1]);
}

void emit_nearest(const struct level *level)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    const struct nearest *search = level->nearest;
    if (search->item->fenced)
        return;
    const char *rows = sql_edited(text, (struct range){level->from_token, level->site.range.end});
    const char *place = sql_printf(analysis, "%s.ctid", filter_item_name(search->item));
    const char *count = candidate_count(text, search);
    const char *approximate =
        sql_printf(analysis,
                   "SELECT pg_catalog.array_agg(ctid) FROM (SELECT %s %s ORDER BY %s LIMIT %s) %sn "
                   "WHERE EXISTS (SELECT %s OFFSET %d) HAVING pg_catalog.count(*) = %s",
                   place, rows, indexable_distance(text, search), count, text->name_prefix, rows,
                   MOST_SEARCHED_EXACTLY, count);
    const char *exact =
        sql_printf(analysis, "SELECT %s %s ORDER BY %s FETCH FIRST %s ROWS WITH TIES", place, rows,
                   sql_edited(text, search->distance), count);
    /* The fence keeps what can fail out of the key that the table is searched by. */
    edit_wrap(
        text, range_at(level->site.range.end),
        sql_printf(analysis,
                   "AND %s IN (SELECT pg_catalog.unnest(COALESCE((%s), ARRAY(%s))) OFFSET 0) ",
                   place, approximate, exact),
        "");
}
