#include "policy/concealment.h"

#include <string.h>

#include "policy/concealed.h"
#include "policy/concealment_sequences.h"
#include "policy/concealment_ties.h"
#include "policy/expression.h"
#include "policy/ownership.h"

/* A column that a migration has renamed would otherwise be shown under its new name. */
static void misfit(struct classifier *classifier, struct relation *relation, int line,
                   const char *why)
{
    relation_reject(relation, why);
    relation->conceals_columns = relation->has_misfit_columns = true;
    if (line >= 0)
        classifier_report(classifier, line, "tables: %s: %s", relation->name, why);
}

static struct column *named_column(struct classifier *classifier, struct relation *relation,
                                   const char *key, struct policy_name name)
{
    struct column *column = (struct column *)relation_column(relation, name.name);
    if (!column)
        misfit(classifier, relation, name.line,
               arena_printf(&classifier->catalog->arena,
                            "%s: it has no column \"%s\"; names are case-sensitive", key,
                            name.name));
    return column;
}

static void apply_mask(struct classifier *classifier, struct relation *relation,
                       struct column *column, struct policy_name text)
{
    struct arena *arena = &classifier->catalog->arena;
    if (column->is_hidden || (column->mask && strcmp(column->mask_text, text.name) == 0))
        return;
    if (column->mask) {
        misfit(
            classifier, relation, text.line,
            arena_printf(arena, "it and a parent have different masks for \"%s\"", column->name));
        return;
    }
    column->mask_text = arena_strdup(arena, text.name);
    column->mask = expression_read(classifier, relation,
                                   arena_printf(arena, "mask: %s", column->name), text, column);
    if (!column->mask)
        misfit(classifier, relation, -1, "one of its masks cannot be read");
}

/* The rules of `ruled`, which is the relation or an ancestor, and of those above it. */
static void apply_rules(struct classifier *classifier, struct relation *relation,
                        const struct relation *ruled)
{
    for (size_t i = 0; i < ruled->parents.count; i++)
        apply_rules(classifier, relation, ruled->parents.items[i]);
    const struct table_rule *rule = classifier_rule(classifier, ruled);
    for (size_t i = 0; rule && i < rule->hidden.count; i++) {
        struct column *column = named_column(classifier, relation, "hide", rule->hidden.items[i]);
        if (column) {
            column->is_hidden = true;
            column->mask = NULL;
        }
    }
    for (size_t i = 0; rule && i < rule->masked.count; i++) {
        struct column *column = named_column(classifier, relation, "mask", rule->masked.items[i]);
        if (column)
            apply_mask(classifier, relation, column, rule->masks.items[i]);
    }
    if (!rule || !(rule->hidden.count || rule->masked.count))
        return;
    classifier->catalog->conceals_columns = true;
    if (relation->access == ACCESS_VIEW)
        misfit(classifier, relation, rule->line,
               "a view shows what its tables show; hide or mask the column there");
}

/* A plain view is rewritten, so it can pass on a masked row. */
static bool copies_concealed(const struct catalog *catalog, const struct relation *relation,
                             const struct column *column)
{
    return (relation->access == ACCESS_VIEW ? type_holds_hidden(catalog, column->type)
                                            : type_holds_concealed(catalog, column->type)) ||
           column_is_made_from_concealed(relation, column);
}

static void hide_copies(struct classifier *classifier, struct relation *relation)
{
    for (size_t i = 0; relation->kind != 'c' && i < relation->column_count; i++) {
        struct column *column = &relation->columns[i];
        if (!column_is_concealed(column) && !relation_accepts(relation, column->name))
            column->is_hidden = copies_concealed(classifier->catalog, relation, column);
        relation->hides_columns |= column->is_hidden;
        relation->conceals_columns |= column_is_concealed(column);
    }
    if (relation->access == ACCESS_VIEW && relation->hides_columns)
        relation_reject(relation, "it gives whole rows of a table that has hidden columns");
}

/* Reading a parent reads its descendants, so none of them may conceal more than it does. */
static const struct relation *stricter_descendant(const struct relation *top,
                                                  const struct relation *relation)
{
    for (size_t i = 0; relation->conceals_columns && i < top->column_count; i++) {
        const struct column *above = &top->columns[i];
        const struct column *own = relation_column(relation, above->name);
        if (relation->has_misfit_columns ||
            (own && !above->is_hidden && (own->is_hidden || (own->mask && !above->mask))))
            return relation;
    }
    const struct relation *found = NULL;
    for (size_t i = 0; !found && i < relation->children.count; i++)
        found = stricter_descendant(top, relation->children.items[i]);
    return found;
}

static void check_family(struct classifier *classifier, struct relation *relation)
{
    const struct relation *child =
        relation->access == ACCESS_NONE ? NULL : stricter_descendant(relation, relation);
    const struct table_rule *rule = child ? classifier_rule(classifier, child) : NULL;
    if (child)
        misfit(classifier, relation, rule ? rule->line : 0,
               arena_printf(&classifier->catalog->arena,
                            "reading it also reads %s.%s, which hides or masks more; give both the "
                            "same rule",
                            child->schema, child->name));
}

