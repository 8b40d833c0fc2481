#include "rewrite/text/literals.h"

#include "common/words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rewrite/text/sql.h"

#define KIND(name) PG_QUERY__A__CONST__VAL_##name

enum {
    VERTICAL_TAB_ESCAPE_SINCE = 170000
};

bool literal_is_string(const Node *node)
{
    return NODE_IS(node, A_CONST) && node->a_const->val_case == KIND(SVAL);
}

/* The grammar takes each integer that is too long for 32 bits as a float. */
static oid long_number_type(const char *digits)
{
    const char *start = digits + (*digits == '-');
    const char *prefix = start[0] == '0' && start[1] ? strchr("xXoObB", start[1]) : NULL;
    int base = !prefix ? 10 : strchr("xX", *prefix) ? 16 : strchr("oO", *prefix) ? 8 : 2;
    AUTO_BUF struct buf plain = {0};
    for (const char *c = start + (prefix ? 2 : 0); *c; c++)
        buf_add(&plain, c, *c != '_');
    char *end;
    errno = 0;
    long long size = strtoll(buf_text(&plain), &end, base);
    /* Without its sign the least bigint is a numeric, and shares a template with those. */
    if (errno || *end)
        return TYPE_NUMERIC;
    return start != digits && size == -(long long)INT32_MIN ? TYPE_INT4 : TYPE_INT8;
}

oid literal_type(const PgQuery__AConst *literal)
{
    switch (literal->val_case) {
    case KIND(IVAL):
        return TYPE_INT4;
    case KIND(FVAL):
        return long_number_type(literal->fval->fval);
    case KIND(BOOLVAL):
        return TYPE_BOOL;
    case KIND(BSVAL):
        return TYPE_BIT;
    default:
        return TYPE_UNKNOWN;
    }
}

static const char *value_of(struct analysis *analysis, const Node *node)
{
    switch (NODE_IS(node, A_CONST) ? node->a_const->val_case : KIND(_NOT_SET)) {
    case KIND(SVAL):
        return node->a_const->sval->sval;
    case KIND(FVAL):
        return node->a_const->fval->fval;
    case KIND(IVAL):
        return sql_printf(analysis, "%d", node->a_const->ival->ival);
    case KIND(BOOLVAL):
        return node->a_const->boolval->boolval ? "true" : "false";
    default:
        return NULL;
    }
}

const char *literal_text(const struct text *text, const Node *node)
{
    const char *value = value_of(text->analysis, node);
    /* A view's literals are the same for every statement. */
    text->analysis->depends_on_literals |= value && !text->view;
    /* The parser reads E'\v' as a vertical tab, and an older server as the letter v. */
    if (value && strchr(value, '\v') &&
        text->analysis->catalog->server_version < VERTICAL_TAB_ESCAPE_SINCE)
        refuse(text, node->a_const->location, SQLSTATE_NOT_SUPPORTED, "newer-syntax",
               "a vertical tab in this string needs PostgreSQL %d",
               VERTICAL_TAB_ESCAPE_SINCE / 10000);
    return value;
}

const char *literal_string(const struct text *text, const Node *node)
{
    return literal_is_string(node) ? literal_text(text, node) : NULL;
}

bool literal_equals(const struct text *text, const Node *node, const Node *known)
{
    const char *wanted = value_of(text->analysis, known);
    return wanted && NODE_IS(node, A_CONST) &&
           node->a_const->val_case == known->a_const->val_case &&
           strcmp(literal_text(text, node), wanted) == 0;
}

const char *literal_under_casts(const struct text *text, const Node *node)
{
    while (NODE_IS(node, TYPE_CAST)) {
        const PgQuery__TypeName *type = node->type_cast->type_name;
        if (type->n_typmods || type->n_array_bounds ||
            !words_contain("text varchar regclass", tree_string(type->names[type->n_names - 1])))
            return NULL;
        node = node->type_cast->arg;
    }
    return literal_string(text, node);
}
