#include "policy/concealment.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "policy/expression.h"
#include "policy/ownership.h"

static bool holds_row(const struct catalog *catalog, oid id, bool or_masked)
{
    const struct type *type = id >= FIRST_USER_OID ? catalog_type_by_id(catalog, id) : NULL;
    if (!type || !catalog->conceals_columns)
        return false;
    const struct relation *fields = catalog_relation_by_id(catalog, type->relation);
    for (size_t i = 0; fields && i < fields->column_count; i++) {
        const struct column *field = &fields->columns[i];
        if (field->is_hidden || (or_masked && field->mask) ||
            holds_row(catalog, field->type, or_masked))
            return true;
    }
    return holds_row(catalog, type->element ? type->element : type->base, or_masked);
}

bool type_holds_hidden(const struct catalog *catalog, oid type)
{
    return holds_row(catalog, type, false);
}

bool type_holds_concealed(const struct catalog *catalog, oid type)
{
    return holds_row(catalog, type, true);
}

bool function_passes_concealed(const struct catalog *catalog, const struct function *function)
{
    bool passes = type_holds_concealed(catalog, function->result);
    for (size_t i = 0; i < function->output_count; i++)
        passes |= type_holds_concealed(catalog, function->output_types[i]);
    for (size_t i = 0; i < function->argument_count; i++)
        passes |= type_holds_hidden(catalog, function->arguments[i]);
    return passes;
}

bool relation_hides_constraint(const struct relation *relation, const char *name)
{
    for (size_t i = 0; i < relation->hidden_constraints.count; i++) {
        if (strcmp(relation->hidden_constraints.items[i], name) == 0)
            return true;
    }
    return false;
}

static struct column *column_numbered(const struct relation *relation, int32_t number)
{
    for (size_t i = 0; relation && number > 0 && i < relation->column_count; i++) {
        if (relation->columns[i].number == number)
            return &relation->columns[i];
    }
    return NULL;
}

static struct relation *mentioned_relation(const struct catalog *catalog, const struct part *part,
                                           size_t index)
{
    return strcmp(part->mentioned_kinds[index], "pg_class") == 0
               ? catalog_relation_by_id(catalog, part->mentioned[index])
               : NULL;
}

static struct column *mentioned_column(const struct catalog *catalog, const struct part *part,
                                       size_t index)
{
    return column_numbered(mentioned_relation(catalog, part, index),
                           (int32_t)part->mentioned_columns[index]);
}

bool part_mentions_hidden_column(const struct catalog *catalog, const struct part *part)
{
    if (!catalog->conceals_columns)
        return false;
    for (size_t i = 0; i < part->mention_count; i++) {
        const struct column *column = mentioned_column(catalog, part, i);
        if (column && column->is_hidden)
            return true;
    }
    /* A view's definition also makes the view's own columns. */
    const struct relation *view = catalog_relation_by_id(catalog, part->id);
    return view && strcmp(part->kind, "view_definition") == 0 && view->conceals_columns;
}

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

static bool is_made_from(const struct column *column, const struct column *source)
{
    char field[sizeof ":varattno -32768 "];
    snprintf(field, sizeof field, ":varattno %d ", source->number);
    return column->generated && column->default_tree && strstr(column->default_tree, field);
}

static bool is_made_from_concealed(const struct relation *relation, const struct column *column)
{
    for (size_t i = 0; column->generated && i < relation->column_count; i++) {
        if (column_is_concealed(&relation->columns[i]) &&
            is_made_from(column, &relation->columns[i]))
            return true;
    }
    return false;
}

