/*
 * Guarantees that only the listed kinds of statement are run. A list of forbidden kinds would miss
 * the next one that the server learns, and those that hide a query in a string:
 *
 *     DO 'BEGIN RAISE NOTICE ''%'', (SELECT max(email) FROM customers); END'
 */
#include "rewrite/statement/statement.h"

#include <string.h>

#include "common/words.h"
#include "plan/parameters.h"
#include "plan/settings.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/query.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/settings.h"
#include "rewrite/statement/copy.h"
#include "rewrite/statement/dump.h"
#include "rewrite/statement/set.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/qualified_name.h"
#include "rewrite/text/sql.h"
#include "rewrite/write/write.h"

enum {
    ACCESS_SHARE_LOCK = 1
};

static void refuse_kind(const struct text *text, const char *rule, const char *hint)
{
    const struct token *first = &text->parsed->tokens[text->range.first];
    refusal_hint(refuse(text, (int32_t)first->start, SQLSTATE_NOT_ALLOWED, rule,
                        "this %.*s statement is not allowed", (int)(first->end - first->start),
                        text->parsed->sql + first->start),
                 "%s", hint);
}

void statement_check_kind(const struct text *text, const Node *statement)
{
    switch (statement->node_case) {
    case NODE(EXPLAIN_STMT):
        statement_check_kind(text, statement->explain_stmt->query);
        break;
    case NODE(TRANSACTION_STMT):
        if (statement->transaction_stmt->kind >=
            PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_PREPARE)
            refuse_kind(text, "statement",
                        "Two-phase commit is shared by all tenants. Use COMMIT.");
        break;
    case NODE(LISTEN_STMT):
    case NODE(NOTIFY_STMT):
        refuse_kind(text, "statement", "Channels are shared by all tenants. Poll a table instead.");
        break;
    case NODE(LOCK_STMT):
        /* NOWAIT's error could name a hidden partition. */
        if (statement->lock_stmt->mode != ACCESS_SHARE_LOCK || statement->lock_stmt->nowait)
            refuse_kind(text, "statement",
                        "It would hold up every tenant. Use SELECT ... FOR UPDATE, or only IN "
                        "ACCESS SHARE MODE without NOWAIT.");
        break;
    case NODE(TRUNCATE_STMT):
        refuse_kind(text, "ddl", "Use DELETE, which removes only your own rows.");
        break;
    case NODE(CALL_STMT):
    case NODE(DO_STMT):
        refuse_kind(text, "statement",
                    "Its code would not be filtered. Send the statements one by one.");
        break;
    case NODE(CLOSE_PORTAL_STMT):
    case NODE(CONSTRAINTS_SET_STMT):
    case NODE(COPY_STMT):
    case NODE(DEALLOCATE_STMT):
    case NODE(DECLARE_CURSOR_STMT):
    case NODE(DELETE_STMT):
    case NODE(DISCARD_STMT):
    case NODE(EXECUTE_STMT):
    case NODE(FETCH_STMT):
    case NODE(INSERT_STMT):
    case NODE(MERGE_STMT):
    case NODE(PREPARE_STMT):
    case NODE(SELECT_STMT):
    case NODE(UNLISTEN_STMT):
    case NODE(UPDATE_STMT):
    case NODE(VARIABLE_SET_STMT):
    case NODE(VARIABLE_SHOW_STMT):
        break;
    default:
        refuse_kind(text, "ddl",
                    "The schema and the server cannot be changed. Use a WITH query for "
                    "intermediate results.");
    }
}

static void describe(struct analysis *analysis, enum statement_kind kind, const char *name)
{
    analysis->statement.kind = kind;
    analysis->statement.name = name;
}

/* For what the verifier reads by its tokens, since it knows no escapes such as U&"d\0061ta". */
static void spell_names_plainly(struct text *text, struct range range)
{
    struct analysis *analysis = text->analysis;
    for (size_t at = range.first; at < range.end; at++) {
        const struct token *token = &text->parsed->tokens[at];
        struct parsed parsed;
        if (token->kind == TOKEN(UIDENT) &&
            parser_parse_tree(analysis->arena, analysis->catalog->server_version,
                              sql_printf(analysis, "CLOSE %.*s", (int)(token->end - token->start),
                                         text->parsed->sql + token->start),
                              &parsed, &(struct parse_error){0}))
            FACT(text, REPLACED, range_at(at),
                 .name = sql_name(analysis,
                                  parsed.tree->stmts[0]->stmt->close_portal_stmt->portalname));
    }
}

static struct level *outermost_level(struct text *text)
{
    struct level *level = level_new(text, NULL);
    level->is_outermost = true;
    return level;
}

