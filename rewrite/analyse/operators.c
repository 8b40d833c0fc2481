#include "rewrite/analyse/operators.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/nearest.h"
#include "rewrite/analyse/operator_choice.h"
#include "rewrite/catalogs/catalogs.h"
#include "rewrite/model/estimates.h"
#include "rewrite/model/safety.h"

/* Oids and their kin are numbers too, and comparing them looks up no name. */
static bool are_numbers(const struct analysis *analysis, const struct value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct type *type = catalog_type_by_id(analysis->catalog, values[i].type);
        if (!type || type->category != 'N')
            return false;
    }
    return true;
}

/* A polymorphic operator would make a regclass of a literal beside an array or a row of them. */
static void check_naming(const struct text *text, const struct value *left,
                         const struct value *right, bool compares)
{
    const struct value pair[] = {*left, *right};
    for (size_t i = 0; i < COUNT_OF(pair); i++) {
        /* An aclitem has operators of its own, which would look up a literal's roles. */
        bool is_oid = value_is_scalar(text->analysis, &pair[i]) && pair[i].type != TYPE_ACLITEM;
        if (value_has(&pair[i], TRAIT_NAMES_OBJECTS) &&
            !(is_oid && (compares || value_is_scalar(text->analysis, &pair[1 - i]))))
            value_check_mixing(text, pair, COUNT_OF(pair));
    }
}

static void may_fail_beside(const struct analysis *analysis, struct value *side,
                            const struct value *other)
{
    /* A literal is read when the statement is parsed, and cast when it is planned. */
    if (!value_has(side, TRAIT_VARIES) && !side->is_row)
        return;
    value_may_fail(side);
    /* A copy would lack the part that fails: an implicit cast, or the comparison itself. */
    if (safety_may_narrow(analysis, other) || safety_is_long_citext(analysis, side))
        side->traits |= TRAIT_IN_PLACE;
    if (safety_is_long_citext(analysis, side))
        side->traits |= TRAIT_COSTLESS;
}

/* The planner computes it whatever the rows hold, so `1 + 3` needs neither a guard nor a gate. */
static bool is_folded(const struct analysis *analysis, struct chosen_operator choice,
                      const struct value *left, const struct value *right)
{
    if (!left || !left->is_constant || !right->is_constant || !choice.built_in)
        return false;
    const struct value pair[] = {*left, *right};
    return !(choice.traits & TRAIT_VARIES) &&
           (choice.is_exact || are_numbers(analysis, pair, COUNT_OF(pair)));
}

/* NOT makes an equality of <>. */
static void note_equality(struct analysis *analysis, const char *name, const struct value *left,
                          const struct value *right, struct value *whole)
{
    if (!words_contain("= <>", name))
        return;
    if (left->reads.count && right->reads.count) {
        analysis->equalities++;
        whole->traits |= TRAIT_EQUATES;
    }
    if ((left->reads.count && value_has(right, TRAIT_FAILS)) ||
        (right->reads.count && value_has(left, TRAIT_FAILS)))
        whole->traits |= TRAIT_CARRIED;
}

/* `node` is NULL unless the operator is written between these two operands. */
static struct value apply(struct text *text, struct qualified_name name, struct value *left,
                          struct value *right, const PgQuery__AExpr *node, int32_t location)
{
    struct analysis *analysis = text->analysis;
    struct chosen_operator choice = operator_choose(text, name, left, right, node, location);
    bool compares = left && choice.built_in && safety_is_comparison(name.name);
    if (compares) {
        bool left_is_safe = safety_of_compared(analysis, left, right);
        if (!safety_of_compared(analysis, right, left))
            may_fail_beside(analysis, right, left);
        if (!left_is_safe)
            may_fail_beside(analysis, left, right);
    }
    if (left)
        check_naming(text, left, right, compares);

