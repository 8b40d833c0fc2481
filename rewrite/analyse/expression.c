#include "rewrite/analyse/expression.h"

#include <string.h>

#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/analyse/columns.h"
#include "rewrite/analyse/labels.h"
#include "rewrite/analyse/operators.h"
#include "rewrite/analyse/query.h"
#include "rewrite/analyse/sql_json.h"
#include "rewrite/catalogs/catalogs.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/indexed.h"
#include "rewrite/model/safety.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/sql.h"

struct value *expression_list(struct level *level, Node *const *nodes, size_t count)
{
    struct value *values = arena_alloc(level->text->analysis->arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = expression(level, nodes[i]);
    return values;
}

struct value *expression_fields(struct level *level, const PgQuery__RowExpr *row)
{
    struct value *values = arena_alloc(level->text->analysis->arena, row->n_args, sizeof *values);
    for (size_t i = 0; i < row->n_args; i++) {
        if (NODE_IS(row->args[i], COLUMN_REF) && tree_is_star(row->args[i]))
            level->star_in_row = row->args[i]->column_ref;
        values[i] = expression(level, row->args[i]);
    }
    return values;
}

struct gathering {
    struct level *level;
    struct value whole;
};

static void gather(const Message *child, void *context)
{
    struct gathering *gathering = context;
    struct level *level = gathering->level;
    struct value part = {0};
    if (MESSAGE_IS(child, node))
        part = expression(level, (const Node *)child);
    else if (MESSAGE_IS(child, type_name))
        casts_named_type(level, (const PgQuery__TypeName *)child);
    else if (MESSAGE_IS(child, collate_clause))
        part = casts_collate(level, (const PgQuery__CollateClause *)child);
    else
        part = expression_parts(level, child);
    value_absorb(level->text->analysis, &gathering->whole, &part);
}

struct value expression_parts(struct level *level, const Message *message)
{
    struct gathering gathering = {.level = level};
    tree_each_child(message, gather, &gathering);
    return gathering.whole;
}

static struct value typed(struct value value, oid type)
{
    return (struct value){.type = type,
                          .reads = value.reads,
                          .feeds = value.feeds,
                          .traits = value.traits & ~(unsigned)TRAIT_NAMES_OBJECTS};
}

static struct value constant(struct analysis *analysis, const PgQuery__AConst *literal)
{
    struct value value = {.is_null = literal->isnull, .is_constant = true};
    value_set_type(analysis, &value, literal_type(literal), -1);
    return value;
}

struct value expression_as_truth(struct level *level, const Node *node)
{
    struct value value = expression(level, node);
    if (!safety_of_truth(level->text->analysis, &value)) {
        value = typed(value, TYPE_BOOL);
        value_may_fail(&value);
    }
    return value;
}

static struct value connective(struct level *level, const PgQuery__BoolExpr *node)
{
    struct analysis *analysis = level->text->analysis;
    struct value *parts = arena_alloc(analysis->arena, node->n_args, sizeof *parts);
    struct value value = {0};
    for (size_t i = 0; i < node->n_args; i++) {
        parts[i] = expression_as_truth(level, node->args[i]);
        struct value part = typed(parts[i], TYPE_BOOL);
        value_absorb(analysis, &value, &part);
    }
    value.type = TYPE_BOOL;
    value.parts = parts;
    value.is_semi_join =
        node->n_args == 1 && NODE_IS(node->args[0], SUB_LINK) && !node->args[0]->sub_link->testexpr;
    return value;
}

/* IS NULL looks at each field of a row that is written out, and so never forms the row. */
static struct value null_test(struct level *level, const PgQuery__NullTest *node)
{
    if (!NODE_IS(node->arg, ROW_EXPR))
        return typed(expression(level, node->arg), TYPE_BOOL);
    struct value *fields = expression_fields(level, node->arg->row_expr);
    struct value value = {0};
    for (size_t i = 0; i < node->arg->row_expr->n_args; i++)
        value_absorb(level->text->analysis, &value, &fields[i]);
    return typed(value, TYPE_BOOL);
}

static struct value case_expression(struct level *level, const PgQuery__CaseExpr *node)
{
    struct analysis *analysis = level->text->analysis;
    struct value subject = expression(level, node->arg);
    struct value tests = {0};
    struct value *branches = arena_alloc(analysis->arena, node->n_args + 1, sizeof *branches);
    const Node **results = arena_alloc(analysis->arena, node->n_args + 1, sizeof *results);
    for (size_t i = 0; i < node->n_args; i++) {
        const PgQuery__CaseWhen *when = node->args[i]->case_when;
        struct value test = (node->arg ? expression : expression_as_truth)(level, when->expr);
        if (node->arg)
            test = operators_compare(level->text, "=", &subject, &test, when->location);
        test = typed(test, TYPE_BOOL);
        value_absorb(analysis, &tests, &test);
        results[i] = when->result;
        branches[i] = expression(level, when->result);
    }
    results[node->n_args] = node->defresult;
    branches[node->n_args] = node->defresult
                                 ? expression(level, node->defresult)
                                 : (struct value){.type = TYPE_UNKNOWN, .is_null = true};
    catalogs_share_type(level, results, branches, node->n_args + 1);
    struct value value = value_of_branches(level->text, branches, node->n_args + 1);
    value_absorb(analysis, &value, &tests);
    return value;
}

static struct value branches_of(struct level *level, Node *const *nodes, size_t count)
{
    struct value *branches = expression_list(level, nodes, count);
    catalogs_share_type(level, (const Node *const *)nodes, branches, count);
    return value_of_branches(level->text, branches, count);
}

static struct value extreme(struct level *level, const PgQuery__MinMaxExpr *node)
{
    struct value value = branches_of(level, node->args, node->n_args);
    if (!safety_of_compared(level->text->analysis, &value, &value))
        value_may_fail(&value);
    return value;
}

static struct value array(struct level *level, const PgQuery__AArrayExpr *node)
{
    struct analysis *analysis = level->text->analysis;
    struct value *elements = expression_list(level, node->elements, node->n_elements);
    catalogs_share_type(level, (const Node *const *)node->elements, elements, node->n_elements);
    struct value value = value_of_branches(level->text, elements, node->n_elements);
    const struct type *element = catalog_type_by_id(analysis->catalog, value.type);
    value.type =
        element && node->n_elements ? (element->element ? element->id : element->array) : 0;
    value.digits = 0;
    /* Arrays of different lengths do not stack. */
    if (!element || element->element || !safety_of_packing(analysis, elements, node->n_elements)) {
        value.traits |= TRAIT_COSTLESS;
        value_may_fail(&value);
    }
    return value;
}

static struct value row(struct level *level, const PgQuery__RowExpr *node)
{
    struct analysis *analysis = level->text->analysis;
    struct value *fields = expression_fields(level, node);
    struct value value = {.is_row = true};
    for (size_t i = 0; i < node->n_args; i++)
        value_absorb(analysis, &value, &fields[i]);
    if (!safety_of_packing(analysis, fields, node->n_args)) {
        value.traits |= TRAIT_COSTLESS;
        value_may_fail(&value);
    }
    return value;
}

static struct value field_of(struct level *level, struct value record, const char *name,
                             int32_t location)
{
    struct analysis *analysis = level->text->analysis;
    const struct relation *fields = catalog_fields(analysis->catalog, record.type);
    const struct column *column = fields ? relation_column(fields, name) : NULL;
    struct value value = {.traits = record.traits, .reads = record.reads, .feeds = record.feeds};
    if (column) {
        value_set_column_type(analysis, &value, column);
        return value;
    }
    const char *missing =
        fields ? sql_printf(analysis, "column \"%s\" not found in data type %s", name, fields->name)
               : NULL;
    value.traits |=
        TRAIT_VARIES | TRAIT_COSTLESS | calls_check_field(level->text, name, location, missing);
    value_may_fail(&value);
    return value;
}

static struct value subscript_of(struct level *level, struct value container,
                                 const PgQuery__AIndices *indices)
{
    struct analysis *analysis = level->text->analysis;
    const struct type *type = catalog_base_entry(analysis->catalog, container.type);
    struct value value = expression_parts(level, &indices->base);
    value_absorb(analysis, &value, &container);
    /* With a slice anywhere among them the result is an array; the caller forgets the type then. */
    value.type = type && type->element ? type->element : 0;
    value.traits |= TRAIT_COSTLESS;
    value_may_fail(&value);
    return value;
}

static struct value indirection(struct level *level, const PgQuery__AIndirection *node)
{
    struct value value = expression(level, node->arg);
    const Message *argument = tree_unwrap(&node->arg->base);
    for (size_t i = 0; i < node->n_indirection; i++) {
        const Node *step = node->indirection[i];
        if (NODE_IS(step, A_INDICES)) {
            value = subscript_of(level, value, step->a_indices);
            /* `a[1][2]` is one subscript of two dimensions, even if an element is an array. */
            if (step->a_indices->is_slice || (i && NODE_IS(node->indirection[i - 1], A_INDICES)))
                value.type = 0;
        } else if (NODE_IS(step, STRING)) {
            value = field_of(level, value, step->string->sval, tree_location(argument));
        }
    }
    return value;
}

static struct value value_function(struct analysis *analysis, const PgQuery__SQLValueFunction *node)
{
    static const oid types[] = {
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_DATE] = TYPE_DATE,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIME] = TYPE_TIMETZ,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIME_N] = TYPE_TIMETZ,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIMESTAMP] = TYPE_TIMESTAMPTZ,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIMESTAMP_N] = TYPE_TIMESTAMPTZ,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_LOCALTIME] = TYPE_TIME,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_LOCALTIME_N] = TYPE_TIME,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_LOCALTIMESTAMP] = TYPE_TIMESTAMP,
        [PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_LOCALTIMESTAMP_N] = TYPE_TIMESTAMP,
    };
    struct value value = {.traits = TRAIT_VARIES};
    value_set_type(analysis, &value,
                   (size_t)node->op < COUNT_OF(types) ? types[node->op] : TYPE_NAME, -1);
    return value;
}

