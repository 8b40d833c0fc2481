#include "rewrite/analyse/nearest.h"

#include <string.h>

#include "rewrite/analyse/operator_choice.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/indexed.h"
#include "rewrite/model/nearest.h"
#include "rewrite/text/layout.h"

enum {
    DEEPEST_SEARCH = 5, /* each one makes three more copies of the subqueries inside it */
};

static bool is_between_vectors(const struct operator_entry *entry)
{
    return entry->extension && strcmp(entry->extension, "vector") == 0 &&
           entry->result == TYPE_FLOAT8;
}

/* An ordered scan of GiST or SP-GiST measures hidden rows, and breaks ties by where they lie. */
static bool orders_index(const struct operator_entry *entry)
{
    return entry->orders_index;
}

static bool may_be(const struct analysis *analysis, const struct comparison *operation,
                   bool (*is_of_kind)(const struct operator_entry *))
{
    const char *name = qualified_name_of(operation->node->name, operation->node->n_name).name;
    for (const struct operator_entry *entry = catalog_operators(analysis->catalog, name); entry;
         entry = entry->next_of_name) {
        if (is_of_kind(entry) && value_may_pass(analysis, &operation->operands[0], entry->left) &&
            value_may_pass(analysis, &operation->operands[1], entry->right))
            return true;
    }
    return false;
}

static bool reads_secrets(const struct value *value, bool counts_shared)
{
    for (size_t i = 0; i < value->reads.count; i++) {
        const struct item *item = value->reads.items[i];
        if ((item->holds & HOLDS_SECRETS) &&
            (counts_shared || !item->relation || item->relation->access != ACCESS_SHARED))
            return true;
    }
    return false;
}

/* Columns, since an index may be on a cast or a function of one. */
static void note_columns(const Message *message, void *context)
{
    struct text *text = context;
    const Node *node = MESSAGE_IS(message, node) ? (const Node *)message : NULL;
    bool is_field = NODE_IS(node, A_INDIRECTION) && NODE_IS(node->a_indirection->arg, COLUMN_REF) &&
                    tree_is_star(node->a_indirection->arg);
    node = is_field ? node->a_indirection->arg : node;
    if (NODE_IS(node, COLUMN_REF) && (is_field || !tree_is_star(node))) {
        size_t first = token_at(text, node->column_ref->location);
        FACT(text, MEASURED_COLUMN,
             ((struct range){first, first + 2 * node->column_ref->n_fields - 1}));
    } else if (!NODE_IS(node, SUB_LINK)) {
        tree_each_child(message, note_columns, text);
    }
}

void nearest_note_operator(struct level *level, const struct comparison *operation)
{
    struct text *text = level->text;
    if (text->analysis->refused)
        return;
    bool of_vectors = may_be(text->analysis, operation, is_between_vectors);
    if (!of_vectors && !may_be(text->analysis, operation, orders_index))
        return;
    const Node *nodes[] = {operation->node->lexpr, operation->node->rexpr};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        if (reads_secrets(&operation->operands[i], !of_vectors))
            note_columns(&nodes[i]->base, text);
    }
    if (of_vectors)
        LIST_ADD(text->analysis->arena, level->distances, operation);
}

/* Whether it gives the first few rows of its FROM and WHERE, and a copy of those gives the same. */
static bool takes_first_rows(const struct level *level, const PgQuery__SelectStmt *select)
{
    const struct text *text = level->text;
    if (!select->n_from_clause || !select->n_sort_clause || !select->limit_count ||
        select->limit_option != PG_QUERY__LIMIT_OPTION__LIMIT_OPTION_COUNT ||
        select->n_distinct_clause || select->n_locking_clause || level->has_aggregate ||
        level->has_window || level->has_set_function || level->is_updatable_cursor ||
        token_kind(text, level->site.range.end) != TOKEN(ORDER))
        return false;
    for (size_t at = level->from_token; at < level->site.range.end; at++) {
        if (token_kind(text, at) == TOKEN(TABLESAMPLE))
            return false;
    }
    return !level->effect.reads.count && !value_has(&level->effect, TRAIT_VOLATILE | TRAIT_LOCKS) &&
           level->depth <= DEEPEST_SEARCH;
}

