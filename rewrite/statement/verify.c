#include "rewrite/statement/verify.h"

#include <string.h>

#include "policy/ownership.h"
#include "rewrite/emit/writes.h"
#include "rewrite/statement/verify_fields.h"
#include "rewrite/text/sql.h"

/* The first `count` queries of a WITH clause, and then those around it. */
struct names {
    const PgQuery__WithClause *with;
    size_t count;
    const struct names *outer;
};

struct walk {
    struct text *text;
    const struct names *names;
    struct field_uses *uses;
};

static void walk_message(const Message *wrapped, void *context);

static bool is_with_query(const struct names *names, const char *name)
{
    for (; names; names = names->outer) {
        for (size_t i = 0; i < names->count; i++) {
            if (strcmp(names->with->ctes[i]->common_table_expr->ctename, name) == 0)
                return true;
        }
    }
    return false;
}

static bool is_column(const Node *node, const char *table, const char *column)
{
    size_t count = NODE_IS(node, COLUMN_REF) ? node->column_ref->n_fields : 0;
    const char *last = count ? tree_string(node->column_ref->fields[count - 1]) : NULL;
    if (!last || strcmp(last, column) != 0)
        return false;
    return table ? count > 1 && strcmp(tree_string(node->column_ref->fields[count - 2]), table) == 0
                 : count == 1;
}

static bool is_equality(const Node *node)
{
    return NODE_IS(node, A_EXPR) &&
           strcmp(tree_string(node->a_expr->name[node->a_expr->n_name - 1]), "=") == 0 &&
           (node->a_expr->kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP ||
            node->a_expr->kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP_ANY);
}

/* What one part of a condition has to say about one table. */
struct wanted {
    const struct relation *relation;
    const PgQuery__RangeVar *name;
    const char *column; /* under its alias; of a key's columns, the one that is looked for now */
    bool (*matches)(const struct wanted *wanted, const Node *part);
};

static bool is_wanted_column(const struct wanted *wanted, const Node *node)
{
    const PgQuery__RangeVar *name = wanted->name;
    return is_column(node, name->alias ? name->alias->aliasname : name->relname, wanted->column);
}

static bool has_part(const struct wanted *wanted, const Node *condition)
{
    if (!NODE_IS(condition, BOOL_EXPR) ||
        condition->bool_expr->boolop != PG_QUERY__BOOL_EXPR_TYPE__AND_EXPR)
        return condition && wanted->matches(wanted, condition);
    for (size_t i = 0; i < condition->bool_expr->n_args; i++) {
        if (has_part(wanted, condition->bool_expr->args[i]))
            return true;
    }
    return false;
}

static bool matches_tenant(const struct wanted *wanted, const Node *part)
{
    if (!is_equality(part) || !is_wanted_column(wanted, part->a_expr->lexpr))
        return false;
    const Node *value = part->a_expr->rexpr;
    if (NODE_IS(value, A_ARRAY_EXPR) && value->a_array_expr->n_elements == 1)
        value = value->a_array_expr->elements[0];
    const PgQuery__SelectStmt *select =
        NODE_IS(value, SUB_LINK) ? value->sub_link->subselect->select_stmt : NULL;
    if (select && select->n_target_list == 1 && !select->n_from_clause)
        value = select->target_list[0]->res_target->val;
    return is_column(value, NULL, TENANT_PLACEHOLDER);
}

static bool matches_key(const struct wanted *wanted, const Node *part)
{
    return is_equality(part) && is_wanted_column(wanted, part->a_expr->rexpr);
}

/* The parent's own filter is looked for when the walk gets there. */
static bool matches_parent(const struct wanted *wanted, const Node *part)
{
    if (NODE_IS(part, BOOLEAN_TEST) &&
        part->boolean_test->booltesttype == PG_QUERY__BOOL_TEST_TYPE__IS_TRUE)
        part = part->boolean_test->arg;
    if (!NODE_IS(part, SUB_LINK) ||
        part->sub_link->sub_link_type != PG_QUERY__SUB_LINK_TYPE__EXISTS_SUBLINK)
        return false;
    const PgQuery__SelectStmt *select = part->sub_link->subselect->select_stmt;
    if (select->n_from_clause != 1 || !NODE_IS(select->from_clause[0], RANGE_VAR))
        return false;
    const PgQuery__RangeVar *found = select->from_clause[0]->range_var;
    const struct relation *parent = wanted->relation->ownership->parent_key->parent;
    struct wanted key = *wanted;
    key.matches = matches_key;
    return strcmp(found->schemaname, parent->schema) == 0 &&
           strcmp(found->relname, parent->name) == 0 && has_part(&key, select->where_clause);
}