static struct value sort_key(struct level *level, const PgQuery__SortBy *node)
{
    struct value value = expression(level, node->node);
    if (node->n_use_op)
        operators_apply(level->text, node->use_op, node->n_use_op, &value, &value, node->location);
    return value;
}

static void add_label(struct text *text, const PgQuery__ResTarget *target, const char *name)
{
    size_t first = token_at(text, target->location);
    FACT(text, COLUMN_NAME, ((struct range){first, layout_select_item_end(text, first)}),
         .name = name);
}

/* XMLFOREST and XMLATTRIBUTES name a value after its column. */
static struct value named_argument(struct level *level, const PgQuery__ResTarget *target)
{
    struct value value = expression_parts(level, &target->base);
    if (value_has(&value, TRAIT_RENAMED) && !*target->name && NODE_IS(target->val, COLUMN_REF))
        add_label(level->text, target, expression_name(level->text, target->val));
    return value;
}

static struct value refuse_node(struct level *level, const Node *node)
{
    const Message *message = tree_unwrap(&node->base);
    refusal_hint(refuse(level->text, tree_location(message), SQLSTATE_NOT_SUPPORTED,
                        "not-supported", "%s is not supported here",
                        message->descriptor->short_name),
                 "Write this part of the statement another way.");
    return (struct value){0};
}

