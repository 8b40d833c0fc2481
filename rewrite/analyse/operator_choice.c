#include "rewrite/analyse/operator_choice.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/safety.h"
#include "rewrite/text/layout.h"

struct choice {
    struct chosen_operator chosen;
    bool has_own;                        /* it may be one of the database's own that is allowed */
    const struct operator_entry *denied; /* one that is not allowed, and that it might choose */
    bool is_viable;
    bool may_exclude; /* naming pg_catalog would rule that out and change nothing else */
};

/* An operator in a schema that is out of reach looks as if it did not exist. */
static bool is_in_play(const struct analysis *analysis, struct qualified_name name,
                       const struct operator_entry *entry)
{
    return name_may_mean(analysis, name.schema, entry->schema) &&
           (!name.schema || name_may_mean(analysis, NULL, entry->schema));
}

/* The server first looks for an exact match, giving an untyped literal the other side's type. */
static const struct operator_entry *exact_match(const struct analysis *analysis,
                                                struct qualified_name name,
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
    for (const struct operator_entry *entry = catalog_operators(analysis->catalog, name.name);
         entry; entry = entry->next_of_name) {
        if (entry->left != left_type || entry->right != right_type ||
            !is_in_play(analysis, name, entry))
            continue;
        /* pg_catalog is searched first; among other schemas the path decides. */
        if (entry->id < FIRST_USER_OID)
            return entry;
        if (!found || found->allowed)
            found = entry;
    }
    return found;
}

static bool is_viable(const struct analysis *analysis, const struct operator_entry *entry,
                      const struct value *left, const struct value *right)
{
    if ((entry->left != 0) != (left != NULL))
        return false;
    return (!left || value_may_pass(analysis, left, entry->left)) &&
           value_may_pass(analysis, right, entry->right);
}

/* Between two untyped values the server takes text's operator, if there is one. */
static bool prefers_text(const struct analysis *analysis, struct qualified_name name,
                         const struct value *left, const struct value *right)
{
    const struct value text = {.type = TYPE_TEXT};
    return left && left->type == TYPE_UNKNOWN && right->type == TYPE_UNKNOWN &&
           exact_match(analysis, name, &text, &text);
}