/* A plain view is rewritten, so it can pass on a masked row. */
static bool copies_concealed(const struct catalog *catalog, const struct relation *relation,
                             const struct column *column)
{
    return holds_row(catalog, column->type, relation->access != ACCESS_VIEW) ||
           is_made_from_concealed(relation, column);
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

/* The tenant knows its own id, so no constraint can give that away. */
static bool is_secret(const struct relation *table, const struct column *column)
{
    return column && column_is_concealed(column) && column != ownership_tenant_column(table);
}

static void hide_partitions(struct classifier *classifier, const struct relation *table)
{
    for (size_t i = 0; i < table->children.count; i++) {
        struct relation *partition = table->children.items[i];
        if (partition->access != ACCESS_NONE && !classifier_rule(classifier, partition))
            relation_reject(partition, "its bounds tell the values of a hidden or masked column");
        hide_partitions(classifier, partition);
    }
}

static void check_partition_key(struct classifier *classifier, const struct part *part)
{
    for (size_t i = 0; strcmp(part->kind, "pg_partitioned_table") == 0 && i < part->mention_count;
         i++) {
        const struct relation *table = mentioned_relation(classifier->catalog, part, i);
        if (is_secret(table, mentioned_column(classifier->catalog, part, i)))
            hide_partitions(classifier, table);
    }
}

/* In `nextval('app."it''s"'::regclass)` quotes are doubled, and in `'IDS'::text` case is folded. */
static bool names_sequence(const char *sql, const char *name)
{
    while ((sql = strpbrk(sql, "'.\""))) {
        const char *at = ++sql;
        const char *rest = name;
        for (; *rest && (*at == *rest || tolower((uint8_t)*at) == *rest); rest++)
            at += strchr("'\"", *rest) && at[1] == *rest ? 2 : 1;
        if (!*rest && (*at == '\'' || *at == '"'))
            return true;
    }
    return false;
}

/* Returns whether the column's default names any of them. */
static bool hide_named(struct catalog *catalog, struct relation *table, const struct column *column,
                       struct relation *const *candidates, size_t count)
{
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        struct relation *sequence = candidates[i];
        if (sequence->kind != 'S' || !names_sequence(column->default_sql, sequence->name))
            continue;
        found = true;
        if (relation_accepts(table, sequence->name))
            continue;
        relation_reject(sequence, "it feeds a hidden or masked column");
        sequence->conceals_sequence = table->conceals_sequence = catalog->conceals_sequences = true;
    }
    return found;
}

/* A function that is not an extension's could draw on any sequence. */
static bool calls_own_function(const struct catalog *catalog, const char *sql)
{
    for (size_t i = 0; i < catalog->functions.count; i++) {
        const struct function *function = catalog->functions.items[i];
        if (function->id >= FIRST_USER_OID && !function->extension && strstr(sql, function->name))
            return true;
    }
    return false;
}

/*
 * After an INSERT, currval() and lastval() would give the column's value. The table's own sequences
 * leave out that of a domain's default, and one that is named by text.
 */
static void hide_sequences(struct classifier *classifier, struct relation *table)
{
    struct catalog *catalog = classifier->catalog;
    for (size_t i = 0; relation_is_owned(table) && i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!is_secret(table, column) || !column->default_sql)
            continue;
        bool draws_on_unknown =
            !hide_named(catalog, table, column, table->sequences.items, table->sequences.count) &&
            strstr(column->default_sql, "nextval(") &&
            !hide_named(catalog, table, column, catalog->relations.items, catalog->relations.count);
        if (draws_on_unknown || calls_own_function(catalog, column->default_sql))
            catalog->conceals_sequences = true;
    }
}

/* A view whose definition the server runs as it stands, on the stored values. */
static bool is_read_as_stored(const struct relation *view)
{
    return view->access == ACCESS_SHARED;
}

/* The name of a concealed column that the definition uses, or of a table whose rows it passes. */
static const char *concealed_use(const struct catalog *catalog, const struct part *definition)
{
    const struct relation *view = catalog_relation_by_id(catalog, definition->id);
    bool has_whole_row = false;
    for (size_t i = 0; i < definition->mention_count; i++)
        has_whole_row |= (int32_t)definition->mentioned_columns[i] == MENTIONS_WHOLE_ROW;
    for (size_t i = 0; view && i < definition->mention_count; i++) {
        const struct relation *source = mentioned_relation(catalog, definition, i);
        const struct column *column = mentioned_column(catalog, definition, i);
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
        else
            use = has_whole_row && source->conceals_columns ? source->name : source->concealed_use;
        if (use && !relation_accepts(view, use))
            return use;
    }
    return NULL;
}