static struct value dispatch(struct level *level, const Node *node)
{
    const Message *message = tree_unwrap(&node->base);
    struct value value;
    switch (node->node_case) {
    case NODE(A_CONST):
        return constant(level->text->analysis, node->a_const);
    case NODE(PARAM_REF):
        LIST_ADD(level->text->analysis->arena, level->text->analysis->parameters,
                 (uint32_t)node->param_ref->number);
        return (struct value){.type = TYPE_UNKNOWN,
                              .traits = TRAIT_VARIES,
                              .is_parameter = true,
                              .parameter = (uint32_t)node->param_ref->number};
    case NODE(COLUMN_REF):
        return columns_reference(level, node->column_ref);
    case NODE(A_EXPR):
        return operators_expression(level, node->a_expr);
    case NODE(FUNC_CALL):
        return calls_expression(level, node->func_call, NULL);
    case NODE(TYPE_CAST):
        return casts_expression(level, node->type_cast);
    case NODE(COLLATE_CLAUSE):
        return casts_collate(level, node->collate_clause);
    case NODE(SUB_LINK):
        return query_sublink(level, node->sub_link);
    case NODE(BOOL_EXPR):
        return connective(level, node->bool_expr);
    case NODE(NULL_TEST):
        return null_test(level, node->null_test);
    case NODE(BOOLEAN_TEST):
        return typed(expression_as_truth(level, node->boolean_test->arg), TYPE_BOOL);
    case NODE(CASE_EXPR):
        return case_expression(level, node->case_expr);
    case NODE(COALESCE_EXPR):
        return branches_of(level, node->coalesce_expr->args, node->coalesce_expr->n_args);
    case NODE(MIN_MAX_EXPR):
        return extreme(level, node->min_max_expr);
    case NODE(A_ARRAY_EXPR):
        return array(level, node->a_array_expr);
    case NODE(A_INDIRECTION):
        return indirection(level, node->a_indirection);
    case NODE(SQLVALUE_FUNCTION):
        return value_function(level->text->analysis, node->sqlvalue_function);
    case NODE(SORT_BY):
        return sort_key(level, node->sort_by);
    case NODE(NAMED_ARG_EXPR):
        return expression(level, node->named_arg_expr->arg);
    case NODE(ROW_EXPR):
        return row(level, node->row_expr);
    case NODE(RES_TARGET):
        return named_argument(level, node->res_target);
    case NODE(GROUPING_FUNC):
        value = typed(expression_parts(level, message), TYPE_INT4);
        value.traits |= TRAIT_VARIES;
        return value;

    /* These only hold other nodes, or names that reach nothing. */
    case NODE(A_INDICES):
    case NODE(COLUMN_DEF):
    case NODE(GROUPING_SET):
    case NODE(INDEX_ELEM):
    case NODE(LIST):
    case NODE(SET_TO_DEFAULT):
    case NODE(STRING):
    case NODE(WINDOW_DEF):
        return expression_parts(level, message);

    /* Built-in conversions between XML and other values. */
    case NODE(RANGE_TABLE_FUNC_COL):
    case NODE(XML_EXPR):
    case NODE(XML_SERIALIZE):
        value = typed(expression_parts(level, message), 0);
        value_may_fail(&value);
        return value;
    default:
        return sql_json_expression(level, message, &value) ? value : refuse_node(level, node);
    }
}