    uint32_t digits = 0;
    bool is_total = compares || (choice.built_in && left &&
                                 safety_of_operator(text, name.name, left, right,
                                                    node ? node->rexpr : NULL, &digits));
    struct value value = {.traits = choice.traits};
    if (left)
        value_absorb(analysis, &value, left);
    value_absorb(analysis, &value, right);
    calls_set_result(analysis, &value, compares ? TYPE_BOOL : choice.result, NULL);
    value.digits = digits ? digits : value.digits;
    value.is_total = is_total;
    value.is_reviewed = choice.built_in;
    value.is_constant =
        is_folded(analysis, choice, left, right) && !value_has(&value, TRAIT_VARIES);
    if (!is_total && !value.is_constant)
        value_may_fail(&value);
    if (left)
        note_equality(analysis, name.name, left, right, &value);
    if (left && value.type == TYPE_BOOL && estimates_exposed(analysis, name.name, left, right))
        value.traits |= TRAIT_BOUND;
    return value;
}

struct value operators_apply(struct text *text, Node *const *name, size_t name_count,
                             struct value *left, struct value *right, int32_t location)
{
    return apply(text, qualified_name_of(name, name_count), left, right, NULL, location);
}

struct value operators_compare(struct text *text, const char *name, struct value *left,
                               struct value *right, int32_t location)
{
    return apply(text, (struct qualified_name){NULL, name}, left, right, NULL, location);
}

static bool is_plain_row(const Node *node)
{
    for (size_t i = 0; NODE_IS(node, ROW_EXPR) && i < node->row_expr->n_args; i++) {
        if (tree_is_star(node->row_expr->args[i]))
            return false;
    }
    return NODE_IS(node, ROW_EXPR);
}

/* The operator's name, or "" when it is written with a schema of the database's own. */
static const char *built_in_name(const PgQuery__AExpr *node)
{
    struct qualified_name name = qualified_name_of(node->name, node->n_name);
    return !name.schema || strcmp(name.schema, "pg_catalog") == 0 ? name.name : "";
}

static const struct comparison *fields_of(struct analysis *analysis, const PgQuery__AExpr *node,
                                          const struct value *left, const struct value *right)
{
    size_t width = node->lexpr->row_expr->n_args;
    struct value *operands = arena_alloc(analysis->arena, 2 * width, sizeof *operands);
    for (size_t i = 0; i < width; i++) {
        operands[i] = left[i];
        operands[width + i] = right[i];
    }
    struct comparison *fields = ARENA_NEW(analysis->arena, struct comparison);
    *fields = (struct comparison){
        .node = node, .is_by_field = true, .count = 2 * width, .operands = operands};
    return fields;
}

/* Whether it can fail only where a field is marked as failing. */
static bool is_built_in_comparison(const struct analysis *analysis, const struct comparison *fields)
{
    const char *name = built_in_name(fields->node);
    size_t width = fields->count / 2;
    for (size_t i = 0; i < width; i++) {
        if (operator_may_be_own(analysis, name, &fields->operands[i], &fields->operands[width + i]))
            return false;
    }
    return safety_is_comparison(name);
}

/* Two rows are compared field by field, each pair by an operator of its own. */
static bool compare_rows(struct level *level, const PgQuery__AExpr *node, Node *const *rights,
                         size_t count, struct value *value)
{
    bool all_rows = is_plain_row(node->lexpr);
    for (size_t i = 0; all_rows && i < count; i++)
        all_rows =
            is_plain_row(rights[i]) && rights[i]->row_expr->n_args == node->lexpr->row_expr->n_args;
    if (!all_rows)
        return false;

    size_t width = node->lexpr->row_expr->n_args;
    struct value *left = expression_list(level, node->lexpr->row_expr->args, width);
    *value = (struct value){.type = TYPE_BOOL};
    for (size_t i = 0; i < count; i++) {
        struct value *right = expression_list(level, rights[i]->row_expr->args, width);
        for (size_t n = 0; n < width; n++) {
            struct value pair = operators_apply(level->text, node->name, node->n_name, &left[n],
                                                &right[n], node->location);
            value_absorb(level->text->analysis, value, &pair);
        }
        if (node->kind != KIND(OP))
            continue;
        value->bounds = fields_of(level->text->analysis, node, left, right);
        if (!is_built_in_comparison(level->text->analysis, value->bounds))
            continue;
        value->comparison = value->bounds;
        value->fields = strcmp(built_in_name(node), "=") == 0 ? value->bounds : NULL;
    }
    return true;
}

