/*
 * Guarantees that a match fails on no text because of its pattern. The pattern must come from
 *
 *     (SELECT p FROM … WHERE (<anything> <the operator> p) IS NOT NULL AND p::text !~ <hazards>)
 *
 * The first test raises the errors that every text would, such as a regular expression's syntax. It
 * is not enough: `LIKE 'a\'` fails only on a text that starts with an a, and a deep tsquery runs
 * out of stack only in a document that has its words. The second keeps such patterns out.
 */
#include "verify/patterns.h"

#include <string.h>

#include "common/words.h"
#include "verify/constants.h"

enum {
    TEXT_DOES_NOT_MATCH = 642, /* the operator !~ */
};

/* Matching recurses at a %, a back reference, a lookaround, a tsquery's operator and a label. */
static const struct {
    const char *operators, *left, *right;
    const char *hazards;
} kinds[] = {
    {"~~ ~~*", "text", "text", "^.{255}|\\\\$"},
    {"~ ~*", "text", "text", "^.{255}|\\\\[1-9]|[(][?]<?[=!]"},
    {"%", "text", "text", NULL},
    {"@@", "tsvector", "tsquery", "^(?:[^&|!<]*[&|!<]){255}"},
    {"~", "ltree", "lquery", "^.{255}"},
};

static bool is_named(const struct catalog *catalog, oid id, const char *name)
{
    const struct type *type = catalog_type_by_id(catalog, id);
    return type && strcmp(type->name, name) == 0;
}

static bool keeps_out(struct likeness *likeness, const struct node *test,
                      const struct node *pattern, const char *hazards)
{
    const struct node *text = node_argument(test, 0);
    const char *given = constant_text(likeness->verifier, node_argument(test, 1));
    return node_is(test, T_OPEXPR) && node_number(test, F_opno) == TEXT_DOES_NOT_MATCH && given &&
           strcmp(given, hazards) == 0 &&
           nodes_are_alike(likeness, node_is(text, T_COERCEVIAIO) ? node_field(text, F_arg) : text,
                           pattern);
}

bool pattern_is_screened(const struct verifier *verifier, const struct operator_entry *entry,
                         oid collation, const struct node *operand)
{
    struct likeness likeness = {.verifier = verifier};
    const struct catalog *catalog = verifier->catalog;
    const struct node *query = node_field(operand, F_subselect);
    const struct node *pattern = node_field(node_first(node_field(query, F_targetList)), F_expr);
    struct conjuncts tests =
        node_conjuncts(verifier->arena, node_field(node_field(query, F_jointree), F_quals));
    const struct node *trial = tests.count ? node_field(tests.items[0], F_arg) : NULL;
    if (!node_is(pattern, T_VAR) || !node_is(trial, T_OPEXPR) ||
        !node_is(tests.items[0], T_NULLTEST) ||
        node_number(tests.items[0], F_nulltesttype) == IS_NULL ||
        node_number(trial, F_opno) != entry->id || node_number(trial, F_inputcollid) != collation ||
        !nodes_are_alike(&likeness, node_argument(trial, 1), pattern))
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (words_contain(kinds[i].operators, entry->name) &&
            is_named(catalog, entry->left, kinds[i].left) &&
            is_named(catalog, entry->right, kinds[i].right))
            return !kinds[i].hazards || (tests.count > 1 && keeps_out(&likeness, tests.items[1],
                                                                      pattern, kinds[i].hazards));
    }
    return false;
}
