#include "rewrite/catalogs/constants.h"

#include <string.h>

#include "parser/parser.h"
#include "policy/ownership.h"
#include "rewrite/text/qualified_name.h"

#define CONSTANT_IN "constant in "

struct tenant_columns tenant_columns_find(const struct catalog *catalog)
{
    struct tenant_columns columns = {.catalog = catalog};
    for (size_t i = 0; i < catalog->relations.count; i++) {
        struct relation *relation = catalog->relations.items[i];
        const struct column *column = ownership_tenant_column(relation);
        if (!column)
            continue;
        /* What the table of tenants calls its key, every other table calls its own. */
        if (strcmp(column->name, "id") != 0)
            map_put_text(&columns.names, column->name, relation);
        for (const struct type *type = catalog_type_by_id(catalog, column->type);
             type && type->kind == 'd'; type = catalog_type_by_id(catalog, type->base))
            map_put(&columns.domains, &type->id, sizeof type->id, relation);
    }
    return columns;
}

void tenant_columns_free(struct tenant_columns *columns)
{
    map_free(&columns->names, NULL);
    map_free(&columns->domains, NULL);
}

const char *constant_holder(const struct part *part)
{
    size_t length = strlen(CONSTANT_IN);
    return strncmp(part->kind, CONSTANT_IN, length) == 0 ? part->kind + length : NULL;
}

static bool is_named(const struct column *column, const char *name)
{
    return column && strcmp(column->name, name) == 0;
}

/* The tenant column, a key that points to one, or the key by which a row has its owner. */
static bool tells_tenant(const struct relation *relation, const char *name)
{
    for (size_t i = 0; i < relation->key_count; i++) {
        const struct foreign_key *key = &relation->keys[i];
        for (size_t n = 0; n < key->column_count; n++) {
            if (is_named(key->columns[n], name) &&
                key->parent_columns[n] == ownership_tenant_column(key->parent))
                return true;
        }
    }
    return ownership_depends_on(relation, relation_column(relation, name));
}

struct search {
    const char *column;
    bool has_column;
    bool has_constant;
    bool compares;
};

static void search_operands(const Message *wrapped, void *context)
{
    struct search *search = context;
    const Message *message = tree_unwrap(wrapped);
    if (!message)
        return;
    if (MESSAGE_IS(message, column_ref)) {
        const PgQuery__ColumnRef *reference = (const PgQuery__ColumnRef *)message;
        const char *last = tree_string(reference->fields[reference->n_fields - 1]);
        search->has_column |= last && strcmp(last, search->column) == 0;
    } else if (MESSAGE_IS(message, a__const)) {
        search->has_constant |= !((const PgQuery__AConst *)message)->isnull;
    } else if (MESSAGE_IS(message, func_call)) {
        const PgQuery__FuncCall *call = (const PgQuery__FuncCall *)message;
        if (strcmp(qualified_name_of(call->funcname, call->n_funcname).name, "current_setting") ==
            0)
            return;
    }
    tree_each_child(message, search_operands, search);
}

static bool is_comparison(const Message *message)
{
    return MESSAGE_IS(message, a__expr) || MESSAGE_IS(message, coalesce_expr) ||
           MESSAGE_IS(message, func_call) ||
           (MESSAGE_IS(message, case_expr) && ((const PgQuery__CaseExpr *)message)->arg) ||
           (MESSAGE_IS(message, sub_link) && ((const PgQuery__SubLink *)message)->testexpr);
}

static void search_comparisons(const Message *wrapped, void *context)
{
    struct search *search = context;
    const Message *message = tree_unwrap(wrapped);
    if (!message)
        return;
    if (!is_comparison(message)) {
        tree_each_child(message, search_comparisons, search);
        return;
    }
    struct search operands = {.column = search->column};
    search_operands(message, &operands);
    search->compares |= operands.has_column && operands.has_constant;
}

/* Most views hold both the tenant column and some constant, so these get a closer look. */
static bool view_compares(const struct catalog *catalog, const char *sql, const char *column)
{
    AUTO_ARENA struct arena arena = {0};
    struct parsed parsed;
    struct parse_error unused;
    if (!parser_parse_tree(&arena, catalog->server_version, sql, &parsed, &unused))
        return true;
    struct search search = {.column = column};
    search_comparisons(&parsed.tree->base, &search);
    return search.compares;
}

static bool holds_tenants(const struct tenant_columns *columns, const struct part *constant, oid id)
{
    if (!constant->name)
        return map_get(&columns->domains, &id, sizeof id);
    const struct relation *relation = catalog_relation_by_id(columns->catalog, id);
    /* A view or a shared table has no tenant column of its own, but may carry another's. */
    return !relation || tells_tenant(relation, constant->name) ||
           map_get_text(&columns->names, constant->name);
}

bool constant_may_name_tenant(const struct tenant_columns *columns, const struct part *constant)
{
    const struct relation *view = strcmp(constant_holder(constant), "view_definition") == 0
                                      ? catalog_relation_by_id(columns->catalog, constant->id)
                                      : NULL;
    for (size_t i = 0; i < constant->mention_count; i++) {
        if (holds_tenants(columns, constant, constant->mentioned[i]))
            return !view || !view->view_sql || !constant->name ||
                   view_compares(columns->catalog, view->view_sql, constant->name);
    }
    return false;
}
