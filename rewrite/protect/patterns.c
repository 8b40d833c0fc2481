/*
 * Keeps the index of a text search, a LIKE, a regular expression and their kin. A match can fail on
 * some texts because of its pattern, so it stays behind its guard, where no index can serve it:
 *
 *     SELECT FROM people WHERE email LIKE $1    -- 'a\' fails if an address starts with an a
 *
 * Beside the guard goes a key: the same match, with a pattern that has been screened. One that
 * could fail is replaced by one that matches everything. So the key is total, every row that the
 * match keeps passes it, and the tenant's own rows still give the private copy's errors.
 */
#include "rewrite/protect/patterns.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/model/indexed.h"
#include "rewrite/model/safety.h"
#include "rewrite/protect/gate.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/qualified_name.h"

/*
 * Matching recurses at a %, a back reference, a lookaround, a tsquery's operator and a label.
 * Word similarity is not here: it fails on a text that its own index would take.
 */
static const struct kind {
    const char *operators, *subject, *pattern;
    const char *hazards, *everything;
} kinds[] = {
    {"~~ ~~*", "text", "text", "^.{255}|\\\\$", "%"},
    {"~ ~*", "text", "text", "^.{255}|\\\\[1-9]|[(][?]<?[=!]", ""},
    {"%", "text", "text", NULL, NULL},
    {"@@", "tsvector", "tsquery", "^(?:[^&|!<]*[&|!<]){255}", "a | !a"},
    {"~", "ltree", "lquery", "^.{255}", "*"},
};

static bool is_named(const struct catalog *catalog, oid id, const char *name)
{
    const struct type *type = catalog_type_by_id(catalog, id);
    return type && strcmp(type->name, name) == 0;
}

static bool choose_operator(const struct catalog *catalog, const char *name,
                            struct pattern_key *key)
{
    oid type = catalog_base_type(catalog, key->subject->type);
    for (const struct operator_entry *entry = catalog_operators(catalog, name); entry;
         entry = entry->next_of_name) {
        if (entry->left != (type == TYPE_VARCHAR ? TYPE_TEXT : type) || !entry->allowed ||
            !safety_is_reviewed(entry))
            continue;
        for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
            if (words_contain(kind->operators, name) &&
                is_named(catalog, entry->left, kind->subject) &&
                is_named(catalog, entry->right, kind->pattern)) {
                key->entry = entry;
                key->hazards = kind->hazards;
                key->everything = kind->everything;
                return true;
            }
        }
    }
    return false;
}

/* As in `FROM docs, to_tsquery($1) q WHERE q @@ body`, it may read what is not a table. */
static bool can_be_screened(const struct condition *condition, const struct value *pattern)
{
    for (size_t i = 0; i < pattern->reads.count; i++) {
        const struct item *item = pattern->reads.items[i];
        if (item->nullable_since || (item->holds & HOLDS_SECRETS) ||
            (item->level == condition->level && item->holds))
            return false;
    }
    return !pattern->collation && !value_has(pattern, TRAIT_LOOSE_COLLATION) &&
           gate_can_hold(condition, pattern);
}

static bool is_total_subject(const struct condition *condition, const struct value *subject)
{
    struct item_set own = condition_own(condition, subject->reads);
    return subject->reads.count == 1 && (items_holdings(own) & HOLDS_SECRETS) &&
           value_is_repeatable(subject) &&
           !value_has(subject, TRAIT_FAILS | TRAIT_LOOSE_COLLATION) &&
           (!subject->collation || value_source(subject)->column);
}

static void find_operands(const struct condition *condition, size_t side, struct pattern_key *key)
{
    const struct text *text = condition->level->text;
    const PgQuery__AExpr *node = condition->value.match->node;
    /* The grammar makes a call of ESCAPE, and gives it the place of LIKE. */
    if (NODE_IS(node->rexpr, FUNC_CALL) && node->rexpr->func_call->location == node->location) {
        struct range all = layout_strip_parentheses(text, condition->range);
        size_t like = token_at(text, node->location);
        size_t escape = token_find(text, like, TOKEN(ESCAPE));
        key->subject_range = (struct range){all.first, like};
        key->pattern = (struct range){like + 1, escape};
        key->escape = (struct range){escape + 1, all.end};
        return;
    }
    struct ranges operands = layout_operands(text, condition->range, node);
    key->subject_range = operands.items[side];
    key->pattern = operands.items[1 - side];
}

static const struct pattern_key *key_for_side(const struct condition *condition, const char *name,
                                              size_t side)
{
    const struct text *text = condition->level->text;
    const struct catalog *catalog = text->analysis->catalog;
    const struct comparison *match = condition->value.match;
    const struct value *pattern = &match->operands[1 - side];
    struct pattern_key key = {.subject = &match->operands[side]};
    if (!is_total_subject(condition, key.subject) || !can_be_screened(condition, pattern) ||
        !choose_operator(catalog, name, &key))
        return NULL;

    struct indexing indexing =
        indexed_how(text, side ? match->node->rexpr : match->node->lexpr, key.subject);
    bool is_like = strcmp(name, "~~") == 0;
    /* The others make a copy of the text, in wide characters or in trigrams. */
    key.is_searched =
        indexing.is_searchable && (is_like || key.entry->left != TYPE_TEXT || indexing.is_short);
    if (is_like && !pattern->reads.count && strcmp(catalog->encoding, "UTF8") == 0 &&
        !value_has(pattern, TRAIT_STABLE_CALL | TRAIT_SUBQUERY))
        key.order = indexing.byte_order;
    if (!key.is_searched && !key.order)
        return NULL;

    find_operands(condition, side, &key);
    if (key.subject->collation) {
        key.collation_sql = value_source(key.subject)->column->collation_sql;
        text->analysis->statement.flags |= STATEMENT_COLLATES_PARAMETER;
    }
    struct pattern_key *kept = ARENA_NEW(text->analysis->arena, struct pattern_key);
    *kept = key;
    return kept;
}

const struct pattern_key *patterns_find_key(const struct condition *condition)
{
    const struct comparison *match = condition->value.match;
    if (!match)
        return NULL;
    const char *name = qualified_name_of(match->node->name, match->node->n_name).name;
    const struct pattern_key *key = key_for_side(condition, name, 0);
    return key || !words_contain("@@ %", name) ? key : key_for_side(condition, name, 1);
}