/* The operand of ANY or ALL, as one of its elements. */
static struct value element_of(struct analysis *analysis, struct value array)
{
    const struct type *type = catalog_base_entry(analysis->catalog, array.type);
    if (array.type != TYPE_UNKNOWN)
        value_set_type(analysis, &array, type ? type->element : 0, -1);
    array.item = NULL;
    array.is_subquery = array.fails_steadily = false;
    array.column = NULL;
    array.passes = NULL;
    return array;
}

static bool same_kind(const struct value *a, const struct value *b)
{
    return a->type == b->type && a->traits == b->traits && a->is_parameter == b->is_parameter &&
           a->digits == b->digits && a->collation == b->collation && !a->reads.count &&
           !b->reads.count && !value_has(a, TRAIT_FAILS);
}

/* Applies the operators of a node to its first operand and each of the others. */
static struct value apply_each(struct text *text, const PgQuery__AExpr *node,
                               struct comparison *comparison)
{
    static const char *const bounds[] = {"<", "<=", ">", ">="};
    struct value *operands = comparison->operands;
    struct qualified_name name = qualified_name_of(node->name, node->n_name);
    bool between = node->kind >= KIND(BETWEEN);
    struct value whole = {0};
    for (size_t i = 1; i < comparison->count; i++) {
        /* A long list is mostly literals of one kind. */
        if (i > 1 && same_kind(&operands[i], &operands[i - 1]))
            continue;
        for (size_t n = 0; n < (between ? COUNT_OF(bounds) : 1); n++) {
            name.name = between ? bounds[n] : name.name;
            struct value part =
                apply(text, name, &operands[0], &operands[i],
                      node->kind == KIND(OP_ANY) || node->kind == KIND(OP_ALL) ? NULL : node,
                      node->location);
            value_absorb(text->analysis, &whole, &part);
            whole.type = part.type;
            whole.digits = part.digits;
            whole.is_total = part.is_total;
            whole.is_reviewed = part.is_reviewed;
            whole.is_constant = part.is_constant && node->kind == KIND(OP);
        }
    }
    return whole;
}

/* Whether the whole can fail only where one of its operands is marked as failing. */
static bool fails_only_in_operands(const struct analysis *analysis, const struct value *whole,
                                   const struct comparison *comparison)
{
    const PgQuery__AExpr *node = comparison->node;
    const char *name = node->kind < KIND(BETWEEN) ? built_in_name(node) : "<=";
    if (!whole->is_total || whole->type != TYPE_BOOL || node->kind == KIND(DISTINCT) ||
        node->kind == KIND(NOT_DISTINCT) || node->kind == KIND(NULLIF))
        return false;
    /* Rows that are written out are compared by field, which a guard around one would change. */
    bool whole_rows = node->kind == KIND(OP) && !NODE_IS(node->lexpr, ROW_EXPR) &&
                      !NODE_IS(node->rexpr, ROW_EXPR);
    const struct value *operands = comparison->operands;
    for (size_t i = 0; i < comparison->count; i++) {
        if ((operands[i].is_row && !whole_rows) ||
            (i && operator_may_be_own(analysis, name, &operands[0], &operands[i])))
            return false;
    }
    return true;
}