static bool tests_column(const struct relation *relation, const PgQuery__RangeVar *name,
                         const struct column *column, const Node *condition)
{
    size_t position = column - relation->columns;
    const PgQuery__Alias *alias = name->alias;
    struct wanted wanted = {
        .relation = relation,
        .name = name,
        .column = alias && position < alias->n_colnames ? tree_string(alias->colnames[position])
                                                        : column->name,
        .matches = relation->ownership->parent_key ? matches_parent : matches_tenant,
    };
    return has_part(&wanted, condition);
}

static bool has_filter(const struct relation *relation, const PgQuery__RangeVar *name,
                       const Node *condition)
{
    if (!relation->ownership->parent_key)
        return tests_column(relation, name, relation->ownership->tenant_column, condition);
    for (size_t i = 0; i < relation->ownership->parent_key->column_count; i++) {
        if (!tests_column(relation, name, relation->ownership->parent_key->columns[i], condition))
            return false;
    }
    return true;
}

static void fail(const struct walk *walk, const PgQuery__RangeVar *name, const char *what)
{
    refuse_not_understood(
        walk->text, sql_printf(walk->text->analysis, "verification: %s %s", name->relname, what));
}

/* NULL when there is nothing more to check. */
static const struct relation *filtered_relation(const struct walk *walk,
                                                const PgQuery__RangeVar *name)
{
    if (strcmp(name->schemaname, "pg_temp") == 0 &&
        strcmp(name->relname, COPY_STAGING_TABLE) == 0 &&
        walk->text->analysis->statement.kind == STATEMENT_COPY_FROM)
        return NULL;
    const struct relation *relation =
        catalog_relation(walk->text->analysis->catalog, name->schemaname, name->relname);
    if (relation && relation->ownership)
        return relation;
    if (!relation || relation->access != ACCESS_SHARED)
        fail(walk, name, "is not a table within reach");
    return NULL;
}

static void check_table(const struct walk *walk, const PgQuery__RangeVar *name,
                        const Node *condition)
{
    const struct relation *relation = filtered_relation(walk, name);
    if (relation && !has_filter(relation, name, condition))
        fail(walk, name, "has no filter");
}

static void walk_from_item(struct walk *walk, const Node *item, const Node *condition)
{
    if (NODE_IS(item, RANGE_TABLE_SAMPLE)) {
        const PgQuery__RangeTableSample *sample = item->range_table_sample;
        for (size_t i = 0; i < sample->n_args; i++)
            walk_message(&sample->args[i]->base, walk);
        if (sample->repeatable)
            walk_message(&sample->repeatable->base, walk);
        item = sample->relation;
    }
    if (NODE_IS(item, RANGE_VAR)) {
        if (*item->range_var->schemaname || !is_with_query(walk->names, item->range_var->relname))
            check_table(walk, item->range_var, condition);
    } else if (NODE_IS(item, JOIN_EXPR)) {
        const PgQuery__JoinExpr *join = item->join_expr;
        walk_from_item(walk, join->larg,
                       join->jointype == PG_QUERY__JOIN_TYPE__JOIN_INNER ? join->quals : NULL);
        walk_from_item(walk, join->rarg, NULL);
        if (join->quals)
            walk_message(&join->quals->base, walk);
    } else {
        walk_message(&item->base, walk);
    }
}

/* The parts of a statement that name tables. All its other parts are walked without a condition. */
struct parts {
    struct walk walk;
    const PgQuery__WithClause *with;
    const PgQuery__RangeVar *target;
    Node *const *from;
    size_t from_count;
    const Node *condition;
};

static void walk_other_part(const Message *child, void *context)
{
    struct parts *parts = context;
    for (size_t i = 0; i < parts->from_count; i++) {
        if (child == &parts->from[i]->base)
            return;
    }
    if (child != (const Message *)parts->with && child != (const Message *)parts->target)
        walk_message(child, &parts->walk);
}

static bool is_guarded(const struct relation *relation, const PgQuery__RangeVar *name,
                       const Node *condition)
{
    return NODE_IS(condition, CASE_EXPR) &&
           has_filter(relation, name, condition->case_expr->args[0]->case_when->expr);
}

static bool guards_conflict(const struct relation *relation, const PgQuery__InsertStmt *insert)
{
    const PgQuery__OnConflictClause *conflict = insert->on_conflict_clause;
    return !conflict || !conflict->n_target_list ||
           is_guarded(relation, insert->relation, conflict->where_clause);
}

