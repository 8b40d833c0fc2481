#include "rewrite/emit/objects.h"

#include <assert.h>
#include <string.h>

#include "plan/settings.h"
#include "rewrite/catalogs/shown.h"
#include "rewrite/emit/edits.h"
#include "rewrite/text/layout.h"

#define DIGITS "'^[0-9]+$'"

#define KEEP_BEFORE                                                     \
    "CAST(pg_catalog.jsonb_array_element_text(pg_catalog.jsonb_concat(" \
    "pg_catalog.jsonb_path_query_array(CAST(CAST(CAST("

static const char *keep_after(struct analysis *analysis, const char *set, const char *otherwise)
{
    return sql_printf(analysis,
                      " AS pg_catalog.oid) AS pg_catalog.text) AS pg_catalog.jsonb), %s), '%s'), 0)"
                      " AS pg_catalog.oid)",
                      sql_shown_set(analysis, set), otherwise);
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
                      "COALESCE(%s, CASE WHEN CAST(CASE WHEN v !~ " DIGITS
                      " THEN pg_catalog.concat('" MARKER_UNKNOWN_NAME
                      "%zu:%s', pg_catalog.octet_length(v::pg_catalog.name::"
                      "pg_catalog.text), ':', v) END AS pg_catalog.oid) IS NULL"
                      " THEN NULL::pg_catalog.oid END)",
                      kept(analysis, found, naming->set), strlen(naming->noun), naming->noun);
}

/*
 * The bounds are kept, by an element that is put in front and taken out again: those of an
 * oidvector start at 0. An array of several dimensions is an error.
 */
static const char *for_each(struct analysis *analysis, const char *element)
{
    return sql_printf(analysis,
                      "CASE WHEN v IS NOT NULL THEN pg_catalog.array_remove(pg_catalog.array_cat("
                      "pg_catalog.array_fill('%d'::pg_catalog.oid, '{1}', pg_catalog.array_fill("
                      "COALESCE(pg_catalog.array_lower(v, 1), 1),"
                      " ARRAY[COALESCE(pg_catalog.array_ndims(v), 1)])),"
                      " ARRAY(SELECT %s FROM pg_catalog.unnest(v) AS each (v))), '%d') END",
                      UNUSED_OID, element, UNUSED_OID);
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
    struct analysis *analysis = text->analysis;
    const struct relation *view =
        catalog_relation(analysis->catalog, "pg_catalog", "pg_available_extensions");
    edit_replace(
        text, call,
        sql_printf(analysis,
                   "ROWS FROM (pg_catalog.jsonb_to_recordset((SELECT"
                   " pg_catalog.jsonb_agg(e.*) FROM (SELECT * FROM %s AS e OFFSET 0) AS e))"
                   " AS (name pg_catalog.name, default_version pg_catalog.text,"
                   " comment pg_catalog.text))",
                   sql_catalog(analysis, view, 0)));
}

/* The arguments become a row, which is looked up among the comments that are shown. */
static void look_up_comment(struct text *text, struct range call)
{
    struct analysis *analysis = text->analysis;
    const struct relation *comments =
        catalog_relation(analysis->catalog, "pg_catalog", "pg_description");
    edit_replace(text, (struct range){call.first, token_find(text, call.first, '(')}, "VALUES ");
    edit_wrap(
        text, call, "(SELECT d.description FROM (",
        sql_printf(analysis,
                   " OFFSET 0) AS asked, %s AS d WHERE d.objoid = asked.column1 AND "
                   "d.objsubid = asked.column2 AND d.classoid = CAST('%u' AS pg_catalog.oid))",
                   sql_catalog(analysis, comments, 0),
                   catalog_relation(analysis->catalog, "pg_catalog", "pg_class")->id));
}

/* The forms whose text is always the same. */
static const char *const wraps[][2] = {
    [OBJECT_SIZED] = {"CASE WHEN pg_catalog.num_nulls(", ") < 0 THEN NULL::pg_catalog.oid END"},
    [OBJECT_TYPE_PREFIX] = {"", NULL},
    [OBJECT_TO_OID] = {"CAST(", " AS pg_catalog.oid)"},
    [OBJECT_TO_INTEGER] = {"CAST(", " AS pg_catalog.int4)"},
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
        edit_wrap(text, range, KEEP_BEFORE,
                  keep_after(analysis, object->set,
                             object->form == OBJECT_OID ? "null"
                                                        : sql_printf(analysis, "%d", UNUSED_OID)));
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
        bind(text, range, "text", kept(analysis, lookup_sql(analysis, naming), naming->set));
        edit_wrap(text, range, "",
                  sql_printf(analysis, "::pg_catalog.%s::pg_catalog.text", naming->name));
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
    case OBJECT_COLUMN_COMMENT:
        look_up_comment(text, range);
        break;
    case OBJECT_TO_REG:
        edit_wrap(text, range, "CAST(", sql_printf(analysis, " AS pg_catalog.%s)", naming->name));
        break;
    default:
        assert(object->form < COUNT_OF(wraps) && wraps[object->form][0]);
        edit_wrap(text, range, wraps[object->form][0], wraps[object->form][1]);
    }
}

/* `source` is a sequence, a table with any of its sequences, or NULL for any at all. */
static bool is_drawn_by(const struct relation *source, const struct relation *relation)
{
    bool is_drawn = relation->kind == 'S' && (!source || source == relation);
    for (size_t i = 0; source && i < source->sequences.count; i++)
        is_drawn |= source->sequences.items[i] == relation;
    for (size_t i = 0; i < relation->sequences.count; i++)
        is_drawn |= is_drawn_by(source, relation->sequences.items[i]);
    return is_drawn;
}

static bool may_draw(const struct analysis *analysis, const struct relation *source)
{
    uint32_t flags = analysis->statement.flags;
    bool draws = flags & STATEMENT_LEAVES_STATE;
    for (size_t i = 0; (flags & STATEMENT_WRITES) && i < analysis->relations.count; i++)
        draws |= is_drawn_by(source, analysis->relations.items[i]);
    return draws;
}

static const char *saved_value(struct analysis *analysis, const char *id)
{
    return sql_printf(analysis,
                      "CAST(pg_catalog.jsonb_object_field_text(CAST(NULLIF(pg_catalog."
                      "current_setting('" SEQUENCE_VALUES_SETTING
                      "', true), '') AS pg_catalog.jsonb),"
                      " CAST(%s AS pg_catalog.text)) AS pg_catalog.int8)",
                      id);
}

void emit_last_value(struct text *text, struct range call, const struct relation *source)
{
    struct analysis *analysis = text->analysis;
    /* In `SELECT nextval('s'), currval('s')` the saved value would be one too old. */
    if (may_draw(analysis, source))
        return;
    struct range argument = layout_inside(text, text->parsed->tokens[call.end - 1].partner);
    if (argument.first == argument.end || (source && source->kind == 'S')) {
        const char *id = sql_printf(analysis, "%u", source ? source->id : 0);
        edit_wrap(text, call, sql_printf(analysis, "COALESCE(%s, ", saved_value(analysis, id)),
                  ")");
        return;
    }
    /* The call's closing parenthesis comes to close the subquery that evaluates its argument. */
    edit_wrap(text, argument,
              sql_printf(analysis, "%s)) FROM (SELECT CAST(", kept(analysis, "v", "pg_class")),
              " AS pg_catalog.oid) OFFSET 0");
    edit_wrap(text, call,
              sql_printf(analysis, "COALESCE((SELECT COALESCE(%s, ", saved_value(analysis, "v")),
              " AS asked (v)))");
}
