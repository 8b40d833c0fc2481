#include "policy/tenant_constants.h"

#include <string.h>

#include "common/lexer.h"
#include "policy/ownership.h"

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

enum {
    HAS_COLUMN = 1 << 0,
    HAS_CONSTANT = 1 << 1,
    COMPARES = 1 << 2,
    MAX_NESTING = 200,
};

/* Outside a query a comma parts arguments, as FROM does in SUBSTRING(). */
static bool ends_expression(struct lexeme token, bool is_query)
{
    static const char *const anywhere[] = {"AND", "OR", "JOIN", "ON", "USING"};
    static const char *const in_query[] = {",",      "SELECT", "FROM",  "WHERE", "GROUP",
                                           "HAVING", "ORDER",  "LIMIT", "OFFSET"};
    /* The server prints a column of that name in lower case. */
    bool ends = lexeme_is(token, "CYCLE") && *token.text == 'C';
    for (size_t i = 0; i < COUNT_OF(anywhere); i++)
        ends |= lexeme_is(token, anywhere[i]);
    for (size_t i = 0; is_query && i < COUNT_OF(in_query); i++)
        ends |= lexeme_is(token, in_query[i]);
    return ends;
}

static unsigned token_holds(struct lexeme token, const char *column)
{
    if (lexeme_is_literal(token))
        return HAS_CONSTANT;
    size_t quotes = token.kind == LEXEME_QUOTED_NAME;
    bool names = token.length == strlen(column) + 2 * quotes &&
                 memcmp(token.text + quotes, column, strlen(column)) == 0;
    return names || (quotes && strchr(column, '"')) ? HAS_COLUMN : 0;
}

/*
 * Most views hold both the tenant column and some constant, so these get a closer look: at whether
 * two parts of one expression do. Reads the server's own print of a view, up to a closing bracket.
 */
static unsigned group_holds(struct lexer *lexer, const char *column, unsigned depth)
{
    unsigned all = 0;
    unsigned expression = 0;
    bool is_query = false;
    for (struct lexeme last = {0}, token = lexer_next(lexer);
         token.kind != LEXEME_END && !lexeme_is(token, ")") && !lexeme_is(token, "]");
         last = token, token = lexer_next(lexer)) {
        unsigned part = token_holds(token, column);
        if (lexeme_is(token, "(") || lexeme_is(token, "["))
            part = depth < MAX_NESTING ? group_holds(lexer, column, depth + 1) : COMPARES;
        if (lexeme_is(last, "current_setting"))
            part = 0;
        is_query |= lexeme_is(token, "SELECT");
        if (ends_expression(token, is_query) && !lexeme_is(last, "DISTINCT"))
            expression = 0;
        if (((part & HAS_COLUMN) && (expression & HAS_CONSTANT)) ||
            ((part & HAS_CONSTANT) && (expression & HAS_COLUMN)))
            all |= COMPARES;
        expression |= part;
        all |= part;
    }
    return all;
}

static bool view_compares(const char *sql, const char *column)
{
    struct lexer lexer = lexer_over(sql, strlen(sql));
    return group_holds(&lexer, column, 0) & COMPARES;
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
                   view_compares(view->view_sql, constant->name);
    }
    return false;
}