static void check_by_source(const struct walk *walk, const PgQuery__MergeStmt *merge)
{
    const struct relation *relation = filtered_relation(walk, merge->relation);
    for (size_t i = 0; relation && i < merge->n_merge_when_clauses; i++) {
        const PgQuery__MergeWhenClause *clause = merge->merge_when_clauses[i]->merge_when_clause;
        if (clause->match_kind == MERGE_WHEN(NOT_MATCHED_BY_SOURCE) &&
            !is_guarded(relation, merge->relation, clause->condition))
            fail(walk, merge->relation, "has no filter where the source does not match it");
    }
}

static void walk_statement(const Message *statement, struct parts parts)
{
    struct names names = {parts.with, 0, parts.walk.names};
    parts.walk.names = &names;
    for (size_t i = 0; parts.with && i < parts.with->n_ctes; i++) {
        names.count = parts.with->recursive ? parts.with->n_ctes : i;
        walk_message(&parts.with->ctes[i]->base, &parts.walk);
    }
    names.count = parts.with ? parts.with->n_ctes : 0;

    if (parts.target && MESSAGE_IS(statement, insert_stmt)) {
        const struct relation *relation = filtered_relation(&parts.walk, parts.target);
        if (!relation || !guards_conflict(relation, (const PgQuery__InsertStmt *)statement))
            fail(&parts.walk, parts.target, "is written without its checks");
    } else if (parts.target && !NODE_IS(parts.condition, CURRENT_OF_EXPR)) {
        check_table(&parts.walk, parts.target, parts.condition);
    }
    for (size_t i = 0; i < parts.from_count; i++)
        walk_from_item(&parts.walk, parts.from[i],
                       MESSAGE_IS(statement, merge_stmt) ? NULL : parts.condition);
    tree_each_child(statement, walk_other_part, &parts);
}

static void walk_message(const Message *wrapped, void *context)
{
    struct walk *walk = context;
    const Message *message = tree_unwrap(wrapped);
    if (!message || walk->text->analysis->refused || MESSAGE_IS(message, locking_clause) ||
        MESSAGE_IS(message, constraints_set_stmt))
        return;
    if (MESSAGE_IS(message, select_stmt)) {
        const PgQuery__SelectStmt *s = (const PgQuery__SelectStmt *)message;
        walk_statement(message, (struct parts){*walk, s->with_clause, NULL, s->from_clause,
                                               s->n_from_clause, s->where_clause});
    } else if (MESSAGE_IS(message, insert_stmt)) {
        const PgQuery__InsertStmt *s = (const PgQuery__InsertStmt *)message;
        walk_statement(message, (struct parts){*walk, s->with_clause, s->relation, NULL, 0, NULL});
    } else if (MESSAGE_IS(message, update_stmt)) {
        const PgQuery__UpdateStmt *s = (const PgQuery__UpdateStmt *)message;
        walk_statement(message, (struct parts){*walk, s->with_clause, s->relation, s->from_clause,
                                               s->n_from_clause, s->where_clause});
    } else if (MESSAGE_IS(message, delete_stmt)) {
        const PgQuery__DeleteStmt *s = (const PgQuery__DeleteStmt *)message;
        walk_statement(message, (struct parts){*walk, s->with_clause, s->relation, s->using_clause,
                                               s->n_using_clause, s->where_clause});
    } else if (MESSAGE_IS(message, merge_stmt)) {
        const PgQuery__MergeStmt *s = (const PgQuery__MergeStmt *)message;
        check_by_source(walk, s);
        walk_statement(message, (struct parts){*walk, s->with_clause, s->relation,
                                               &s->source_relation, 1, s->join_condition});
    } else if (MESSAGE_IS(message, range_var)) {
        check_table(walk, (const PgQuery__RangeVar *)message, NULL);
    } else {
        verify_fields_note(walk->uses, walk->text->analysis, message);
        tree_each_child(message, walk_message, walk);
    }
}

void verify_sql(struct text *text, const char *sql)
{
    AUTO_ARENA struct arena arena = {0};
    struct parsed parsed;
    struct parse_error error;
    struct field_uses uses = {0};
    if (!parser_parse_tree(&arena, text->analysis->catalog->server_version, sql, &parsed, &error))
        refuse_not_understood(text, sql_printf(text->analysis, "verification: %s", error.message));
    else if (parsed.tree->n_stmts != 1)
        refuse_not_understood(text, "verification: it is not one statement");
    else
        walk_message(&parsed.tree->stmts[0]->base, &(struct walk){.text = text, .uses = &uses});
    verify_fields(text, &uses);
}