static void analyse_transaction(struct text *text, const PgQuery__TransactionStmt *node)
{
    static const enum statement_kind kinds[] = {
        [PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_BEGIN] = STATEMENT_BEGIN,
        [PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_START] = STATEMENT_BEGIN,
        [PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_COMMIT] = STATEMENT_COMMIT,
        [PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_ROLLBACK] = STATEMENT_ROLLBACK,
        [PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_SAVEPOINT] = STATEMENT_SAVEPOINT,
        [PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_RELEASE] = STATEMENT_RELEASE,
        [PG_QUERY__TRANSACTION_STMT_KIND__TRANS_STMT_ROLLBACK_TO] = STATEMENT_ROLLBACK_TO,
    };
    describe(text->analysis, kinds[node->kind], node->savepoint_name);
    set_check_transaction_modes(text, node->options, node->n_options);
}

/* The type that the server is told for a parameter of PREPARE, or 0 if it is to infer one. */
static oid declared_type(struct level *level, const PgQuery__TypeName *name, struct range tokens)
{
    struct text *text = level->text;
    struct qualified_name written = qualified_name_of(name->names, name->n_names);
    if (strcmp(written.name, "unknown") == 0 && !name->n_array_bounds && !name->n_typmods &&
        (!written.schema || strcmp(written.schema, "pg_catalog") == 0)) {
        text_mark_analysed(text, &name->base);
        FACT(text, REPLACED, tokens, .name = "unknown");
        return 0;
    }
    oid type = casts_named_type(level, name);
    if (parameter_type_to_send(type) != type)
        FACT(text, REPLACED, tokens, .name = "pg_catalog.text");
    return parameter_type_to_send(type);
}

static void analyse_prepare(struct text *text, const PgQuery__PrepareStmt *node, size_t first)
{
    struct analysis *analysis = text->analysis;
    describe(analysis, STATEMENT_PREPARE, node->name);
    FACT(text, PREPARED_NAME, range_at(first + 1));
    struct level *level = outermost_level(text);
    query_statement(level, node->query,
                    (struct range){token_find(text, first + 2, TOKEN(AS)) + 1, text->range.end});
    struct parameter_check check = {.catalog = analysis->catalog,
                                    .statement = &analysis->statement};
    struct ranges types = {0};
    if (node->n_argtypes)
        types = layout_split_at_commas(text, layout_inside(text, first + 2));
    for (size_t i = 0; i < node->n_argtypes && i < types.count; i++) {
        const PgQuery__TypeName *name = node->argtypes[i]->type_name;
        struct refusal refusal;
        if (!parameter_check_next(&check, declared_type(level, name, types.items[i]), &refusal))
            refuse_as(text, name->location, &refusal);
    }
}

static void analyse_execute(struct text *text, const PgQuery__ExecuteStmt *node, size_t first)
{
    describe(text->analysis, STATEMENT_EXECUTE, node->name);
    FACT(text, PREPARED_NAME, range_at(first + 1));
    struct level *level = outermost_level(text);
    for (size_t i = 0; i < node->n_params; i++)
        clause_expression(level, node->params[i], LATE);
}

static void analyse_declare(struct text *text, const PgQuery__DeclareCursorStmt *node, size_t first)
{
    struct analysis *analysis = text->analysis;
    bool held = tree_cursor_is_held(node);
    describe(analysis, STATEMENT_DECLARE, node->portalname);
    spell_names_plainly(text, range_at(first + 1));
    analysis->statement.flags |= held ? STATEMENT_HOLDS_CURSOR : 0;
    struct level *level = outermost_level(text);
    level->is_updatable_cursor =
        !held && analysis->request->may_write && NODE_IS(node->query, SELECT_STMT) &&
        !node->query->select_stmt->n_sort_clause && !node->query->select_stmt->n_group_clause;
    query_statement(level, node->query,
                    (struct range){token_find(text, first + 2, TOKEN(FOR)) + 1, text->range.end});
}

static bool option_is_on(const PgQuery__DefElem *option)
{
    const Node *value = option->arg;
    if (NODE_IS(value, INTEGER))
        return value->integer->ival != 0;
    return !tree_string(value) || !words_contain("false off FALSE OFF", tree_string(value));
}

static void refuse_explain_option(const struct text *text, const PgQuery__DefElem *option)
{
    refusal_hint(refuse(text, option->location, SQLSTATE_NOT_ALLOWED, "explain",
                        "EXPLAIN option \"%s\" is not allowed", option->defname),
                 "It would tell how much data other tenants have. Use plain EXPLAIN.");
}

static bool may_read_concealing_table(const struct analysis *analysis, const Node *query)
{
    bool reads = NODE_IS(query, EXECUTE_STMT) && analysis->catalog->conceals_columns;
    for (size_t i = 0; i < analysis->relations.count; i++)
        reads |= analysis->relations.items[i]->conceals_columns;
    return reads;
}

