#include "rewrite/sql/operators.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/sql/calls.h"
#include "rewrite/sql/casts.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/expression.h"
#include "rewrite/sql/layout.h"
#include "rewrite/sql/safety.h"

#define KIND(name) PG_QUERY__A__EXPR__KIND__AEXPR_##name

/* What is known of the operator that the server will choose. */
struct choice {
    oid result;
    bool built_in; /* whichever it is; citext's, which were reviewed, count as well */
    bool has_own;  /* it may be one of the database's own that is allowed */
    unsigned traits;
    const struct operator_entry *denied; /* one that is not allowed, and that it might choose */
    bool may_exclude; /* naming pg_catalog would rule that out and change nothing else */
};

static bool is_reviewed(const struct operator_entry *entry)
{
    return entry->id < FIRST_USER_OID ||
           (entry->extension && strcmp(entry->extension, "citext") == 0);
}

/* An operator in a schema that is out of reach looks as if it did not exist. */
static bool is_in_play(const struct job *job, struct qualified_name name,
                       const struct operator_entry *entry)
{
    return name_may_mean(job, name.schema, entry->schema) &&
           (!name.schema || name_may_mean(job, NULL, entry->schema));
}

/* The server first looks for an exact match, giving an untyped literal the other side's type. */
static const struct operator_entry *exact_match(const struct job *job, struct qualified_name name,
                                                const struct value *left, const struct value *right)
{
    oid left_type = left ? left->type : 0;
    oid right_type = right->type;
    if (!right_type || (left && !left_type) || right->is_parameter || (left && left->is_parameter))
        return NULL;
    if (left && left_type == TYPE_UNKNOWN)
        left_type = right_type;
    else if (left && right_type == TYPE_UNKNOWN)
        right_type = left_type;
    const struct operator_entry *found = NULL;
    for (const struct operator_entry *entry = catalog_operators(job->catalog, name.name); entry;
         entry = entry->next_of_name) {
        if (entry->left != left_type || entry->right != right_type || !is_in_play(job, name, entry))
            continue;
        /* pg_catalog is searched first; among other schemas the path decides. */
        if (entry->id < FIRST_USER_OID)
            return entry;
        if (!found || found->allowed)
            found = entry;
    }
    return found;
}

static bool is_viable(const struct job *job, const struct operator_entry *entry,
                      const struct value *left, const struct value *right)
{
    if ((entry->left != 0) != (left != NULL))
        return false;
    return (!left || casts_may_pass(job, left, entry->left)) &&
           casts_may_pass(job, right, entry->right);
}

/* Between two untyped values the server takes text's operator, if there is one. */
static bool prefers_text(const struct job *job, struct qualified_name name,
                         const struct value *left, const struct value *right)
{
    const struct value text = {.type = TYPE_TEXT};
    return left && left->type == TYPE_UNKNOWN && right->type == TYPE_UNKNOWN &&
           exact_match(job, name, &text, &text);
}

static void refuse_operator(const struct text *text, const struct operator_entry *entry,
                            int32_t location)
{
    struct refusal *refusal = refuse(text, location, SQLSTATE_NOT_ALLOWED, "operator",
                                     "operator %s could mean one that is not allowed", entry->name);
    if (entry->extension)
        refusal_hint(refusal,
                     "Cast both sides to built-in types, or have an administrator add %s "
                     "to `extensions`.",
                     entry->extension);
    else
        refusal_hint(refusal,
                     "Cast both sides to one built-in type, or write "
                     "OPERATOR(pg_catalog.%s).",
                     entry->name);
    refusal_reason(refusal, "operator %s.%s calls %s, which is not in `functions`", entry->schema,
                   entry->name, entry->function ? entry->function->name : "nothing");
}

static bool is_scalar(const struct job *job, const struct value *value)
{
    const struct type *type =
        catalog_type_by_id(job->catalog, catalog_base_type(job->catalog, value->type));
    return type && !type->element && !type->relation && type->id != TYPE_RECORD &&
           !value->is_parameter;
}

static bool is_text(const struct job *job, const struct value *value)
{
    return casts_may_pass(job, value, TYPE_TEXT);
}