static void refuse_operator(const struct text *text, const struct operator_entry *entry,
                            int32_t location)
{
    struct refusal *refusal = refuse(text, location, SQLSTATE_NOT_ALLOWED, "operator",
                                     "operator %s is not allowed for these types", entry->name);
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

static bool is_text(const struct analysis *analysis, const struct value *value)
{
    return value_may_pass(analysis, value, TYPE_TEXT);
}

static bool is_number_beside_literal(const struct analysis *analysis, const struct value *number,
                                     const struct value *literal)
{
    return catalog_base_entry(analysis->catalog, number->type)->category == 'N' &&
           literal->type == TYPE_UNKNOWN;
}

/* Without an exact match, || gives text for two kinds of string, or a literal and a number. */
static bool joins_text(const struct analysis *analysis, const struct value *left,
                       const struct value *right)
{
    return value_is_scalar(analysis, left) && value_is_scalar(analysis, right) &&
           ((is_text(analysis, left) && is_text(analysis, right)) ||
            is_number_beside_literal(analysis, left, right) ||
            is_number_beside_literal(analysis, right, left));
}

static void add_candidate(struct analysis *analysis, struct choice *choice,
                          const struct operator_entry *entry, size_t count)
{
    choice->chosen.result = count && choice->chosen.result != entry->result ? 0 : entry->result;
    choice->chosen.built_in &= safety_is_reviewed(entry);
    choice->has_own |= entry->id >= FIRST_USER_OID;
    choice->chosen.traits |= calls_traits(analysis, entry->function);
    analysis_note_type(analysis, entry->result);
}

static struct choice choose(struct analysis *analysis, struct qualified_name name,
                            const struct value *left, const struct value *right)
{
    struct choice choice = {.chosen.built_in = true};
    const struct operator_entry *exact = exact_match(analysis, name, left, right);
    if (exact) {
        add_candidate(analysis, &choice, exact, 0);
        choice.denied = exact->allowed ? NULL : exact;
        choice.chosen.is_exact = true;
        return choice;
    }

    /* On a type of the database's own, the built-in would silently do something else. */
    choice.may_exclude = right->type < FIRST_USER_OID && (!left || left->type < FIRST_USER_OID);
    size_t viable = 0;
    bool untyped = prefers_text(analysis, name, left, right);
    for (const struct operator_entry *entry = catalog_operators(analysis->catalog, name.name);
         entry; entry = entry->next_of_name) {
        if (!is_in_play(analysis, name, entry))
            continue;
        /* A parameter cannot be declared with a type of the database's own that reaches this. */
        bool own_types = entry->left >= FIRST_USER_OID || entry->right >= FIRST_USER_OID;
        if ((untyped && own_types && !entry->allowed) || !is_viable(analysis, entry, left, right))
            continue;
        if (entry->allowed) {
            add_candidate(analysis, &choice, entry, viable++);
        } else {
            choice.denied = entry;
            choice.may_exclude &= !own_types;
        }
    }
    choice.is_viable = viable > 0;
    choice.may_exclude &= viable > 0 && !choice.has_own;
    if (choice.chosen.built_in && left && strcmp(name.name, "||") == 0 &&
        joins_text(analysis, left, right))
        choice.chosen.result = TYPE_TEXT;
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
    FACT(text, BUILT_IN_OPERATOR, range_at(sign));
    return true;
}

static bool has_allowed_operator(const struct analysis *analysis, struct qualified_name name)
{
    for (const struct operator_entry *entry = catalog_operators(analysis->catalog, name.name);
         entry; entry = entry->next_of_name) {
        if (entry->allowed && is_in_play(analysis, name, entry))
            return true;
    }
    return false;
}

/*
 * Without an exact match, an operator that is newer than the snapshot would be chosen. Comparisons
 * and arithmetic that already work are too common to pay for that at each use; the proxy looks for
 * new operators when it first sees the statement, and at its next look at the schema.
 */
static void exclude_newer_operators(struct text *text, const struct choice *choice,
                                    const PgQuery__AExpr *node, const char *name)
{
    bool is_common = safety_is_comparison(name) || is_arithmetic(name) || strstr(name, "~~");
    if (!choice->is_viable ||
        (!is_common && (choice->has_own || !name_the_built_in(text, node, name))))
        text->analysis->statement.flags |= STATEMENT_NEEDS_CURRENT_CODE;
}

struct chosen_operator operator_choose(struct text *text, struct qualified_name name,
                                       const struct value *left, const struct value *right,
                                       const PgQuery__AExpr *node, int32_t location)
{
    if (!has_allowed_operator(text->analysis, name))
        refusal_hint(refuse(text, location, "42883", "unknown-operator",
                            "operator does not exist: %s", name.name),
                     "An extension's operators need it to be listed in `extensions`.");
    struct choice choice = choose(text->analysis, name, left, right);
    if (!choice.denied && !choice.chosen.is_exact)
        exclude_newer_operators(text, &choice, node, name.name);
    if (!choice.denied || (choice.may_exclude && name_the_built_in(text, node, name.name)))
        return choice.chosen;
    /* Among several, the server chooses, and the verifier sees which. */
    text->analysis->statement.flags |= STATEMENT_NEEDS_CURRENT_CODE;
    if (!choice.is_viable)
        refuse_operator(text, choice.denied, location);
    return choice.chosen;
}

bool operator_may_be_own(const struct analysis *analysis, const char *name,
                         const struct value *left, const struct value *right)
{
    for (const struct operator_entry *entry = catalog_operators(analysis->catalog, name); entry;
         entry = entry->next_of_name) {
        if (!safety_is_reviewed(entry) && entry->allowed &&
            name_may_mean(analysis, NULL, entry->schema) && is_viable(analysis, entry, left, right))
            return true;
    }
    return false;
}