static void analyse_at(struct text *text, const Node *statement, size_t first);

/* Estimates are made from every tenant's rows, so they are switched off unless configured. */
static void analyse_explain(struct text *text, const PgQuery__ExplainStmt *node)
{
    const struct ruleset *ruleset = text->analysis->rewriter->ruleset;
    for (size_t i = 0; i < node->n_options; i++) {
        const PgQuery__DefElem *option = node->options[i]->def_elem;
        bool allowed = words_contain("costs format verbose generic_plan", option->defname) ||
                       (words_contain("analyze buffers timing summary wal memory serialize",
                                      option->defname) &&
                        (ruleset->explain_analyze || !option_is_on(option)));
        if (!allowed)
            refuse_explain_option(text, option);
    }
    size_t first = text->range.first + 1;
    bool has_list = node->n_options && token_kind(text, first) == '(';
    size_t query = has_list ? token_after(text, first) : first + node->n_options;
    if (has_list)
        spell_names_plainly(text, (struct range){first, query});
    if (!ruleset->explain_costs && has_list)
        FACT(text, EXPLAIN_OPTIONS, layout_inside(text, first));
    else if (!ruleset->explain_costs)
        FACT(text, EXPLAIN_KEYWORDS, ((struct range){first - 1, query}));
    text->analysis->statement.flags |= STATEMENT_EXPLAINS;
    analyse_at(text, node->query, query);
    for (size_t i = 0; i < node->n_options; i++) {
        const PgQuery__DefElem *option = node->options[i]->def_elem;
        if (strcmp(option->defname, "verbose") == 0 && option_is_on(option) &&
            may_read_concealing_table(text->analysis, node->query))
            refusal_hint(refuse(text, option->location, SQLSTATE_NOT_ALLOWED, "explain",
                                "EXPLAIN VERBOSE would list columns that are not shown"),
                         "Use plain EXPLAIN.");
    }
    if (text->analysis->statement.kind == STATEMENT_DECLARE) {
        describe(text->analysis, STATEMENT_QUERY, "");
        text->analysis->statement.flags &= ~(uint32_t)STATEMENT_HOLDS_CURSOR;
    }
}

static bool is_deferrable(const struct analysis *analysis, const PgQuery__RangeVar *name)
{
    for (size_t i = 0; i < analysis->catalog->relations.count; i++) {
        const struct relation *relation = analysis->catalog->relations.items[i];
        if (relation->access == ACCESS_NONE ||
            (*name->schemaname && strcmp(name->schemaname, relation->schema) != 0))
            continue;
        for (size_t n = 0; n < relation->deferrable_constraints.count; n++) {
            if (strcmp(relation->deferrable_constraints.items[n], name->relname) == 0)
                return true;
        }
    }
    return false;
}

/* The server's errors would tell which constraints hidden tables have. */
static void analyse_set_constraints(struct text *text, const PgQuery__ConstraintsSetStmt *node)
{
    struct analysis *analysis = text->analysis;
    describe(analysis, STATEMENT_SET_CONSTRAINTS, node->deferred ? MODE_DEFERRED : MODE_IMMEDIATE);
    struct buf names = {0};
    for (size_t i = 0; i < node->n_constraints; i++) {
        const PgQuery__RangeVar *name = node->constraints[i]->range_var;
        text_mark_analysed(text, &name->base);
        if (!is_deferrable(text->analysis, name))
            refuse(text, NO_POSITION, "42704", "unknown-constraint",
                   "deferrable constraint \"%s\" does not exist", name->relname);
        buf_printf(&names, "\n%s\n", name->relname);
    }
    analysis->statement.value = sql_take(analysis, &names);
}

/* It is the lock that reading the tables takes. pg_dump keeps migrations away with it. */
static void analyse_lock(struct text *text, const PgQuery__LockStmt *node)
{
    struct analysis *analysis = text->analysis;
    struct buf sql = {0};
    for (size_t i = 0; i < node->n_relations; i++) {
        const PgQuery__RangeVar *name = node->relations[i]->range_var;
        const struct relation *table = tables_find(text, name);
        if (table && table->access == ACCESS_VIEW &&
            !tables_view_is_usable(analysis->rewriter, table))
            tables_refuse_unknown(text, name, "it is a view that cannot be used");
        else if (table && table->access == ACCESS_SYSTEM)
            refuse_kind(text, "statement", "Lock only your own tables.");
        /* pg_dump takes these for tables, but the server cannot lock them. */
        else if (table && (analysis->search_path->count || !strchr("mf", table->kind)))
            buf_printf(&sql, "%s%s", sql.length ? ", " : "", sql_relation(analysis, table));
    }
    const char *tables = sql_take(analysis, &sql);
    FACT(text, REPLACED, text->range,
         .name = *tables ? sql_printf(analysis, "LOCK TABLE %s IN ACCESS SHARE MODE", tables)
                         : "UNLISTEN rowfence");
    analysis->relations.count = 0; /* none is read */
}