/* Without an exact match, || between two kinds of string gives text. */
static bool joins_text(const struct job *job, const struct value *left, const struct value *right)
{
    return is_scalar(job, left) && is_scalar(job, right) && is_text(job, left) &&
           is_text(job, right);
}

static void add_candidate(struct job *job, struct choice *choice,
                          const struct operator_entry *entry, size_t count)
{
    choice->result = count && choice->result != entry->result ? 0 : entry->result;
    choice->built_in &= is_reviewed(entry);
    choice->has_own |= entry->id >= FIRST_USER_OID;
    choice->traits |= calls_traits(job, entry->function);
    job_note_type(job, entry->result);
}

static struct choice choose(struct job *job, struct qualified_name name, const struct value *left,
                            const struct value *right)
{
    struct choice choice = {.built_in = true};
    const struct operator_entry *exact = exact_match(job, name, left, right);
    if (exact) {
        add_candidate(job, &choice, exact, 0);
        choice.denied = exact->allowed ? NULL : exact;
        return choice;
    }

    /* On a type of the database's own, the built-in would silently do something else. */
    choice.may_exclude = right->type < FIRST_USER_OID && (!left || left->type < FIRST_USER_OID);
    size_t viable = 0;
    bool untyped = prefers_text(job, name, left, right);
    for (const struct operator_entry *entry = catalog_operators(job->catalog, name.name); entry;
         entry = entry->next_of_name) {
        if (!is_in_play(job, name, entry))
            continue;
        /* A parameter cannot be declared with a type of the database's own that reaches this. */
        bool own_types = entry->left >= FIRST_USER_OID || entry->right >= FIRST_USER_OID;
        if ((untyped && own_types && !entry->allowed) || !is_viable(job, entry, left, right))
            continue;
        if (entry->allowed) {
            add_candidate(job, &choice, entry, viable++);
        } else {
            choice.denied = entry;
            choice.may_exclude &= !own_types;
        }
    }
    choice.may_exclude &= viable > 0 && !choice.has_own;
    if (choice.built_in && left && strcmp(name.name, "||") == 0 && joins_text(job, left, right))
        choice.result = TYPE_TEXT;
    return choice;
}

static bool is_arithmetic(const char *name)
{
    return words_contain("+ - * / % ^", name);
}

/* Whether an operand stays whole beside OPERATOR(…), which binds as || does, from the left. */
static bool binds_tighter(const Node *operand, bool is_left)
{
    if (!NODE_IS(operand, A_EXPR))
        return !NODE_IS(operand, BOOL_EXPR) && !NODE_IS(operand, NULL_TEST) &&
               !NODE_IS(operand, BOOLEAN_TEST) && !NODE_IS(operand, XML_EXPR) &&
               !(NODE_IS(operand, SUB_LINK) && operand->sub_link->testexpr) &&
               !(NODE_IS(operand, FUNC_CALL) &&
                 operand->func_call->funcformat == PG_QUERY__COERCION_FORM__COERCE_SQL_SYNTAX);
    const PgQuery__AExpr *node = operand->a_expr;
    const char *name = tree_string(node->name[node->n_name - 1]);
    return node->kind == KIND(OP) && node->lexpr &&
           ((node->n_name == 1 && is_arithmetic(name)) || (is_left && !safety_is_comparison(name)));
}

/* Writes the operator as OPERATOR(pg_catalog.…), if that leaves the expression's shape alone. */
static bool name_the_built_in(struct text *text, const PgQuery__AExpr *node, const char *name)
{
    if (!node || node->kind != KIND(OP) || node->n_name != 1 || !node->lexpr ||
        is_arithmetic(name) || !binds_tighter(node->lexpr, true) ||
        !binds_tighter(node->rexpr, false))
        return false;
    size_t sign = token_at(text, node->location);
    if (token_kind(text, sign) == TOKEN(OPERATOR))
        return false;
    edit_wrap(text, (struct range){sign, sign + 1}, "OPERATOR(pg_catalog.", ")");
    return true;
}

