#include "loader/expressions.h"

#include <stdlib.h>
#include <string.h>

#include "loader/expression_settings.h"
#include "loader/trees.h"
#include "policy/claim.h"
#include "policy/concealed.h"
#include "policy/expression.h"
#include "policy/tree_text.h"

static const char *claim_sql(const struct dialect *dialect, const char *name)
{
    AUTO_BUF struct buf sql = {0};
    claim_add_literal(&sql, dialect->context, name);
    return arena_strdup(dialect->arena, buf_text(&sql));
}

/* The columns get other names than their own, so that one which was overlooked is an error. */
static const char *query_for(const struct dialect *dialect,
                             const struct policy_expression *expression)
{
    struct arena *arena = dialect->arena;
    const char **values = arena_alloc(arena, expression->columns.count + 1, sizeof *values);
    const char *columns = "";
    for (size_t i = 0; i < expression->columns.count; i++) {
        const struct column *column = expression->columns.items[i];
        values[i] = arena_printf(arena, "\"rowfence column %zu\"", i);
        columns = arena_printf(arena, "%s%sNULL::%s %s%s AS %s", columns, i ? ", " : "",
                               column->type_sql, column->collation_sql ? "COLLATE " : "",
                               column->collation_sql ? column->collation_sql : "", values[i]);
    }
    /* WHERE takes no aggregate, window or set, and a mask is given to it as an operand. */
    return arena_printf(arena, "SELECT FROM (SELECT %s) \"rowfence row\" WHERE %s%s", columns,
                        expression_sql(dialect, expression, values),
                        expression->type_sql ? " IS NULL" : "");
}

/* A write's check and its row would each get a value of their own. */
static const struct function *volatile_call(const struct catalog *catalog, const char *tree)
{
    for (const char *at = tree; (at = strstr(at, "funcid"));) {
        at += strlen("funcid");
        const struct function *function = catalog_function_by_id(catalog, strtoul(at, NULL, 10));
        if (function && function->volatility == 'v')
            return function;
    }
    return NULL;
}

/* As from varchar[] to text[]. The step for each element comes after the array. */
static bool relabels_elements(const char *node)
{
    const char *array = tree_text_is(node, "ARRAYCOERCEEXPR") ? tree_text_next(node + 1) : NULL;
    const char *step = array ? tree_text_next(tree_text_end(array)) : NULL;
    return step && tree_text_is(step, "RELABELTYPE");
}

/*
 * A plain condition meets every tenant's rows, and is known to be plain only by its words. Under
 * `CREATE CAST (varchar AS uuid) ... AS IMPLICIT`, `ref = claim('x')::uuid` quotes their values.
 */
static bool runs_unwritten_code(const char *tree)
{
    for (const char *at = tree; (at = strstr(at, "funcid"));) {
        at += strlen("funcid");
        if (strtoul(at, NULL, 10) >= FIRST_USER_OID)
            return true;
    }
    for (const char *at = tree; (at = tree_text_next(at)); at++) {
        if (tree_text_number(at, ":coerceformat") == IMPLICIT_CAST && !relabels_elements(at))
            return true;
    }
    return false;
}

/* A condition does, and so does a mask that reads a concealed column. */
static bool keeps_secret(const struct policy_expression *expression)
{
    bool keeps = !expression->type_sql;
    for (size_t i = 0; i < expression->columns.count; i++)
        keeps |= column_is_secret(expression->relation, expression->columns.items[i]);
    return keeps;
}

static void resolve(struct ruleset *ruleset, const struct dialect *dialect, PGconn *connection,
                    struct map *asked, struct policy_expression *expression)
{
    struct arena *arena = &ruleset->catalog->arena;
    /* Each of a table's partitions has the same question. */
    const char *query = query_for(dialect, expression);
    const struct policy_expression *same = map_put(asked, query, strlen(query), expression);
    if (same && same->tree && keeps_secret(same) == keeps_secret(expression)) {
        expression->tree = same->tree;
        return;
    }
    AUTO_BUF struct buf tree = {0};
    AUTO_RESULT PGresult *result = trees_parse(connection, query, NULL, 0, &tree);
    const char *problem = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const struct function *function = volatile_call(ruleset->catalog, buf_text(&tree));
    if (function && !expression->type_sql)
        problem = arena_printf(
            arena, "%s() is volatile; a condition can call only stable functions", function->name);
    else if (expression->is_plain && !expression->type_sql && runs_unwritten_code(buf_text(&tree)))
        problem = "it would apply a cast or an operator of the database's own; cast the column "
                  "yourself, or compare it with a value of its type";
    else if (!problem && keeps_secret(expression))
        problem = expression_settings_problem(ruleset->catalog, connection, query, buf_text(&tree),
                                              expression->type_sql != NULL);
    expression->tree = problem || !tree.length ? NULL : arena_strdup(arena, buf_text(&tree));
    if (!expression->tree)
        LIST_ADD(arena, ruleset->problems,
                 arena_printf(arena, "%s: %s", expression->origin,
                              problem ? problem : "the server gave no tree for it"));
}

bool expressions_resolve(struct ruleset *ruleset, const char *upstream,
                         const struct claim_list *claims, struct error *error)
{
    const struct catalog *catalog = ruleset->catalog;
    if (!catalog->expressions.count)
        return true;
    AUTO_ARENA struct arena arena = {0};
    const struct dialect dialect = {&arena, catalog, (void *)claims, .claim = claim_sql};
    AUTO_DATABASE PGconn *connection = trees_connect(upstream, ruleset->search_path, error);
    if (!connection)
        return false;
    struct map asked = {0};
    for (size_t i = 0; i < catalog->expressions.count; i++)
        resolve(ruleset, &dialect, connection, &asked, catalog->expressions.items[i]);
    map_free(&asked, NULL);
    return PQstatus(connection) == CONNECTION_OK || error_set(error, "lost the upstream server");
}