/*
 * An ancestor that conceals less is out of reach by now. Yet a shared view can read the rows
 * through it, and its sequences, indexes and partition key apply to them.
 */
static void hide_in_ancestors(struct classifier *classifier, struct relation *relation)
{
    for (size_t i = 0; relation->conceals_columns && i < relation->parents.count; i++) {
        struct relation *parent = relation->parents.items[i];
        for (size_t n = 0; n < parent->column_count; n++) {
            struct column *above = &parent->columns[n];
            const struct column *own = relation_column(relation, above->name);
            above->is_hidden |= own && column_is_concealed(own) && !above->mask;
            parent->conceals_columns |= above->is_hidden;
        }
        parent->has_misfit_columns |= relation->has_misfit_columns;
        parent->conceals_columns |= relation->has_misfit_columns;
        hide_in_ancestors(classifier, parent);
    }
}

static void hide_partitions(struct classifier *classifier, const struct relation *table)
{
    for (size_t i = 0; i < table->children.count; i++) {
        struct relation *partition = table->children.items[i];
        partition->has_concealed_bounds = true;
        if (partition->access != ACCESS_NONE && !classifier_rule(classifier, partition))
            relation_reject(partition, "its bounds tell the values of a hidden or masked column");
        hide_partitions(classifier, partition);
    }
}

static void check_partition_key(struct classifier *classifier, const struct part *part)
{
    for (size_t i = 0; strcmp(part->kind, "pg_partitioned_table") == 0 && i < part->mention_count;
         i++) {
        const struct relation *table = part_relation(classifier->catalog, part, i);
        if (column_is_secret(table, part_column(classifier->catalog, part, i)))
            hide_partitions(classifier, table);
    }
}

/* A view whose definition the server runs, or has run, as it stands, on the stored values. */
static bool is_read_as_stored(const struct relation *view)
{
    return view->access == ACCESS_SHARED || relation_is_owned(view);
}

/* The name of a concealed column that the definition uses, or of a table whose rows it passes. */
static const char *concealed_use(const struct catalog *catalog, const struct part *definition)
{
    const struct relation *view = catalog_relation_by_id(catalog, definition->id);
    bool has_whole_row = part_mentions_whole_row(definition);
    for (size_t i = 0; view && i < definition->mention_count; i++) {
        const struct relation *source = part_relation(catalog, definition, i);
        const struct column *column = part_column(catalog, definition, i);
        const struct function *function =
            strcmp(definition->mentioned_kinds[i], "pg_proc") == 0
                ? catalog_function_by_id(catalog, definition->mentioned[i])
                : NULL;
        const char *use = NULL;
        if (function && function_passes_concealed(catalog, function))
            use = function->name;
        else if (!source || source == view)
            continue;
        else if (column && column_is_concealed(column))
            use = column->name;
        else if (source->has_misfit_columns || (has_whole_row && source->conceals_columns))
            use = source->name;
        else
            use = source->concealed_use;
        if (use && !relation_accepts(view, use))
            return use;
    }
    return NULL;
}

/* Returns whether there is news for the views that read this one. */
static bool check_view(struct catalog *catalog, const struct part *part)
{
    struct relation *view = part_view(catalog, part);
    if (view && view->access == ACCESS_VIEW && part_mentions_hidden_column(catalog, part))
        relation_reject(view, "it uses a hidden column");
    if (!view || view->concealed_use || !(view->concealed_use = concealed_use(catalog, part)))
        return false;
    if (is_read_as_stored(view))
        relation_reject(view, arena_printf(&catalog->arena,
                                           "it is %s, and would show what is hidden or masked "
                                           "by way of \"%s\"; put that name under its `accept` if "
                                           "it does not",
                                           view->kind == 'm' ? "materialized" : "shared",
                                           view->concealed_use));
    return true;
}

void concealment_classify(struct classifier *classifier)
{
    struct catalog *catalog = classifier->catalog;
    for (size_t i = 0; i < catalog->relations.count; i++)
        apply_rules(classifier, catalog->relations.items[i], catalog->relations.items[i]);
    if (!catalog->conceals_columns)
        return;
    /* What is hidden in an ancestor can have copies of its own. */
    static void (*const passes[])(struct classifier *, struct relation *) = {
        hide_copies, check_family, hide_in_ancestors, hide_copies, concealment_hide_sequences};
    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        for (size_t i = 0; i < catalog->relations.count; i++)
            passes[pass](classifier, catalog->relations.items[i]);
    }
    concealment_tie_columns(catalog);
    for (size_t i = 0; i < catalog->parts.count; i++)
        check_partition_key(classifier, &catalog->parts.items[i]);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < catalog->parts.count; i++)
            changed |= check_view(catalog, &catalog->parts.items[i]);
    }
}
