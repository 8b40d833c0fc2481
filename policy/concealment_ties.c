#include "policy/concealment_ties.h"

#include <string.h>

#include "common/words.h"
#include "policy/concealed.h"
#include "policy/expression.h"
#include "policy/ownership.h"
#include "policy/tree_text.h"

/* Goes beside the events of a tie. A NULL conflicts with no row and needs no parent. */
enum {
    EXCEPT_NULL = 1
};

/* A write to an ancestor reaches this table's rows, and so its constraints. */
static void tie(struct relation *table, const char *name, const char *constraint, unsigned events)
{
    struct column *column = (struct column *)relation_column(table, name);
    if (!column || column == ownership_tenant_column(table) || relation_accepts(table, constraint))
        return;
    column->tied_by = constraint;
    column->tied_events |= events & EVERY_WRITE_EVENT;
    column->is_tied_as_null |= !(events & EXCEPT_NULL);
    for (size_t i = 0; i < table->parents.count; i++)
        tie(table->parents.items[i], name, constraint, events);
}

/* Whoever writes what a generated column is made from chooses its value. */
static void tie_with_sources(struct relation *table, const struct column *column,
                             const char *constraint, unsigned events)
{
    tie(table, column->name, constraint, events);
    if (column_is_concealed(column) && !column_is_made_from_concealed(table, column))
        return;
    for (size_t i = 0; column->generated && i < table->column_count; i++) {
        if (column_is_made_from(column, &table->columns[i]))
            tie(table, table->columns[i].name, constraint, events & EVERY_WRITE_EVENT);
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
static void check_masks(struct relation *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct policy_expression *mask = table->columns[i].mask;
        bool has_secret = false;
        for (size_t n = 0; mask && n < mask->columns.count; n++)
            has_secret |= column_is_secret(table, mask->columns.items[n]);
        for (size_t n = 0; has_secret && n < mask->columns.count; n++)
            tie_with_sources(table, mask->columns.items[n], table->columns[i].name, EVENT_UPDATE);
    }
}

/*
 * Whether storing this step's result works alike for all values, short of a text of 1 GB. Under
 * NOT NULL, `CASE WHEN guess <> secret THEN 1 END` does not.
 */
static bool cannot_fail(const struct catalog *catalog, const char *node, bool not_null)
{
    const struct function *function =
        catalog_function_by_id(catalog, tree_text_number(node, "funcid"));
    const struct operator_entry *entry =
        catalog_operator_by_id(catalog, tree_text_number(node, ":opno"));
    if (tree_text_is(node, "OPEXPR FUNCEXPR"))
        return function && function->id < FIRST_USER_OID &&
               (words_contain("textcat lower upper btrim ltrim rtrim left right", function->name) ||
                (entry && words_contain("= <> < <= > >=", entry->name)));
    return tree_text_is(node, "VAR CONST RELABELTYPE COALESCEEXPR NULLTEST") ||
           (!not_null && tree_text_is(node, "BOOLEXPR CASEEXPR CASEWHEN"));
}

/* `price - cost` overflows from a price on that tells the cost. */
static void check_generated_columns(const struct catalog *catalog, struct relation *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        bool is_computed_on_write = column->generated != 'v' || column->not_null;
        bool can_fail = false;
        bool has_secret = false;
        for (size_t n = 0; column->generated && n < table->column_count; n++)
            has_secret |= column_is_secret(table, &table->columns[n]) &&
                          column_is_made_from(column, &table->columns[n]);
        for (const char *at = column->default_tree; has_secret && (at = tree_text_next(at)); at++)
            can_fail |= !cannot_fail(catalog, at, column->not_null);
        if (can_fail && is_computed_on_write)
            tie_with_sources(table, column, column->name, EVENT_UPDATE);
    }
}

static void tie_in_partitions(struct relation *table, const char *name, const char *constraint,
                              unsigned events)
{
    const struct column *column = relation_column(table, name);
    if (column)
        tie_with_sources(table, column, constraint, events);
    for (size_t i = 0; table->kind == 'p' && i < table->children.count; i++)
        tie_in_partitions(table->children.items[i], name, constraint, events);
}

/*
 * Even what cannot fail tells something here: `name || secret` fits in an entry only if it
 * compresses, and an entry that is too long fails only where `price > cost` holds. Columns that
 * meet only in AND and OR are not compared with each other.
 */
