/*
 * Guarantees that each name of a table is sent as the relation that was judged. It assumes that the
 * snapshot is current.
 *
 * Filtering a view from outside is not enough, since in
 *
 *     SELECT * FROM ranked_orders WHERE tenant_id = 7
 *
 * the rank has already counted every tenant's orders. So a view is replaced by its definition.
 */
#include "rewrite/analyse/tables.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/query.h"
#include "rewrite/catalogs/near_name.h"
#include "rewrite/model/concealed.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/filter.h"
#include "rewrite/model/shared_view.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/qualified_name.h"
#include "rewrite/text/sql.h"

/*
 * What is out of reach is passed over, as if it did not exist; `*hidden` then has it. The name goes
 * to the server with its schema, so the server's own search path plays no part.
 */
static const struct relation *look_up(const struct analysis *analysis,
                                      const struct search_path *path, struct qualified_name name,
                                      const struct relation **hidden)
{
    const char *place;
    for (size_t i = 0; (place = qualified_name_place(analysis, path, name, i)); i++) {
        const struct relation *relation = catalog_relation(analysis->catalog, place, name.name);
        if (relation && relation->access != ACCESS_NONE)
            return relation;
        if (relation && !*hidden)
            *hidden = relation;
    }
    return NULL;
}

void tables_refuse_unknown(const struct text *text, const PgQuery__RangeVar *name, const char *why)
{
    struct refusal *refusal = refuse(text, name->location, "42P01", RULE_NAME_UNKNOWN_TABLE,
                                     "relation \"%s%s%s\" does not exist", name->schemaname,
                                     *name->schemaname ? "." : "", name->relname);
    near_name_suggest(text, name, refusal);
    refusal_reason(refusal, "%s", why);
}

static void refuse_locked(const struct text *text, int32_t offset, const struct relation *relation)
{
    struct refusal *refusal = refuse(text, offset, "55P03", RULE_NAME_LOCKED,
                                     "could not obtain lock on relation \"%s\"", relation->name);
    refusal_hint(refusal, "Try again. A migration may be holding a lock.");
}

void tables_check_written(const struct text *text)
{
    const struct analysis *analysis = text->analysis;
    for (size_t i = 0; i < analysis->relations.count; i++) {
        if (analysis->statement.flags & STATEMENT_WRITES && analysis->relations.items[i]->is_unread)
            refuse_locked(text, NO_POSITION, analysis->relations.items[i]);
    }
}

const struct relation *tables_find(struct text *text, const PgQuery__RangeVar *name)
{
    struct analysis *analysis = text->analysis;
    text_mark_analysed(text, &name->base);
    if (*name->catalogname && strcmp(name->catalogname, analysis->catalog->database) != 0) {
        refuse(text, name->location, SQLSTATE_NOT_SUPPORTED, "other-database",
               "cross-database references are not implemented: \"%s.%s.%s\"", name->catalogname,
               name->schemaname, name->relname);
        return NULL;
    }
    const struct relation *hidden = NULL;
    struct qualified_name written = {*name->schemaname ? name->schemaname : NULL, name->relname};
    const struct relation *relation = look_up(analysis, text_search_path(text), written, &hidden);
    if (!relation) {
        tables_refuse_unknown(text, name,
                              hidden ? sql_printf(analysis, "%s.%s is out of reach: %s",
                                                  hidden->schema, hidden->name, hidden->why_not)
                                     : "there is no such relation");
    } else if (relation->kind == 'v' && relation->is_unread && relation->access != ACCESS_SYSTEM) {
        if (!shown_has(analysis->rewriter->ruleset->shown, "pg_class", relation->id))
            tables_refuse_unknown(text, name, "the view uses what is out of reach");
        else
            refuse_locked(text, name->location, relation);
        return NULL;
    } else if (relation->access == ACCESS_SEQUENCE) {
        refusal_hint(refuse(text, name->location, SQLSTATE_NOT_ALLOWED, "sequence",
                            "permission denied for sequence %s", relation->name),
                     "All tenants share it. Use RETURNING to learn a new row's key.");
        return NULL;
    } else {
        analysis_note_relation(analysis, relation);
    }
    return relation;
}

const struct relation *tables_find_by_text(struct analysis *analysis, const char *written)
{
    const struct relation *hidden = NULL;
    return look_up(analysis, analysis->search_path, qualified_name_parse(analysis, written),
                   &hidden);
}

static struct item *new_item(struct level *level, enum item_kind kind,
                             const PgQuery__RangeVar *name)
{
    struct item *item = item_new(level, kind, name->alias ? name->alias->aliasname : name->relname);
    item->range = layout_table(level->text, name);
    item->range.end = layout_after_alias(level->text, item->range.end, name->alias);
    return item;
}