/* The items of IN are first brought to one type. */
static void check_list(struct level *level, const PgQuery__AExpr *node,
                       const struct comparison *comparison)
{
    struct text *text = level->text;
    struct value *operands = comparison->operands;
    size_t count = comparison->count;
    const Node **nodes = arena_alloc(text->analysis->arena, count, sizeof *nodes);
    for (size_t i = 1; i < count; i++)
        nodes[i] = node->rexpr->list->items[i - 1];
    catalogs_share_type(level, nodes, operands, count);
    if (!are_numbers(text->analysis, operands, count))
        value_check_mixing(text, operands, count);
    struct value itself = operands[0];
    operators_apply(text, node->name, node->n_name, &itself, &itself, node->location);

    struct list_type list = safety_list_type(text->analysis, operands, count);
    bool fits = safety_of_packing(text->analysis, operands + 1, count - 1) ||
                are_numbers(text->analysis, operands, 1);
    for (size_t i = 1; i < count; i++) {
        /* Items that read a row of this query are compared one by one; the rest make an array. */
        bool is_packed = !level_own_items(level, operands[i].reads).count;
        bool is_stored = operands[i].reads.count || value_has(&operands[i], TRAIT_SUBQUERY);
        if ((!is_packed ||
             (is_stored ? safety_of_packing(text->analysis, &operands[i], 1) : fits)) &&
            safety_of_listed(text->analysis, list, &operands[i], nodes[i]))
            continue;
        value_may_fail(&operands[i]);
        operands[i].traits |= TRAIT_IN_PLACE; /* a copy would lack the cast */
    }
}

struct value operators_expression(struct level *level, const PgQuery__AExpr *node)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    if (!node->lexpr) {
        struct value right = expression(level, node->rexpr);
        return operators_apply(text, node->name, node->n_name, NULL, &right, node->location);
    }
    bool has_list = NODE_IS(node->rexpr, LIST);
    bool has_array = node->kind == KIND(OP_ANY) || node->kind == KIND(OP_ALL);
    Node *const *rights = has_list ? node->rexpr->list->items : &node->rexpr;
    size_t right_count = has_list ? node->rexpr->list->n_items : 1;
    struct value value;
    if (node->kind < KIND(BETWEEN) && node->kind != KIND(NULLIF) && !has_array &&
        compare_rows(level, node, rights, right_count, &value))
        return value;

    struct comparison *comparison = ARENA_NEW(analysis->arena, struct comparison);
    comparison->node = node;
    comparison->count = right_count + 1;
    struct value *operands = arena_alloc(analysis->arena, comparison->count, sizeof *operands);
    comparison->operands = operands;
    operands[0] = expression(level, node->lexpr);
    for (size_t i = 0; i < right_count; i++)
        operands[i + 1] = expression(level, rights[i]);
    if (has_array)
        operands[1] = element_of(analysis, operands[1]);
    if (node->kind == KIND(IN) && right_count > 1)
        check_list(level, node, comparison);

    value = apply_each(text, node, comparison);
    if (node->kind == KIND(OP))
        nearest_note_operator(level, comparison);
    if (node->kind == KIND(NULLIF)) {
        struct value result = value_of_branches(text, operands, 2);
        /* It gives its first argument, cast as the operator needs it, and not the common type. */
        if (result.type != catalog_base_type(analysis->catalog, operands[0].type) ||
            result.type == TYPE_VARCHAR)
            value_set_type(analysis, &result, 0, -1);
        value_absorb(analysis, &result, &value);
        return result;
    }
    if (has_array && estimates_expose_elements(&operands[0], &operands[1]))
        value.traits |= TRAIT_BOUND;
    if (value.is_total && !has_array && !NODE_IS(node->lexpr, ROW_EXPR) && node->kind != KIND(IN) &&
        node->kind != KIND(DISTINCT) && node->kind != KIND(NOT_DISTINCT))
        value.bounds = comparison;
    if (value.is_reviewed && !value.is_total &&
        (node->kind == KIND(OP) || node->kind == KIND(LIKE) || node->kind == KIND(ILIKE)))
        value.match = comparison;
    if (fails_only_in_operands(analysis, &value, comparison)) {
        comparison->is_equality =
            strcmp(built_in_name(node), "=") == 0 && right_count == 1 && !has_array;
        comparison->is_strict = node->kind != KIND(OP_ALL);
        value.comparison = comparison;
    }
    return value;
}