static void check_index(struct relation *table, const struct computing_index *index)
{
    for (const char *at = index->trees; (at = tree_text_next(at));) {
        if (tree_text_is(at, "BOOLEXPR")) {
            at++;
            continue;
        }
        bool has_secret = false;
        for (size_t i = 0; i < table->column_count; i++)
            has_secret |= column_is_secret(table, &table->columns[i]) &&
                          tree_text_reads(at, &table->columns[i]);
        for (size_t i = 0; has_secret && i < table->column_count; i++) {
            if (tree_text_reads(at, &table->columns[i]))
                tie_in_partitions(table, table->columns[i].name, index->name, EVENT_UPDATE);
        }
        at = tree_text_end(at);
    }
}

static void check_computed(const struct catalog *catalog, struct relation *table)
{
    for (size_t i = 0; i < table->computing_indexes.count; i++)
        check_index(table, &table->computing_indexes.items[i]);
    check_generated_columns(catalog, table);
}

static bool has_secret_among(const struct relation *table, const struct column *const *columns,
                             size_t count)
{
    bool found = false;
    for (size_t i = 0; i < count; i++)
        found |= column_is_secret(table, columns[i]);
    return found;
}

static bool has_own_key_on_secret(const struct relation *parent, const struct relation *partition)
{
    bool found = false;
    for (size_t i = 0; i < partition->unique_keys.count; i++) {
        const struct unique_key *key = &partition->unique_keys.items[i];
        found |= !key->is_inherited &&
                 has_secret_among(partition, key->columns.items, key->columns.count);
    }
    for (size_t i = 0; i < partition->key_count; i++) {
        const struct foreign_key *key = &partition->keys[i];
        bool is_own = true;
        for (size_t n = 0; n < parent->key_count; n++)
            is_own &= !foreign_keys_match(key, &parent->keys[n]);
        found |= is_own && has_secret_among(partition, key->columns, key->column_count);
    }
    for (size_t i = 0; i < partition->referencing_keys.count; i++) {
        const struct foreign_key *key = partition->referencing_keys.items[i];
        found |= has_secret_among(key->child, key->columns, key->column_count);
    }
    return found;
}

/* `lower(secret)` and `WHERE secret IS NULL` take any row. */
static bool index_tests(const struct catalog *catalog, const char *trees,
                        const struct column *column)
{
    bool found = false;
    for (const char *at = trees; (at = tree_text_next(at));) {
        const char *end = tree_text_is(at, "BOOLEXPR") ? at + 1 : tree_text_end(at);
        bool reads = end > at + 1 && tree_text_reads(at, column);
        for (; reads && at && at < end; at = tree_text_next(at + 1))
            found |= !cannot_fail(catalog, at, false) ||
                     (tree_text_is(at, "VAR") && !tree_text_reads(at, column));
        at = end;
    }
    return found;
}

static bool has_own_test(const struct catalog *catalog, const struct relation *parent,
                         const struct relation *partition, const struct column *column)
{
    const struct column *above = relation_column(parent, column->name);
    bool found = !above || column->in_own_check || column->bounds_partitions ||
                 column->not_null != above->not_null ||
                 (column->generated &&
                  (!above->generated || strcmp(column->default_sql, above->default_sql) != 0));
    for (size_t i = 0; i < partition->computing_indexes.count; i++)
        found |= index_tests(catalog, partition->computing_indexes.items[i].trees, column);
    return found;
}

/* What the table itself asks of a secret holds wherever the row goes, so that tells nothing. */
static bool partitions_test_secret(const struct catalog *catalog, const struct relation *table)
{
    bool found = false;
    for (size_t i = 0; !found && i < table->children.count; i++) {
        const struct relation *partition = table->children.items[i];
        found =
            has_own_key_on_secret(table, partition) || partitions_test_secret(catalog, partition);
        for (size_t n = 0; n < partition->column_count; n++)
            found |= column_is_secret(partition, &partition->columns[n]) &&
                     has_own_test(catalog, table, partition, &partition->columns[n]);
    }
    return found;
}

/*
 * Under `PARTITION BY RANGE ((price - cost))`, a row moves or fits nowhere from some price on. And
 * whether it can move to a partition with `CHECK (cost > 100)` tells about the cost under any key.
 */