/* An item that the server reads under its own name. */
static struct item *named_item(struct level *level, enum item_kind kind,
                               const PgQuery__RangeVar *name, const struct relation *relation)
{
    struct text *text = level->text;
    struct item *item = new_item(level, kind, name);
    item->relation = relation;
    item->written_as = name;
    item->is_lockable = true;
    item->holds = filter_holdings(text->analysis, relation);
    item_take_table_columns(item, relation, name->alias);
    if (!*name->schemaname)
        FACT(text, TABLE_SCHEMA, layout_table_name(text, name), .name = relation->schema);
    return item;
}

struct item *tables_item(struct level *level, const PgQuery__RangeVar *name,
                         const struct relation *relation)
{
    return named_item(level, ITEM_TABLE, name, relation);
}

/* A relation in whose place the server gets a subquery. */
static struct item *substitute(struct level *level, const PgQuery__RangeVar *name,
                               const struct relation *relation, struct fact fact)
{
    struct item *item = fact.item = new_item(level, ITEM_DERIVED, name);
    item->relation = relation;
    item->is_lockable = true;
    fact.range = layout_table(level->text, name);
    fact_note(level->text, fact);
    return item;
}

/* Its result is everyone's, but the rows that its definition leaves out are not. */
static struct item *shared_view_item(struct level *level, const PgQuery__RangeVar *name,
                                     const struct relation *view)
{
    struct analysis *analysis = level->text->analysis;
    struct item *item = named_item(level, ITEM_DERIVED, name, view);
    item->holds |= HOLDS_SECRETS | HOLDS_COSTLY_FILTER;
    item->is_opaque = true;
    analysis->statement.flags |= STATEMENT_HIDES_DEFINITIONS | STATEMENT_LEAVES_STATE;
    const struct parsed *parsed = analysis_parse_query(analysis, view->view_sql);
    const PgQuery__SelectStmt *select = parsed ? parsed->tree->stmts[0]->stmt->select_stmt : NULL;
    for (size_t i = 0; i < item->columns.count; i++) {
        if (item->concealing || !shared_view_passes_column(analysis->catalog, select, i))
            value_may_fail(&item->columns.items[i].value);
    }
    /* Whether the view runs, and so its own failures and effects, must not follow a hidden row. */
    level_evaluates(level, &(struct value){.traits = TRAIT_FAILS});
    analysis->has_shared_view = true;
    return item;
}

/* Analyses a view's definition, with none of the surrounding query's names in scope. */
static struct text *analyse_view(struct analysis *analysis, const struct relation *view,
                                 int32_t offset, struct query *query)
{
    const struct parsed *parsed = analysis_parse_query(analysis, view->view_sql);
    if (!parsed)
        return NULL;
    struct text *text = text_new(analysis, parsed, parsed->tree->stmts[0]);
    text->view = view;
    text->view_offset = offset;
    *query = query_select(level_new(text, NULL), parsed->tree->stmts[0]->stmt->select_stmt,
                          text->range.first);
    return text;
}

/* A view that cannot be used looks as if it did not exist, and so do the things in it. */
static void hide_view_refusal(struct text *text, const PgQuery__RangeVar *name, const char *why)
{
    struct analysis *analysis = text->analysis;
    if (analysis->refused && (strcmp(analysis->refusal.sqlstate, SQLSTATE_OVER_LIMIT) == 0 ||
                              strcmp(analysis->refusal.sqlstate, SQLSTATE_READ_ONLY) == 0 ||
                              strcmp(analysis->refusal.rule, RULE_NAME_LOCKED) == 0))
        return;
    const char *cause = !analysis->refused          ? why
                        : *analysis->refusal.reason ? analysis->refusal.reason
                                                    : analysis->refusal.message;
    cause = sql_printf(analysis, "view %s cannot be used: %s", name->relname, cause);
    analysis->refused = false;
    tables_refuse_unknown(text, name, cause);
}