/* The first key of ORDER BY, or the item of the select list that it names. NULL if it descends. */
static const Node *first_key(const struct level *level, const PgQuery__SelectStmt *select,
                             struct range *range)
{
    const struct text *text = level->text;
    const PgQuery__SortBy *key = select->sort_clause[0]->sort_by;
    if (key->sortby_dir > PG_QUERY__SORT_BY_DIR__SORTBY_ASC ||
        key->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_FIRST)
        return NULL;
    const char *name = NODE_IS(key->node, COLUMN_REF) && key->node->column_ref->n_fields == 1
                           ? tree_string(key->node->column_ref->fields[0])
                           : NULL;
    for (size_t i = 0; name && i < select->n_target_list; i++) {
        const PgQuery__ResTarget *target = select->target_list[i]->res_target;
        if (strcmp(target->name, name) != 0)
            continue;
        range->first = token_at(text, target->location);
        range->end = layout_select_item_end(text, range->first) - 1;
        range->end -= token_kind(text, range->end - 1) == TOKEN(AS);
        return token_kind(text, range->end - 1) == TOKEN(AS) ? NULL : target->val;
    }
    range->first = level->site.range.end + 2; /* ORDER BY */
    range->end = layout_select_item_end(text, range->first);
    range->end -= key->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_ASC;
    range->end -= key->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_LAST ? 2 : 0;
    return key->node;
}

/* A number or a parameter, as in `10` and `$2::integer`. Empty for any other count. */
static struct range count_range(const struct text *text, const Node *node)
{
    bool is_cast = NODE_IS(node, TYPE_CAST);
    const Node *count = is_cast ? node->type_cast->arg : node;
    int32_t location = NODE_IS(count, A_CONST) || NODE_IS(count, PARAM_REF)
                           ? tree_location(tree_unwrap(&count->base))
                           : NO_POSITION;
    size_t first = location < 0 ? 0 : token_at(text, location);
    int kind = token_kind(text, first);
    if (location < 0 || (kind != TOKEN(ICONST) && kind != TOKEN(PARAM)))
        return (struct range){0};
    if (!is_cast)
        return range_at(first);
    bool is_short =
        token_kind(text, first + 1) == TOKEN(TYPECAST) &&
        (layout_expression_end(text, first) == first + 3 || token_kind(text, first + 3) == ')');
    return is_short ? (struct range){first, first + 3} : (struct range){0};
}

static bool may_use_index(const struct level *level, const struct value *stored,
                          const struct value *sought)
{
    const struct item *item = stored->reads.count == 1 ? stored->reads.items[0] : NULL;
    return item && item->kind == ITEM_TABLE && reads_secrets(stored, false) &&
           !item->nullable_since && item->relation->kind != 'f' &&
           !outputs_have(item->columns, "ctid") && !level->has_join_alias && !sought->reads.count &&
           value_is_repeatable(stored) && indexed_may_be_key(stored);
}

void nearest_note_search(struct level *level, const PgQuery__SelectStmt *select)
{
    const struct text *text = level->text;
    if (!level->distances.count || text->analysis->refused || !takes_first_rows(level, select))
        return;
    struct nearest search = {.limit = count_range(text, select->limit_count),
                             .offset = count_range(text, select->limit_offset)};
    const Node *key = first_key(level, select, &search.distance);
    if (!NODE_IS(key, A_EXPR) || !search.limit.end || (select->limit_offset && !search.offset.end))
        return;
    for (size_t i = 0; i < level->distances.count; i++) {
        const struct value *operands = level->distances.items[i]->operands;
        search.stored = !operands[0].reads.count;
        if (level->distances.items[i]->node != key->a_expr ||
            !may_use_index(level, &operands[search.stored], &operands[!search.stored]))
            continue;
        search.item = operands[search.stored].reads.items[0];
        memcpy(search.operands, layout_operands(text, search.distance, key->a_expr).items,
               sizeof search.operands);
        level->nearest = ARENA_NEW(text->analysis->arena, struct nearest);
        *level->nearest = search;
        /* A WHERE that is added then lies within a copy that starts at FROM. */
        if (!level->site.has_condition)
            level->site.range.first = level->from_token;
    }
}