/* Oids and their kin are numbers too, and comparing them looks up no name. */
static bool are_numbers(const struct job *job, const struct value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct type *type = catalog_type_by_id(job->catalog, values[i].type);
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
        bool is_oid = is_scalar(text->job, &pair[i]) && pair[i].type != TYPE_ACLITEM;
        if (value_has(&pair[i], TRAIT_NAMES_OBJECTS) &&
            !(is_oid && (compares || is_scalar(text->job, &pair[1 - i]))))
            value_check_mixing(text, pair, COUNT_OF(pair));
    }
}

/* The same value without its type, unless that is a column's or a literal's and so beyond doubt. */
static struct value doubted(const struct value *value)
{
    struct value copy = *value;
    if (!value->column && value->type != TYPE_UNKNOWN && value_has(value, TRAIT_VARIES))
        copy.type = 0;
    return copy;
}

/* An operator that is not allowed, and that the server could choose if a type was misjudged. */
static const struct operator_entry *denied_in_doubt(const struct job *job,
                                                    struct qualified_name name,
                                                    const struct value *left,
                                                    const struct value *right)
{
    const struct value sides[] = {doubted(left ? left : right), doubted(right)};
    if (sides[0].type && sides[1].type)
        return NULL;
    for (const struct operator_entry *entry = catalog_operators(job->catalog, name.name); entry;
         entry = entry->next_of_name) {
        if (!entry->allowed && is_in_play(job, name, entry) &&
            is_viable(job, entry, left ? &sides[0] : NULL, &sides[1]))
            return entry;
    }
    return NULL;
}

static bool has_allowed_operator(const struct job *job, struct qualified_name name)
{
    for (const struct operator_entry *entry = catalog_operators(job->catalog, name.name); entry;
         entry = entry->next_of_name) {
        if (entry->allowed && is_in_play(job, name, entry))
            return true;
    }
    return false;
}

/* Refuses the operator, or names its schema, unless all that it could mean is allowed. */
static struct choice check(struct text *text, struct qualified_name name, const struct value *left,
                           const struct value *right, const PgQuery__AExpr *node, int32_t location)
{
    if (!has_allowed_operator(text->job, name))
        refusal_hint(refuse(text, location, "42883", "unknown-operator",
                            "operator does not exist: %s", name.name),
                     "An extension's operators need it to be listed in `extensions`.");
    struct choice choice = choose(text->job, name, left, right);
    const struct operator_entry *denied =
        choice.denied ? choice.denied : denied_in_doubt(text->job, name, left, right);
    bool may_exclude = choice.denied ? choice.may_exclude : !choice.has_own;
    if (!denied || (may_exclude && name_the_built_in(text, node, name.name)))
        return choice;
    /* A value of a type of the database's own is never mistaken for a built-in one. */
    if (choice.denied || (denied->left < FIRST_USER_OID && denied->right < FIRST_USER_OID))
        refuse_operator(text, denied, location);
    return choice;
}

static void may_fail_beside(const struct job *job, struct value *side, const struct value *other)
{
    /* A literal is read when the statement is parsed, and cast when it is planned. */
    if (!value_has(side, TRAIT_VARIES) && !side->is_row)
        return;
    value_may_fail(side);
    /* A copy would lack the implicit cast, which is the part that fails. */
    if (safety_may_narrow(job, other))
        side->traits |= TRAIT_IN_PLACE;
}

/* `node` is NULL unless the operator is written between these two operands. */
static struct value apply(struct text *text, struct qualified_name name, struct value *left,
                          struct value *right, const PgQuery__AExpr *node, int32_t location)
{
    struct job *job = text->job;
    struct choice choice = check(text, name, left, right, node, location);
    bool compares = left && choice.built_in && safety_is_comparison(name.name);
    if (compares) {
        bool left_is_safe = safety_of_compared(job, left, right);
        if (!safety_of_compared(job, right, left))
            may_fail_beside(job, right, left);
        if (!left_is_safe)
            may_fail_beside(job, left, right);
    }
    if (left)
        check_naming(text, left, right, compares);