static struct item *view_item(struct level *level, const PgQuery__RangeVar *name,
                              const struct relation *view)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    /* This also ends views that are defined by each other. */
    if (analysis->texts.count > MAX_VIEW_EXPANSIONS) {
        refuse(text, name->location, SQLSTATE_OVER_LIMIT, "too-many-views",
               "the statement uses views more than %d times, counting those inside views",
               MAX_VIEW_EXPANSIONS);
        return new_item(level, ITEM_DERIVED, name);
    }
    struct query query = {0};
    const struct text *definition =
        analyse_view(analysis, view, text->view ? text->view_offset : name->location, &query);
    if (!definition || analysis->refused) {
        hide_view_refusal(text, name, "its definition is newer than the parser");
        return new_item(level, ITEM_DERIVED, name);
    }

    struct item *item =
        substitute(level, name, view, (struct fact){FACT_VIEW, .definition = definition});
    item->holds = query.holds;
    item->merged = query_merged_level(&query);
    query_become_item(query.level, item);
    bool matches = !query.columns.open && query.columns.count == view->column_count;
    struct outputs columns = {0};
    for (size_t i = 0; i < view->column_count; i++) {
        struct value value =
            matches ? query.columns.items[i].value : (struct value){.traits = TRAIT_FAILS};
        value.reads = (struct item_set){0};
        value.is_parameter = false;
        uint32_t digits = value.digits;
        value_set_column_type(analysis, &value, &view->columns[i]);
        value.digits = value.digits ? value.digits : digits;
        LIST_ADD(analysis->arena, columns, (struct output){view->columns[i].name, value});
    }
    item_take_columns(item, columns, name->alias);
    level_evaluates(level, &(struct value){.traits = query.effect.traits});
    return item;
}

bool tables_view_is_usable(struct rewriter *rewriter, const struct relation *view)
{
    bool *usable = map_get(&rewriter->usable_views, &view->id, sizeof view->id);
    if (usable)
        return *usable;
    /* A view that names its own row type asks again before the answer is known. */
    usable = ARENA_NEW(&rewriter->arena, bool);
    *usable = true;
    map_put(&rewriter->usable_views, &view->id, sizeof view->id, usable);

    AUTO_ARENA struct arena arena = {0};
    const struct rewrite_request request = {.sql = "", .may_write = true};
    struct search_path path = {0};
    struct analysis analysis = {.rewriter = rewriter,
                                .catalog = rewriter->ruleset->catalog,
                                .request = &request,
                                .arena = &arena,
                                .search_path = &path};
    struct query query;
    *usable =
        view->view_sql && analyse_view(&analysis, view, NO_POSITION, &query) && !analysis.refused;
    return *usable;
}

static struct item *catalog_item(struct level *level, const PgQuery__RangeVar *name,
                                 const struct relation *relation)
{
    struct analysis *analysis = level->text->analysis;
    if (!shown_query(analysis->rewriter->ruleset->shown, relation->id)) {
        refusal_hint(refuse(level->text, name->location, SQLSTATE_NOT_ALLOWED, "catalog",
                            "permission denied for %s %s", relation->kind == 'v' ? "view" : "table",
                            relation->name),
                     "It shows other tenants' data or activity, or the server's internals.");
        return new_item(level, ITEM_DERIVED, name);
    }
    struct item *item = substitute(level, name, relation, (struct fact){.kind = FACT_CATALOG});
    item->holds = HOLDS_SECRETS | HOLDS_COSTLY_FILTER | HOLDS_SHARED;
    if (strcmp(relation->name, "pg_prepared_statements") == 0)
        analysis->statement.flags |= STATEMENT_LISTS_PREPARED;
    if (strcmp(relation->name, "pg_cursors") == 0)
        analysis->statement.flags |= STATEMENT_LISTS_CURSORS;
    /* A system view is filtered only after its joins, which the client's must not come between. */
    item->fenced = relation->kind == 'v';
    item_take_table_columns(item, relation, name->alias);
    return item;
}

