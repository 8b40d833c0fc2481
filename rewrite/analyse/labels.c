/* The server's rules for naming a column without a label, which outer queries then refer to. */
#include <ctype.h>

#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/labels.h"
#include "rewrite/analyse/sql_json.h"
#include "rewrite/text/layout.h"

struct label {
    const char *name;
    bool firm; /* a weak name gives way to that of a cast or CASE around it */
};

static struct label firm(const char *name)
{
    return (struct label){name, name != NULL};
}

static const char *last_string(Node *const *nodes, size_t count)
{
    while (count-- > 0) {
        if (tree_string(nodes[count]))
            return tree_string(nodes[count]);
    }
    return NULL;
}

static struct label keyword_at(const struct text *text, const Node *node)
{
    const struct token *token =
        &text->parsed->tokens[token_at(text, tree_location(tree_unwrap(&node->base)))];
    char *word = arena_copy(text->analysis->arena, text->parsed->sql + token->start,
                            token->end - token->start);
    for (char *c = word; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return firm(word);
}

static struct label of_sublink(const struct text *text, const Node *node)
{
    const PgQuery__SubLink *link = node->sub_link;
    if (link->sub_link_type == PG_QUERY__SUB_LINK_TYPE__EXISTS_SUBLINK ||
        link->sub_link_type == PG_QUERY__SUB_LINK_TYPE__ARRAY_SUBLINK)
        return keyword_at(text, node);
    if (link->sub_link_type != PG_QUERY__SUB_LINK_TYPE__EXPR_SUBLINK)
        return firm(NULL);
    const PgQuery__SelectStmt *select = link->subselect->select_stmt;
    while (select->larg)
        select = select->larg;
    if (!select->n_target_list)
        return firm("column1");
    const PgQuery__ResTarget *first = select->target_list[0]->res_target;
    /* The name behind a star is not known here; "" marks the column so. */
    if (tree_is_star(first->val))
        return firm("");
    return firm(*first->name ? first->name : expression_name(text, first->val));
}

static struct label label_of(const struct text *text, const Node *node);

static struct label or_weak(const struct text *text, const Node *inner, const char *name)
{
    struct label label = label_of(text, inner);
    return label.firm ? label : (struct label){name, false};
}

static struct label label_of(const struct text *text, const Node *node)
{
    const char *name;
    switch (node ? node->node_case : NODE(_NOT_SET)) {
    case NODE(COLUMN_REF):
        return firm(last_string(node->column_ref->fields, node->column_ref->n_fields));
    case NODE(A_INDIRECTION):
        name = last_string(node->a_indirection->indirection, node->a_indirection->n_indirection);
        return name ? firm(name) : label_of(text, node->a_indirection->arg);
    case NODE(FUNC_CALL):
        return firm(calls_name(text->analysis, node->func_call).name);
    case NODE(A_EXPR):
        return firm(node->a_expr->kind == PG_QUERY__A__EXPR__KIND__AEXPR_NULLIF ? "nullif" : NULL);
    case NODE(TYPE_CAST):
        name = last_string(node->type_cast->type_name->names, node->type_cast->type_name->n_names);
        return or_weak(text, node->type_cast->arg, name);
    case NODE(COLLATE_CLAUSE):
        return label_of(text, node->collate_clause->arg);
    case NODE(CASE_EXPR):
        return or_weak(text, node->case_expr->defresult, "case");
    case NODE(SUB_LINK):
        return of_sublink(text, node);
    case NODE(A_ARRAY_EXPR):
        return firm("array");
    case NODE(ROW_EXPR):
        return firm("row");
    case NODE(XML_EXPR):
        return node->xml_expr->op == PG_QUERY__XML_EXPR_OP__IS_DOCUMENT ? firm(NULL)
                                                                        : keyword_at(text, node);
    case NODE(COALESCE_EXPR):
    case NODE(GROUPING_FUNC):
    case NODE(MIN_MAX_EXPR):
    case NODE(SQLVALUE_FUNCTION):
    case NODE(XML_SERIALIZE):
        return keyword_at(text, node);
    default:
        return firm(sql_json_column_name(node));
    }
}

const char *expression_name(const struct text *text, const Node *node)
{
    const char *name = label_of(text, node).name;
    return name ? name : "?column?";
}
