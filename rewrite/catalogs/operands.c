#include "rewrite/catalogs/operands.h"

#include <stdlib.h>
#include <string.h>

#include "rewrite/catalogs/shown.h"
#include "rewrite/emit/edits.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/qualified_name.h"

/* PostgreSQL keeps this one for its own development, and no release gives it to an object. */
#define UNUSED_OID "9999"
#define DIGITS "'^[0-9]+$'"

#define KEEP_BEFORE                                                     \
    "CAST(pg_catalog.jsonb_array_element_text(pg_catalog.jsonb_concat(" \
    "pg_catalog.jsonb_path_query_array(CAST(CAST(CAST("

static const char *keep_after(struct analysis *analysis, const char *set, enum absence absence)
{
    return sql_printf(analysis,
                      " AS pg_catalog.oid) AS pg_catalog.text) AS pg_catalog.jsonb), %s), '%s'), 0)"
                      " AS pg_catalog.oid)",
                      shown_path_sql(analysis, set), absence == ABSENT_NULL ? "null" : UNUSED_OID);
}

static const char *kept(struct analysis *analysis, const char *id, const char *set)
{
    return sql_printf(analysis, KEEP_BEFORE "%s%s", id, keep_after(analysis, set, ABSENT_NULL));
}

void operand_keep_oid(const struct operand *operand, const char *set, enum absence absence)
{
    edit_wrap(operand->text, operand->range, KEEP_BEFORE,
              keep_after(operand->text->analysis, set, absence));
}