struct value expression(struct level *level, const Node *node)
{
    struct text *text = level->text;
    if (!node || !tree_unwrap(&node->base) || text->analysis->refused)
        return (struct value){0};
    text_mark_analysed(text, tree_unwrap(&node->base));
    size_t facts_before = text->placed_facts;
    struct value value = dispatch(level, node);
    if (text->placed_facts != facts_before)
        value.traits |= TRAIT_EDITED;
    if (value_has(&value, TRAIT_FAILS) && indexed_is_total(text, node, &value)) {
        value.traits &= ~(unsigned)TRAIT_FAILS;
        value.feeds = (struct item_set){0};
    }
    if (value.type && value.type != TYPE_UNKNOWN)
        casts_note_parameter_type(text->analysis, value.type);
    /* No folding can make a condition of a number or a text. */
    if (value.type != TYPE_BOOL && value.type != TYPE_UNKNOWN &&
        value_is_scalar(text->analysis, &value))
        value.traits &= ~(unsigned)TRAIT_BOUND;
    return value;
}

void clause_evaluates(struct level *level, const struct value *value, enum timing timing)
{
    level_evaluates(level, value);
    if (timing != LATE && value_has(value, TRAIT_FAILS))
        level->text->analysis->early_failures++;
    for (size_t i = 0; timing == MAYBE_EARLY && i < value->reads.count; i++)
        value->reads.items[i]->is_examined = true;
    for (size_t i = 0; i < value->feeds.count; i++)
        value->feeds.items[i]->feeds_failure = true;
}

struct value clause_expression(struct level *level, const Node *node, enum timing timing)
{
    struct value value = expression(level, node);
    clause_evaluates(level, &value, timing);
    return value;
}

void expression_expand_star(struct level *level, const Node *star, struct outputs *out)
{
    struct analysis *analysis = level->text->analysis;
    if (NODE_IS(star, COLUMN_REF)) {
        columns_expand_star(level, star->column_ref, false, out);
        return;
    }
    struct value record = expression(level, star);
    const struct relation *fields = catalog_fields(analysis->catalog, record.type);
    for (size_t i = 0; fields && i < fields->column_count; i++) {
        const char *name = fields->columns[i].name;
        LIST_ADD(analysis->arena, *out,
                 (struct output){name, field_of(level, record, name, NO_POSITION)});
    }
    if (!fields) {
        LIST_ADD(analysis->arena, *out, (struct output){"", record});
        out->open = true;
    }
}

struct outputs clause_outputs(struct level *level, Node *const *targets, size_t count)
{
    struct outputs outputs = {0};
    for (size_t i = 0; i < count; i++) {
        const PgQuery__ResTarget *target = targets[i]->res_target;
        if (tree_is_star(target->val)) {
            if (NODE_IS(target->val, COLUMN_REF))
                columns_expand_star(level, target->val->column_ref, true, &outputs);
            else
                expression_expand_star(level, target->val, &outputs);
            continue;
        }
        const char *name = *target->name ? target->name : expression_name(level->text, target->val);
        struct value value = expression(level, target->val);
        if (value_has(&value, TRAIT_RENAMED) && !*target->name && *name)
            add_label(level->text, target, name);
        outputs.open |= !*name;
        LIST_ADD(level->text->analysis->arena, outputs, (struct output){name, value});
    }
    return outputs;
}