static void check_partition_key(const struct catalog *catalog, const struct part *part)
{
    if (strcmp(part->kind, "pg_partitioned_table") != 0)
        return;
    struct relation *table = catalog_relation_by_id(catalog, part->id);
    bool has_secret = false;
    for (size_t i = 0; table && i < part->mention_count; i++)
        has_secret |= column_is_secret(table, part_column(catalog, part, i));
    bool moves_tell = table && partitions_test_secret(catalog, table);
    for (size_t i = 0; i < part->mention_count; i++) {
        const struct column *column = part_column(catalog, part, i);
        if (column && has_secret)
            tie_in_partitions(table, column->name, table->name, EVENT_UPDATE);
        else if (column && moves_tell)
            tie_with_sources(table, column, table->name, EVENT_UPDATE);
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
        const struct relation *table = part_relation(catalog, part, i);
        has_secret |= column_is_secret(table, part_column(catalog, part, i));
        is_accepted |= table && relation_accepts(table, part->name);
    }
    for (size_t i = 0; i < part->mention_count; i++) {
        struct relation *table = part_relation(catalog, part, i);
        const struct column *column = part_column(catalog, part, i);
        if (column && has_secret && !is_accepted && is_in_check(table, column->name))
            tie_with_sources(table, column, part->name, EVENT_UPDATE);
        else if (column && has_secret && !is_accepted)
            tie(table, column->name, part->name, EVENT_UPDATE | EXCEPT_NULL);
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
    bool has_whole_row = key->expression_trees && strstr(key->expression_trees, ":varattno 0 ");
    for (size_t i = 0; secret != other && i < key->elements.count; i++) {
        const struct index_element *element = &key->elements.items[i];
        if (!element->column &&
            (!element->sql || has_whole_row ||
             (strstr(element->sql, secret->name) && strstr(element->sql, other->name))))
            return true;
    }
    return false;
}

/* A unique index need not be a constraint. */
static void check_unique_keys(struct catalog *catalog, struct relation *table)
{
    for (size_t i = 0; i < table->unique_keys.count; i++) {
        const struct unique_key *key = &table->unique_keys.items[i];
        for (size_t n = 0; n < key->columns.count; n++) {
            const struct column *column = key->columns.items[n];
            if (column->is_hidden)
                LIST_ADD(&catalog->arena, table->hidden_constraints, key->name);
            for (size_t k = 0; column_is_secret(table, column) && k < key->columns.count; k++) {
                const struct column *other = key->columns.items[k];
                bool new_row_guesses =
                    mixes(key, column, other) || column_is_made_from_concealed(table, other);
                bool null_conflicts =
                    key->nulls_conflict || key->expression_trees || other->in_index_predicate;
                tie_with_sources(table, other, key->name,
                                 EVENT_UPDATE | (new_row_guesses ? EVENT_INSERT : 0) |
                                     (null_conflicts ? 0 : EXCEPT_NULL));
            }
        }
    }
}

/* A new row can guess too, by a key into the column. */
static void check_foreign_key(struct relation *table, const struct foreign_key *key)
{
    bool is_felt = key->enforced || key == ownership_parent_key(table);
    for (size_t i = 0; i < key->column_count; i++) {
        if (column_is_secret(key->parent, key->parent_columns[i]))
            tie_in_partitions(table, key->columns[i]->name, key->name, EVENT_INSERT | EVENT_UPDATE);
        if (column_is_secret(key->child, key->columns[i]) && table->access != ACCESS_NONE &&
            is_felt && !relation_accepts(table, key->name)) {
            tie_in_partitions(key->parent, key->parent_columns[i]->name, key->name, EVENT_UPDATE);
            tie_deletes(key->parent, key->name);
        }
    }
}

static void check_foreign_keys(struct relation *table)
{
    for (size_t i = 0; i < table->key_count; i++)
        check_foreign_key(table, &table->keys[i]);
    /* `referenced_by` and `references` make keys that have no constraint. */
    for (size_t i = 0; i < table->policy_keys.count; i++) {
        if (table->policy_keys.items[i]->role == KEY_POINTS)
            check_foreign_key(table, table->policy_keys.items[i]);
    }
    if (ownership_parent_key(table))
        check_foreign_key(table, ownership_parent_key(table));
}

/* Whether a changed row still meets `level <= clearance` tells the one from the other. */
static void check_conditions(struct relation *table)
{
    const struct foreign_key *key = table->ownership ? table->ownership->conditions : NULL;
    bool has_secret = key && has_secret_among(table, key->columns, key->column_count);
    for (size_t i = 0; has_secret && i < key->column_count; i++)
        tie(table, key->columns[i]->name, "its `visible_when` or `shared_when`", EVENT_UPDATE);
}

void concealment_tie_columns(struct catalog *catalog)
{
    struct relation **tables = catalog->relations.items;
    for (size_t i = 0; i < catalog->relations.count; i++)
        check_computed(catalog, tables[i]);
    for (size_t i = 0; i < catalog->parts.count; i++)
        check_partition_key(catalog, &catalog->parts.items[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        check_masks(tables[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        check_unique_keys(catalog, tables[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        check_foreign_keys(tables[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        check_conditions(tables[i]);
    for (size_t i = 0; i < catalog->parts.count; i++)
        check_constraint(catalog, &catalog->parts.items[i]);
}