/* Returns whether there is news for the views that read this one. */
static bool check_view(struct catalog *catalog, const struct part *part)
{
    struct relation *view = strcmp(part->kind, "view_definition") == 0
                                ? catalog_relation_by_id(catalog, part->id)
                                : NULL;
    if (view && view->access == ACCESS_VIEW && part_mentions_hidden_column(catalog, part))
        relation_reject(view, "it uses a hidden column");
    if (!view || view->concealed_use || !(view->concealed_use = concealed_use(catalog, part)))
        return false;
    if (is_read_as_stored(view))
        relation_reject(view, arena_printf(&catalog->arena,
                                           "it is shared, and would show what is hidden or masked "
                                           "by way of \"%s\"; put that name under its `accept` if "
                                           "it does not",
                                           view->concealed_use));
    return true;
}

/* A write to an ancestor reaches this table's rows, and so its constraints. */
static void tie(struct relation *table, const char *name, const char *constraint, unsigned events)
{
    struct column *column = (struct column *)relation_column(table, name);
    if (!column || column == ownership_tenant_column(table) || relation_accepts(table, constraint))
        return;
    column->tied_by = constraint;
    column->tied_events |= events;
    for (size_t i = 0; i < table->parents.count; i++)
        tie(table->parents.items[i], name, constraint, events);
}

/* Whoever writes what a generated column is made from chooses its value. */
static void tie_with_sources(struct relation *table, const struct column *column,
                             const char *constraint, unsigned events)
{
    tie(table, column->name, constraint, events);
    if (column_is_concealed(column) && !is_made_from_concealed(table, column))
        return;
    for (size_t i = 0; column->generated && i < table->column_count; i++) {
        if (is_made_from(column, &table->columns[i]))
            tie(table, table->columns[i].name, constraint, events);
    }
}

/* From PostgreSQL 18 on NOT NULL is a constraint too, and the parts do not say which is which. */
static bool is_in_check(const struct relation *table, const char *name)
{
    const struct column *column = relation_column(table, name);
    bool found = column && column->in_own_check;
    for (size_t i = 0; i < table->parents.count; i++)
        found |= is_in_check(table->parents.items[i], name);
    return found;
}

/* `CASE WHEN is_public THEN email END` shows the address to whoever can set `is_public`. */
static void check_masks(struct classifier *classifier, struct relation *table)
{
    (void)classifier;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct policy_expression *mask = table->columns[i].mask;
        bool has_secret = false;
        for (size_t n = 0; mask && n < mask->columns.count; n++)
            has_secret |= is_secret(table, mask->columns.items[n]);
        for (size_t n = 0; has_secret && n < mask->columns.count; n++)
            tie_with_sources(table, mask->columns.items[n], table->columns[i].name, EVENT_UPDATE);
    }
}

static void check_constraint(struct catalog *catalog, const struct part *part)
{
    if (strcmp(part->kind, "pg_constraint") != 0)
        return;
    bool is_hidden = part_mentions_hidden_column(catalog, part);
    bool has_secret = false;
    bool is_accepted = false;
    for (size_t i = 0; i < part->mention_count; i++) {
        const struct relation *table = mentioned_relation(catalog, part, i);
        has_secret |= is_secret(table, mentioned_column(catalog, part, i));
        is_accepted |= table && relation_accepts(table, part->name);
    }
    for (size_t i = 0; i < part->mention_count; i++) {
        struct relation *table = mentioned_relation(catalog, part, i);
        const struct column *column = mentioned_column(catalog, part, i);
        if (column && has_secret && !is_accepted && is_in_check(table, column->name))
            tie_with_sources(table, column, part->name, EVENT_UPDATE);
        else if (column && has_secret && !is_accepted)
            tie(table, column->name, part->name, EVENT_UPDATE);
        if (column && is_hidden)
            LIST_ADD(&catalog->arena, table->hidden_constraints, part->name);
    }
}

/* Whether the DELETE fails, and which rows go with it, tells where the key points. */
static void tie_deletes(struct relation *table, const char *key)
{
    if (table->deletes_tied_by)
        return;
    table->deletes_tied_by = key;
    for (size_t i = 0; i < table->key_count; i++) {
        if (table->keys[i].on_delete == 'c')
            tie_deletes(table->keys[i].parent, key);
    }
    for (size_t i = 0; i < table->parents.count; i++)
        tie_deletes(table->parents.items[i], key);
    for (size_t i = 0; table->kind == 'p' && i < table->children.count; i++)
        tie_deletes(table->children.items[i], key);
}