static void analyse_session_statement(struct text *text, const Node *statement)
{
    struct analysis *analysis = text->analysis;
    switch (statement->node_case) {
    case NODE(TRANSACTION_STMT):
        analyse_transaction(text, statement->transaction_stmt);
        break;
    case NODE(VARIABLE_SET_STMT):
        set_analyse(text, statement->variable_set_stmt);
        break;
    case NODE(VARIABLE_SHOW_STMT):
        settings_check_readable(text, NO_POSITION, statement->variable_show_stmt->name);
        break;
    case NODE(DEALLOCATE_STMT):
        describe(analysis, STATEMENT_DEALLOCATE, statement->deallocate_stmt->name);
        if (*statement->deallocate_stmt->name)
            FACT(text, PREPARED_NAME, range_at(text->range.end - 1));
        break;
    case NODE(FETCH_STMT):
        describe(analysis, STATEMENT_FETCH, statement->fetch_stmt->portalname);
        break;
    case NODE(CLOSE_PORTAL_STMT):
        describe(analysis, STATEMENT_CLOSE, statement->close_portal_stmt->portalname);
        break;
    case NODE(DISCARD_STMT):
        if (statement->discard_stmt->target == PG_QUERY__DISCARD_MODE__DISCARD_ALL)
            describe(analysis, STATEMENT_DISCARD_ALL, "");
        if (statement->discard_stmt->target == PG_QUERY__DISCARD_MODE__DISCARD_ALL ||
            statement->discard_stmt->target == PG_QUERY__DISCARD_MODE__DISCARD_SEQUENCES)
            analysis->statement.flags |= STATEMENT_FORGETS_SEQUENCES;
        break;
    case NODE(CONSTRAINTS_SET_STMT):
        analyse_set_constraints(text, statement->constraints_set_stmt);
        break;
    case NODE(LOCK_STMT):
        analyse_lock(text, statement->lock_stmt);
        break;
    case NODE(UNLISTEN_STMT):
        break;
    default:
        refuse_not_understood(text, "an unknown kind of statement");
    }
    /* Otherwise the name, or the whole statement, is replaced already. */
    if (!text->facts.count)
        spell_names_plainly(text, text->range);
}

static void analyse_at(struct text *text, const Node *statement, size_t first)
{
    switch (statement->node_case) {
    case NODE(SELECT_STMT):
    case NODE(INSERT_STMT):
    case NODE(UPDATE_STMT):
    case NODE(DELETE_STMT):
    case NODE(MERGE_STMT):
        query_statement(outermost_level(text), statement, (struct range){first, text->range.end});
        break;
    case NODE(EXPLAIN_STMT):
        analyse_explain(text, statement->explain_stmt);
        break;
    case NODE(DECLARE_CURSOR_STMT):
        analyse_declare(text, statement->declare_cursor_stmt, first);
        break;
    case NODE(PREPARE_STMT):
        analyse_prepare(text, statement->prepare_stmt, first);
        break;
    case NODE(EXECUTE_STMT):
        analyse_execute(text, statement->execute_stmt, first);
        break;
    default:
        analyse_session_statement(text, statement);
    }
}

/* Any other statement holds values that are no literals to the parser, such as a count in FETCH. */
static bool is_query(const Node *statement)
{
    return NODE_IS(statement, SELECT_STMT) || NODE_IS(statement, INSERT_STMT) ||
           NODE_IS(statement, UPDATE_STMT) || NODE_IS(statement, DELETE_STMT) ||
           NODE_IS(statement, MERGE_STMT) || NODE_IS(statement, DECLARE_CURSOR_STMT) ||
           NODE_IS(statement, PREPARE_STMT) || NODE_IS(statement, EXECUTE_STMT);
}

void statement_analyse(struct text *text, const Node *statement)
{
    struct analysis *analysis = text->analysis;
    analysis->depends_on_literals |= !is_query(statement);
    if (dump_analyse(text, statement))
        return;
    if (NODE_IS(statement, COPY_STMT))
        copy_analyse(text, statement->copy_stmt);
    else
        analyse_at(text, statement, text->range.first);
    writes_decide(text);
    /* A value that is checked by a second evaluation could otherwise change in between. */
    if (analysis->calls_set_config && (analysis->statement.flags & STATEMENT_WRITES))
        refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "setting",
                            "set_config() cannot be called in a statement that writes"),
                     "Change the setting in a statement of its own.");
}