    struct value value = {.traits = choice.traits};
    if (left)
        value_absorb(job, &value, left);
    value_absorb(job, &value, right);
    calls_set_result(job, &value, compares ? TYPE_BOOL : choice.result, NULL);
    if (!compares && !(choice.built_in && safety_of_operator(job, name.name, left, right,
                                                             node ? node->rexpr : NULL, &value)))
        value_may_fail(&value);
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
            value_absorb(level->text->job, value, &pair);
        }
    }
    return true;
}

/* The operand of ANY or ALL, as one of its elements. */
static struct value element_of(struct job *job, struct value array)
{
    const struct type *type =
        catalog_type_by_id(job->catalog, catalog_base_type(job->catalog, array.type));
    if (array.type != TYPE_UNKNOWN)
        value_set_type(job, &array, type ? type->element : 0, -1);
    array.item = NULL;
    array.column = NULL;
    array.passes = NULL;
    return array;
}

static bool same_kind(const struct value *a, const struct value *b)
{
    return a->type == b->type && a->traits == b->traits && a->is_parameter == b->is_parameter &&
           !a->reads.count && !b->reads.count && !value_has(a, TRAIT_FAILS);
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
            value_absorb(text->job, &whole, &part);
            whole.type = part.type;
            whole.digits = part.digits;
        }
    }
    return whole;
}

/* Whether the whole can fail only where one of its operands is marked as failing. */
static bool fails_only_in_operands(const struct job *job, const PgQuery__AExpr *node,
                                   const struct comparison *comparison)
{
    struct qualified_name name = qualified_name_of(node->name, node->n_name);
    if (name.schema || (node->kind < KIND(BETWEEN) && !safety_is_comparison(name.name)))
        return false;
    if (node->kind == KIND(DISTINCT) || node->kind == KIND(NOT_DISTINCT) ||
        node->kind == KIND(NULLIF))
        return false;
    for (const struct operator_entry *entry =
             catalog_operators(job->catalog, node->kind < KIND(BETWEEN) ? name.name : "<=");
         entry; entry = entry->next_of_name) {
        for (size_t i = 1; !is_reviewed(entry) && i < comparison->count; i++) {
            if (entry->allowed && name_may_mean(job, NULL, entry->schema) &&
                is_viable(job, entry, &comparison->operands[0], &comparison->operands[i]))
                return false;
        }
    }
    for (size_t i = 0; i < comparison->count; i++) {
        if (comparison->operands[i].is_row)
            return false;
    }
    return true;
}

struct value operators_expression(struct level *level, const PgQuery__AExpr *node)
{
    struct text *text = level->text;
    struct job *job = text->job;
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

    struct comparison *comparison = ARENA_NEW(job->arena, struct comparison);
    comparison->node = node;
    comparison->count = right_count + 1;
    struct value *operands = arena_alloc(job->arena, comparison->count, sizeof *operands);
    comparison->operands = operands;
    operands[0] = expression(level, node->lexpr);
    for (size_t i = 0; i < right_count; i++)
        operands[i + 1] = expression(level, rights[i]);
    if (has_array)
        operands[1] = element_of(job, operands[1]);
    /* The items of IN are first brought to one type. */
    if (node->kind == KIND(IN) && right_count > 1) {
        if (!are_numbers(job, operands, comparison->count))
            value_check_mixing(text, operands, comparison->count);
        struct value itself = operands[0];
        operators_apply(text, node->name, node->n_name, &itself, &itself, node->location);
    }

    value = apply_each(text, node, comparison);
    if (node->kind == KIND(NULLIF)) {
        struct value result = value_of_branches(text, operands, 2);
        /* It gives its first argument, cast as the operator needs it, and not the common type. */
        if (result.type != catalog_base_type(job->catalog, operands[0].type) ||
            result.type == TYPE_VARCHAR)
            value_set_type(job, &result, 0, -1);
        value_absorb(job, &result, &value);
        return result;
    }
    if (fails_only_in_operands(job, node, comparison)) {
        const char *name = tree_string(node->name[0]);
        comparison->is_equality = strcmp(name, "=") == 0 && right_count == 1 && !has_array;
        comparison->is_strict = node->kind != KIND(OP_ALL);
        value.comparison = comparison;
    }
    return value;
}
