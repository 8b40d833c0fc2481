#include "rewrite/emit/objects.h"

#include <assert.h>
#include <string.h>

#include "rewrite/catalogs/shown.h"
#include "rewrite/emit/edits.h"

/* PostgreSQL keeps this one for its own development, and no release gives it to an object. */
#define UNUSED_OID "9999"
#define DIGITS "'^[0-9]+$'"

#define KEEP_BEFORE                                                     \
    "CAST(pg_catalog.jsonb_array_element_text(pg_catalog.jsonb_concat(" \
    "pg_catalog.jsonb_path_query_array(CAST(CAST(CAST("

static const char *keep_after(struct analysis *analysis, const char *set, const char *otherwise)
{
    return sql_printf(analysis,
                      " AS pg_catalog.oid) AS pg_catalog.text) AS pg_catalog.jsonb), %s), '%s'), 0)"
                      " AS pg_catalog.oid)",
                      shown_path_sql(analysis, set), otherwise);
}

static const char *kept(struct analysis *analysis, const char *id, const char *set)
{
    return sql_printf(analysis, KEEP_BEFORE "%s%s", id, keep_after(analysis, set, "null"));
}

/* The oid, hidden or not, that the text `v` names. */
static const char *lookup_sql(struct analysis *analysis, const struct naming *naming)
{
    if (strcmp(naming->name, "database") == 0)
        return sql_printf(analysis, "CASE WHEN v = pg_catalog.current_database() THEN %u END",
                          shown_global(analysis, naming->set, analysis->catalog->database));
    assert(naming->lookup_sql);
    if (!naming->is_qualified)
        return naming->lookup_sql;
    /* Looking into a schema without the right to is an error, which shows that it exists. */
    const char *schema = "pg_catalog.to_regnamespace(COALESCE(pg_catalog.substring(v, "
                         "'^(?:(?:\"[^\"]*\"|[^\".])*[.])?((?:\"[^\"]*\"|[^\".])*)[.]"
                         "(?:\"[^\"]*\"|[^\".])*$'), "
                         "CASE WHEN v ~ '^(?:\"[^\"]*\"|[^\".])*$' THEN 'pg_catalog' END))";
    return sql_printf(analysis, "CASE WHEN %s IS NOT NULL THEN %s END",
                      kept(analysis, schema, "pg_namespace"), naming->lookup_sql);
}

/* The shown object that the text `v` names or numbers. The marker has room for 63 bytes. */
static const char *object_sql(struct analysis *analysis, const struct naming *naming)
{
    const char *found = sql_printf(analysis,
                                   "CASE WHEN v ~ " DIGITS " THEN CAST(v AS pg_catalog.oid)"
                                   " ELSE CAST(%s AS pg_catalog.oid) END",
                                   lookup_sql(analysis, naming));
    return sql_printf(analysis,
                      "COALESCE(%s, CAST(CASE WHEN v !~ " DIGITS
                      " THEN pg_catalog.concat('" MARKER_UNKNOWN_NAME
                      "%zu:%s', pg_catalog.octet_length(v::pg_catalog.name::"
                      "pg_catalog.text), ':', v) END AS pg_catalog.oid))",
                      kept(analysis, found, naming->set), strlen(naming->noun), naming->noun);
}

/* By way of text, to keep the bounds: those of an oidvector start at 0. */
static const char *for_each(struct analysis *analysis, const char *element)
{
    return sql_printf(analysis,
                      "CAST(CASE pg_catalog.cardinality(v) WHEN 0 THEN '{}' ELSE"
                      " pg_catalog.array_dims(v) || '=' || CAST(ARRAY(SELECT %s FROM"
                      " pg_catalog.unnest(v) AS each (v)) AS pg_catalog.text) END"
                      " AS pg_catalog.oid[])",
                      element);
}

/* Evaluates `result`, in which the operand has the name `v`. */
static void bind(struct text *text, struct range range, const char *type, const char *result)
{
    edit_wrap(text, range, sql_printf(text->analysis, "(SELECT %s FROM (SELECT CAST(", result),
              sql_printf(text->analysis, " AS pg_catalog.%s) OFFSET 0) AS asked (v))", type));
}

/* ROWS FROM is the one form that names the columns and still takes the client's alias. */
static void keep_extensions(struct text *text, struct range call)
{
    const struct catalog *catalog = text->analysis->catalog;
    const char *shown = "'plpgsql'";
    for (size_t i = 0; i < catalog->allowed_extensions.count; i++)
        shown = sql_printf(text->analysis, "%s, %s", shown,
                           sql_literal(text->analysis, catalog->allowed_extensions.items[i]));
    edit_wrap(text, call,
              "ROWS FROM (pg_catalog.jsonb_to_recordset((SELECT pg_catalog.jsonb_agg(e.*) FROM ",
              sql_printf(text->analysis,
                         " AS e WHERE e.name IN (%s))) AS (name pg_catalog.name,"
                         " default_version pg_catalog.text, comment pg_catalog.text))",
                         shown));
}

/* The forms whose text is always the same. */
static const char *const wraps[][2] = {
    [OBJECT_SIZED] = {"(ARRAY[pg_catalog.num_nulls(", ")::pg_catalog.oid])[0]"},
    [OBJECT_TYPE_PREFIX] = {"", NULL},
    [OBJECT_TO_TABLE_NAME] = {"(", ")::pg_catalog.regclass::pg_catalog.text"},
    [OBJECT_FROM_VECTOR] = {"CAST(", " AS pg_catalog.oidvector)"},
    [OBJECT_TO_VECTOR] = {"pg_catalog.array_to_string(", ", ' ')::pg_catalog.oidvector"},
};

void emit_object(struct text *text, struct range range, const struct object_operand *object)
{
    struct analysis *analysis = text->analysis;
    const struct naming *naming = object->naming;
    switch (object->form) {
    case OBJECT_OID:
    case OBJECT_OID_OR_UNUSED:
        edit_wrap(
            text, range, KEEP_BEFORE,
            keep_after(analysis, object->set, object->form == OBJECT_OID ? "null" : UNUSED_OID));
        break;
    case OBJECT_OIDS:
        bind(text, range, "oid[]", for_each(analysis, kept(analysis, "v", naming->set)));
        break;
    case OBJECT_NAME:
        bind(text, range, "text", object_sql(analysis, naming));
        break;
    case OBJECT_NAMES:
        bind(text, range, "text[]", for_each(analysis, object_sql(analysis, naming)));
        break;
    case OBJECT_NAME_OR_NULL:
        bind(text, range, "text",
             sql_printf(analysis, "CASE WHEN %s IS NOT NULL THEN v END",
                        kept(analysis, lookup_sql(analysis, naming), naming->set)));
        break;
    case OBJECT_FOUND:
        edit_replace(text, range, sql_printf(analysis, "CAST('%u' AS pg_catalog.oid)", object->id));
        break;
    case OBJECT_FOUND_OR_NULL:
        edit_replace(text, range,
                     object->id ? sql_printf(analysis, "'%u'::pg_catalog.%s::pg_catalog.text",
                                             object->id, naming->name)
                                : "NULL");
        break;
    case OBJECT_EXTENSIONS:
        keep_extensions(text, range);
        break;
    case OBJECT_TO_REG:
        edit_wrap(text, range, "CAST(", sql_printf(analysis, " AS pg_catalog.%s)", naming->name));
        break;
    default:
        assert(object->form < COUNT_OF(wraps) && wraps[object->form][0]);
        edit_wrap(text, range, wraps[object->form][0], wraps[object->form][1]);
    }
}