/* The oid, hidden or not, that the text `v` names. */
static const char *lookup_sql(const struct operand *operand, const struct naming *naming)
{
    struct analysis *analysis = operand->text->analysis;
    if (strcmp(naming->name, "database") == 0)
        return sql_printf(analysis, "CASE WHEN v = pg_catalog.current_database() THEN %u END",
                          naming->find(operand->text, analysis->catalog->database));
    if (!naming->lookup_sql) {
        refusal_hint(refuse(operand->text, token_offset(operand->text, operand->range.first),
                            SQLSTATE_NOT_SUPPORTED, "object-name",
                            "a name with argument types must be a string literal"),
                     "Write it in quotes, or pass an oid.");
        return "NULL";
    }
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
static const char *object_sql(const struct operand *operand, const struct naming *naming)
{
    struct analysis *analysis = operand->text->analysis;
    const char *found = sql_printf(analysis,
                                   "CASE WHEN v ~ " DIGITS " THEN CAST(v AS pg_catalog.oid)"
                                   " ELSE CAST(%s AS pg_catalog.oid) END",
                                   lookup_sql(operand, naming));
    return sql_printf(analysis,
                      "COALESCE(%s, CAST(CASE WHEN v !~ " DIGITS
                      " THEN pg_catalog.concat('" MARKER_UNKNOWN_NAME
                      "%zu:%s', pg_catalog.octet_length(v::pg_catalog.name::"
                      "pg_catalog.text), ':', v) END AS pg_catalog.oid))",
                      kept(analysis, found, naming->set), strlen(naming->noun), naming->noun);
}

struct search {
    const struct catalog *catalog;
    bool has_column;
    bool has_aggregate;
    bool has_window_or_set;
};

static void search_calls(const Message *wrapped, void *context)
{
    struct search *search = context;
    const Message *message = tree_unwrap(wrapped);
    if (!message || MESSAGE_IS(message, select_stmt))
        return;
    search->has_column |= MESSAGE_IS(message, column_ref);
    if (MESSAGE_IS(message, func_call)) {
        const PgQuery__FuncCall *call = (const PgQuery__FuncCall *)message;
        const char *name = qualified_name_of(call->funcname, call->n_funcname).name;
        for (const struct function *function = catalog_functions(search->catalog, name); function;
             function = function->next_of_name) {
            search->has_window_or_set |= call->over || function->returns_set;
            search->has_aggregate |= function->kind == 'a';
        }
    }
    tree_each_child(message, search_calls, search);
}

/* An aggregate stays with the query whose columns it reads; one that reads none would move. */
static bool fits_subquery(const struct operand *operand)
{
    struct search search = {.catalog = operand->text->analysis->catalog};
    search_calls(&operand->node->base, &search);
    return !search.has_window_or_set && (search.has_column || !search.has_aggregate);
}

/* Evaluates `result`, in which the operand has the name `v`. */
static void bind(const struct operand *operand, const char *type, const char *result)
{
    struct text *text = operand->text;
    if (!fits_subquery(operand))
        refusal_hint(refuse(text, token_offset(text, operand->range.first), SQLSTATE_NOT_SUPPORTED,
                            "object-name",
                            "objects cannot be named directly by a window function, a "
                            "set-returning function or an aggregate of constants"),
                     "Compute the names in a subquery first.");
    edit_wrap(text, operand->range,
              sql_printf(text->analysis, "(SELECT %s FROM (SELECT CAST(", result),
              sql_printf(text->analysis, " AS pg_catalog.%s) OFFSET 0) AS asked (v))", type));
    operand->whole->traits |= TRAIT_VARIES | TRAIT_SUBQUERY | TRAIT_COSTLESS;
    value_may_fail(operand->whole);
}

static bool is_number(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    return type && type->category == 'N';
}

/* The operand's text, when that can be looked up now. */
static const char *known_name(const struct operand *operand, const struct naming *naming)
{
    const char *written = naming->find ? literal_string(operand->text, operand->node) : NULL;
    return written;
}

static void replace_by_oid(const struct operand *operand, oid id)
{
    edit_replace(operand->text, operand->range,
                 sql_printf(operand->text->analysis, "CAST('%u' AS pg_catalog.oid)", id));
}

static void keep_literal(const struct operand *operand, const struct naming *naming,
                         const char *written)
{
    if (*written && !written[strspn(written, "0123456789")]) {
        operand_keep_oid(operand, naming->set, ABSENT_NULL);
        return;
    }
    oid id = naming->find(operand->text, written);
    /* Both are ways to write oid 0. */
    if (id || strcmp(written, strcmp(naming->name, "role") == 0 ? "public" : "-") == 0)
        replace_by_oid(operand, id);
    else
        naming_refuse(operand->text, tree_location(tree_unwrap(&operand->node->base)), naming,
                      written);
}

void operand_keep_object(const struct operand *operand, const struct naming *naming)
{
    const char *written = known_name(operand, naming);
    oid type = operand->value->type;
    if (written)
        keep_literal(operand, naming, written);
    else if (operand->value->is_null || is_number(operand->text->analysis->catalog, type) ||
             (!type && (!naming->lookup_sql || !fits_subquery(operand))))
        operand_keep_oid(operand, naming->set, ABSENT_NULL);
    else
        bind(operand, "text", object_sql(operand, naming));
}

void operand_keep_objects(const struct operand *operand, const struct naming *naming)
{
    struct analysis *analysis = operand->text->analysis;
    const struct type *array = catalog_type_by_id(analysis->catalog, operand->value->type);
    bool numbers = array && is_number(analysis->catalog, array->element);
    const char *each = numbers ? kept(analysis, "v", naming->set) : object_sql(operand, naming);
    /* By way of text, to keep the bounds: those of an oidvector start at 0. */
    bind(operand, numbers ? "oid[]" : "text[]",
         sql_printf(analysis,
                    "CAST(CASE pg_catalog.cardinality(v) WHEN 0 THEN '{}' ELSE"
                    " pg_catalog.array_dims(v) || '=' || CAST(ARRAY(SELECT %s FROM"
                    " pg_catalog.unnest(v) AS each (v)) AS pg_catalog.text) END"
                    " AS pg_catalog.oid[])",
                    each));
}

void operand_keep_name(const struct operand *operand, const struct naming *naming)
{
    struct analysis *analysis = operand->text->analysis;
    const char *written = known_name(operand, naming);
    if (!written) {
        bind(operand, "text",
             sql_printf(analysis, "CASE WHEN %s IS NOT NULL THEN v END",
                        kept(analysis, lookup_sql(operand, naming), naming->set)));
        return;
    }
    oid id = naming->find(operand->text, written);
    edit_replace(operand->text, operand->range,
                 id ? sql_printf(analysis, "'%u'::pg_catalog.%s::pg_catalog.text", id, naming->name)
                    : "NULL");
}