/* As in `UNIQUE (coalesce(email, name))`, where a new row's name meets a stored address. */
static bool mixes(const struct unique_key *key, const struct column *secret,
                  const struct column *other)
{
    for (size_t i = 0; secret != other && i < key->elements.count; i++) {
        const struct index_element *element = &key->elements.items[i];
        if (!element->column && (!element->sql || (strstr(element->sql, secret->name) &&
                                                   strstr(element->sql, other->name))))
            return true;
    }
    return false;
}

/* A unique index need not be a constraint. */
static void check_unique_keys(struct classifier *classifier, struct relation *table)
{
    for (size_t i = 0; i < table->unique_keys.count; i++) {
        const struct unique_key *key = &table->unique_keys.items[i];
        for (size_t n = 0; n < key->columns.count; n++) {
            const struct column *column = key->columns.items[n];
            if (column->is_hidden)
                LIST_ADD(&classifier->catalog->arena, table->hidden_constraints, key->name);
            for (size_t k = 0; is_secret(table, column) && k < key->columns.count; k++) {
                const struct column *other = key->columns.items[k];
                bool new_row_guesses =
                    mixes(key, column, other) || is_made_from_concealed(table, other);
                tie_with_sources(table, other, key->name,
                                 EVENT_UPDATE | (new_row_guesses ? EVENT_INSERT : 0));
            }
        }
    }
}

/* A new row can guess too, by a key into the column. */
static void check_foreign_key(struct relation *table, const struct foreign_key *key)
{
    bool is_felt = key->enforced || key == ownership_parent_key(table);
    for (size_t i = 0; i < key->column_count; i++) {
        if (is_secret(key->parent, key->parent_columns[i]))
            tie_with_sources(table, key->columns[i], key->name, EVENT_INSERT | EVENT_UPDATE);
        if (is_secret(table, key->columns[i]) && table->access != ACCESS_NONE && is_felt &&
            !relation_accepts(table, key->name)) {
            tie(key->parent, key->parent_columns[i]->name, key->name, EVENT_UPDATE);
            tie_deletes(key->parent, key->name);
        }
    }
}

static void check_foreign_keys(struct classifier *classifier, struct relation *table)
{
    (void)classifier;
    for (size_t i = 0; i < table->key_count; i++)
        check_foreign_key(table, &table->keys[i]);
    /* `references` makes one that has no constraint. */
    if (ownership_parent_key(table))
        check_foreign_key(table, ownership_parent_key(table));
}

/* Whether a changed row still meets `level <= clearance` tells the one from the other. */
static void check_conditions(struct classifier *classifier, struct relation *table)
{
    (void)classifier;
    const struct foreign_key *key = table->ownership ? table->ownership->conditions : NULL;
    bool has_secret = false;
    for (size_t i = 0; key && i < key->column_count; i++)
        has_secret |= is_secret(table, key->columns[i]);
    for (size_t i = 0; has_secret && i < key->column_count; i++)
        tie(table, key->columns[i]->name, "its `visible_when` or `shared_when`", EVENT_UPDATE);
}

void concealment_classify(struct classifier *classifier)
{
    struct catalog *catalog = classifier->catalog;
    for (size_t i = 0; i < catalog->relations.count; i++)
        apply_rules(classifier, catalog->relations.items[i], catalog->relations.items[i]);
    if (!catalog->conceals_columns)
        return;
    static void (*const passes[])(struct classifier *, struct relation *) = {
        hide_copies,       check_family,       hide_sequences,  check_masks,
        check_unique_keys, check_foreign_keys, check_conditions};
    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        for (size_t i = 0; i < catalog->relations.count; i++)
            passes[pass](classifier, catalog->relations.items[i]);
    }
    for (size_t i = 0; i < catalog->parts.count; i++) {
        check_partition_key(classifier, &catalog->parts.items[i]);
        check_constraint(catalog, &catalog->parts.items[i]);
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < catalog->parts.count; i++)
            changed |= check_view(catalog, &catalog->parts.items[i]);
    }
}