static struct item *cte_item(struct level *level, const PgQuery__RangeVar *name, struct cte *cte)
{
    struct analysis *analysis = level->text->analysis;
    text_mark_analysed(level->text, &name->base);
    with_require(cte);
    /* The server cannot see this mistake once RETURNING has been added for a write's checks. */
    if (!NODE_IS(cte->node->ctequery, SELECT_STMT) && !cte->columns.count && !cte->columns.open)
        refuse(level->text, name->location, SQLSTATE_NOT_SUPPORTED, "syntax",
               "WITH query \"%s\" does not have a RETURNING clause", name->relname);
    struct item *item = new_item(level, ITEM_DERIVED, name);
    item->cte = cte;
    item->merged = cte->merged;
    query_become_item(cte->body, item);
    cte->use_count++;
    /* Its own rows are estimated by its first arm, with no cap before PostgreSQL 14. */
    analysis->magnitude += cte->state != CTE_STARTED                    ? cte->magnitude
                           : analysis->catalog->server_version < 140000 ? VAST_MAGNITUDE
                                                                        : MAGNITUDE_OF_ANY_SET;
    item->holds = cte->holds & ~(unsigned)HOLDS_SHARED;
    item->is_materialized =
        cte->is_recursive || !NODE_IS(cte->node->ctequery, SELECT_STMT) ||
        cte->node->ctematerialized == PG_QUERY__CTEMATERIALIZE__CTEMaterializeAlways;
    struct outputs columns = cte->columns;
    if (cte->state == CTE_STARTED) {
        columns = outputs_renamed(analysis, columns, cte->node->aliascolnames,
                                  cte->node->n_aliascolnames);
        columns.open |= cte->node->search_clause || cte->node->cycle_clause;
        /* Only the types hold beyond the first round: `n * n` outgrows any bound on its digits. */
        for (size_t i = 0; i < columns.count; i++) {
            columns.items[i].value.digits = 0;
            columns.items[i].value.item = NULL;
        }
    }
    /* What it reads was seen from its own level, which this one may lie far below. */
    columns = outputs_renamed(analysis, columns, NULL, 0);
    for (size_t i = 0; i < columns.count; i++) {
        struct value *value = &columns.items[i].value;
        value->reads = level_outer_items(cte->level, value->reads);
        /* Its columns are then computed inside it, and never in place of a reference to one. */
        if (item->is_materialized)
            value->traits &= ~(unsigned)TRAIT_FAILS;
    }
    item_take_columns(item, columns, name->alias);
    level_evaluates(level, &cte->effect);
    return item;
}

static void analyse_sample(struct item *item, const PgQuery__RangeTableSample *sample)
{
    struct level *level = item->level;
    struct text *text = level->text;
    struct qualified_name method = qualified_name_of(sample->method, sample->n_method);
    bool allowed = false;
    for (const struct function *handler = catalog_functions(text->analysis->catalog, method.name);
         handler; handler = handler->next_of_name)
        allowed |= name_may_mean(text->analysis, method.schema, handler->schema) &&
                   (handler->allowed || (handler->id < FIRST_USER_OID &&
                                         words_contain("bernoulli system", method.name)));
    if (item->kind != ITEM_TABLE)
        refuse(text, token_offset(text, item->range.first), SQLSTATE_NOT_SUPPORTED, "tablesample",
               "TABLESAMPLE clause can only be applied to tables and materialized views");
    else if (!allowed)
        refuse(text, sample->location, "42704", "unknown-function",
               "tablesample method %s does not exist", method.name);

    if (!sample->repeatable)
        text->analysis->statement.flags |= STATEMENT_SHUFFLES;
    struct value arguments = expression(level, sample->repeatable);
    for (size_t i = 0; i < sample->n_args; i++) {
        struct value argument = expression(level, sample->args[i]);
        value_absorb(text->analysis, &arguments, &argument);
    }
    value_may_fail(&arguments);
    clause_evaluates(level, &arguments, MAYBE_EARLY);
    item->range.end =
        token_after(text, token_at(text, sample->location) + 2 * sample->n_method - 1);
    if (sample->repeatable)
        item->range.end = token_after(text, item->range.end + 1);
}

struct item *tables_reference(struct level *level, const PgQuery__RangeVar *name,
                              const PgQuery__RangeTableSample *sample)
{
    struct cte *cte = *name->schemaname ? NULL : level_find_cte(level, name->relname);
    const struct relation *relation = cte ? NULL : tables_find(level->text, name);
    struct item *item;
    if (cte)
        item = cte_item(level, name, cte);
    else if (!relation || level->text->analysis->refused)
        item = new_item(level, ITEM_DERIVED, name);
    else if (relation->access == ACCESS_VIEW)
        item = view_item(level, name, relation);
    else if (relation->access == ACCESS_SYSTEM)
        item = catalog_item(level, name, relation);
    else if (relation->kind == 'v')
        item = shared_view_item(level, name, relation);
    else
        item = tables_item(level, name, relation);
    if (sample)
        analyse_sample(item, sample);
    /* The server runs such a view as it stands, and a foreign table keeps to no snapshot. */
    if (sample || (relation && relation->access != ACCESS_VIEW && strchr("vf", relation->kind)))
        level->effect.traits |= TRAIT_UNSTEADY;
    if (item->concealing) {
        /* An alias list goes by position, and a view has no tableoid to tell a missing row by. */
        if (item->kind != ITEM_TABLE || (name->alias && name->alias->n_colnames))
            concealed_project(item);
    } else if (item->kind == ITEM_TABLE && !filter_can_name_columns(item)) {
        /* It is then filtered under an alias of our own, inside the client's. */
        FACT(level->text, RENAMED_COLUMNS, item->range, .item = item, .table = name);
        item->kind = ITEM_DERIVED;
    }
    return item;
}
