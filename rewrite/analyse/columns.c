/*
 * Resolves column references by the server's rules. A name that cannot be resolved is left for the
 * server to report, and counts meanwhile as reading everything that it might.
 */
#include "rewrite/analyse/columns.h"

#include <string.h>

#include "common/spelling.h"
#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/concealed.h"
#include "rewrite/analyse/references.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

static oid system_column_type(const char *name)
{
    static const struct {
        const char *name;
        oid type;
    } columns[] = {{"ctid", TYPE_TID}, {"tableoid", TYPE_OID}, {"xmin", TYPE_XID},
                   {"xmax", TYPE_XID}, {"cmin", TYPE_CID},     {"cmax", TYPE_CID}};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (strcmp(columns[i].name, name) == 0)
            return columns[i].type;
    }
    return 0;
}

/* A catalog has become a subquery, which has no system columns; but clients ask for this one. */
static bool is_catalog_tableoid(const struct item *item, const char *name)
{
    return item && item->relation && item->relation->access == ACCESS_SYSTEM &&
           item->relation->kind == 'r' && name && strcmp(name, "tableoid") == 0 &&
           !outputs_find(item->columns, name);
}

static void supply_tableoid(struct text *text, const PgQuery__ColumnRef *reference,
                            struct value *value)
{
    size_t first = token_at(text, reference->location);
    FACT(text, CATALOG_OID, ((struct range){first, first + 2 * reference->n_fields - 1}),
         .item = value->item);
    value->traits |= TRAIT_RENAMED;
    value->item = NULL;
}

/* An ambiguous name is the server's error, so the first of several will do. */
static bool find_column(struct item *item, const char *name, struct value *value)
{
    struct analysis *analysis = item->level->text->analysis;
    for (size_t i = 0; i < item->columns.count; i++) {
        if (strcmp(item->columns.items[i].name, name) == 0) {
            *value = item->columns.items[i].value;
            analysis_note_type(analysis, value->type);
            return true;
        }
    }
    bool is_table = item->kind == ITEM_TABLE || (item->concealing && !item->columns_visible);
    if ((!is_table && !is_catalog_tableoid(item, name)) || !system_column_type(name))
        return false;
    item->needs_identity = item->uses_system_column = true;
    *value = (struct value){.type = system_column_type(name),
                            .traits = TRAIT_VARIES,
                            .reads = set_of(analysis, item),
                            .item = item};
    /* A lock or a write changes xmax, cmin and cmax in place, whatever the snapshot. */
    if (strcmp(name, "ctid") != 0 && strcmp(name, "tableoid") != 0)
        value->traits |= TRAIT_UNSTEADY;
    return true;
}

/* All of an item's columns as one value. */
static struct value whole_item(struct item *item)
{
    struct analysis *analysis = item->level->text->analysis;
    struct value value = {.traits = TRAIT_VARIES | TRAIT_IN_PLACE};
    if (item->kind != ITEM_JOIN)
        value.reads = set_of(analysis, item);
    for (size_t i = 0; i < item->columns.count; i++) {
        value_absorb(analysis, &value, &item->columns.items[i].value);
        analysis_note_type(analysis, item->columns.items[i].value.type);
    }
    if (item->columns.open && item->kind == ITEM_JOIN)
        value.reads = set_union(analysis, value.reads, level_visible_items(item->level));
    if (item->columns.open)
        value_may_fail(&value);
    return value;
}

static struct value whole_row(struct level *level, struct item *item,
                              const PgQuery__ColumnRef *reference)
{
    struct text *text = level->text;
    struct value value = whole_item(item);
    value.is_row = item->kind != ITEM_FUNCTION;
    item->needs_identity |= !item->concealing;
    text->analysis->has_whole_row = true;
    /* Forming it computes virtual columns, and fails beyond 1 GB. */
    value.traits |= TRAIT_COSTLESS;
    value_may_fail(&value);
    if (item->concealing)
        concealed_note_row(level, item, reference, &value);
    if (!item->relation || item->concealing)
        return value;
    analysis_note_type(text->analysis, item->relation->row_type);
    if (item->kind == ITEM_TABLE) {
        value.type = item->relation->row_type;
    } else if (item->relation->kind == 'v' && item->relation->access != ACCESS_SYSTEM &&
               reference->n_fields == 1) {
        /* The view has become a subquery, or may yet, and a subquery's rows have no named type. */
        struct range name = range_at(token_at(text, reference->location));
        FACT(text, VIEW_ROW, name, .item = item);
        if (item->nullable_since)
            FACT(text, NULLABLE_ROW, name);
        value.type = item->relation->row_type;
    }
    /* The server looks its fields up by their aliases. */
    for (size_t i = 0; value.type && i < item->columns.count; i++) {
        if (strcmp(item->columns.items[i].name, item->relation->columns[i].name) != 0)
            value.type = 0;
    }
    return value;
}

static struct value anything_in_scope(struct level *level)
{
    struct analysis *analysis = level->text->analysis;
    struct value value = {.traits = TRAIT_VARIES | TRAIT_IN_PLACE};
    for (; level; level = level->parent)
        value.reads = set_union(analysis, value.reads, level_visible_items(level));
    /* It may be a newer server's name for a row, as `old` is in RETURNING. */
    for (size_t i = 0; i < value.reads.count; i++) {
        const struct relation *relation = value.reads.items[i]->relation;
        analysis_note_type(analysis, relation ? relation->row_type : 0);
        value.traits |= whole_item(value.reads.items[i]).traits & TRAIT_UNORDERED_KEY;
    }
    analysis->has_whole_row = true;
    value_may_fail(&value);
    return value;
}

static bool is_in_sight(const struct item *item)
{
    const struct item_list *visible = &item->level->visible;
    return set_contains((struct item_set){visible->items, visible->count}, item);
}

/* A fence that is LATERAL would bring such an item into sight, and so change the name's meaning. */
static void look_past(struct level *level, const char *name, bool as_column)
{
    for (size_t i = 0; i < level->items.count; i++) {
        const struct item *item = level->items.items[i];
        bool matches = as_column ? item->columns.open || outputs_have(item->columns, name)
                                 : item->name && strcmp(item->name, name) == 0;
        level->is_looked_past |= matches && !is_in_sight(item);
    }
}

static struct item *find_item(struct level *level, const char *schema, const char *name)
{
    for (; level; level = level->parent) {
        for (size_t i = 0; i < level->visible.count; i++) {
            struct item *item = level->visible.items[i];
            if (!item->name_visible || strcmp(item->name, name) != 0)
                continue;
            if (!schema ||
                (item->relation && !item->has_alias && strcmp(item->relation->schema, schema) == 0))
                return item;
        }
        look_past(level, name, false);
    }
    return NULL;
}

/* The item that the fields before the last one name, or NULL. */
static struct item *find_qualifier(struct level *level, const PgQuery__ColumnRef *reference)
{
    struct text *text = level->text;
    size_t count = reference->n_fields;
    const char *name = tree_string(reference->fields[count - 2]);
    const char *schema = count > 2 ? tree_string(reference->fields[count - 3]) : NULL;
    struct item *item = count <= 4 ? find_item(level, schema, name) : NULL;
    if (!schema)
        return item;

    size_t first = token_at(text, reference->location);
    struct range qualifier = {first, first + 2 * (count - 2)};
    if (!item) {
        /* The server would look the table up, and its error would tell whether it exists. */
        refuse(text, reference->location, "42P01", "unknown-column",
               "missing FROM-clause entry for table \"%s\"", name);
    } else if (item->kind == ITEM_TABLE) {
        /* Subqueries and written values may be copied, and a copy would keep the schema. */
        item->needs_identity |=
            item->level != level || (text->analysis->statement.flags & STATEMENT_WRITES);
        LIST_ADD(text->analysis->arena, item->schemas, qualifier);
    } else if (find_item(level, NULL, name) == item) {
        FACT(text, LOST_SCHEMA, qualifier);
    } else {
        refusal_hint(refuse(text, reference->location, SQLSTATE_NOT_SUPPORTED, "hidden-name",
                            "another FROM item is also named \"%s\"", name),
                     "Give this one an alias.");
    }
    return item;
}

static void suggest_column(struct analysis *analysis, const struct item *item, const char *name)
{
    const char **names = arena_alloc(analysis->arena, item->columns.count, sizeof *names);
    for (size_t i = 0; i < item->columns.count; i++)
        names[i] = item->columns.items[i].name;
    const char *nearest = spelling_nearest(name, names, item->columns.count);
    if (nearest)
        refusal_hint(&analysis->refusal, "Perhaps you meant to reference the column \"%s.%s\".",
                     item->name, nearest);
}

static struct value qualified_column(struct level *level, const PgQuery__ColumnRef *reference)
{
    struct item *item = find_qualifier(level, reference);
    const char *name = tree_string(reference->fields[reference->n_fields - 1]);
    struct value value;
    if (item && !name)
        return whole_row(level, item, reference);
    if (item && find_column(item, name, &value))
        return value;

    /* `t.f` may be the call f(t). */
    struct analysis *analysis = level->text->analysis;
    bool was_refused = analysis->refused;
    const char *missing =
        item && !item->columns.open
            ? sql_printf(analysis, "column %s.%s does not exist", item->name, name)
            : NULL;
    unsigned traits = name ? calls_check_field(level->text, name, reference->location, missing) : 0;
    if (missing && !was_refused && analysis->refused)
        suggest_column(analysis, item, name);
    value = item ? whole_row(level, item, reference) : anything_in_scope(level);
    value.type = 0;
    value.is_row = false;
    value.traits |= traits;
    value_may_fail(&value);
    return value;
}

static struct value unqualified_column(struct level *level, const PgQuery__ColumnRef *reference)
{
    struct text *text = level->text;
    const char *name = tree_string(reference->fields[0]);
    struct value maybe = {0}; /* the items on the way whose columns are not all known */
    struct value value = {0};
    bool found = false;
    const struct level *found_at = NULL;
    for (struct level *at = level; at && !found; at = at->parent) {
        struct value here = {0};
        for (size_t i = 0; i < at->visible.count && !found; i++) {
            struct item *item = at->visible.items[i];
            found = item->columns_visible && find_column(item, name, &value);
            if (!found && item->columns_visible && item->columns.open) {
                struct value unknown = whole_item(item);
                value_absorb(text->analysis, &here, &unknown);
            }
        }
        if (!found) {
            value_absorb(text->analysis, &maybe, &here);
            look_past(at, name, true);
        }
        found_at = found ? at : NULL;
    }

    struct item *item = found ? NULL : find_item(level, NULL, name);
    if (text->analysis->catalog->conceals_columns)
        concealed_note_bare_name(level, reference, found_at,
                                 found || item || maybe.reads.count ? &value : NULL);
    if (item)
        value = whole_row(level, item, reference);
    else if (!found && !maybe.reads.count)
        value = anything_in_scope(level);
    else if (!found)
        value = (struct value){0};
    if (!maybe.reads.count)
        return value;
    value_absorb(text->analysis, &maybe, &value);
    value_may_fail(&maybe);
    return maybe;
}

struct value columns_reference(struct level *level, const PgQuery__ColumnRef *reference)
{
    references_note(level, reference, false);
    const char *name = tree_string(reference->fields[reference->n_fields - 1]);
    struct value value = reference->n_fields > 1 ? qualified_column(level, reference)
                         : name                  ? unqualified_column(level, reference)
                                                 : anything_in_scope(level);
    if (reference->n_fields == 1)
        value.traits |= TRAIT_UNQUALIFIED;
    if (is_catalog_tableoid(value.item, name))
        supply_tableoid(level->text, reference, &value);
    concealed_note_column(level, reference, &value);
    return value;
}

static void add_columns(struct analysis *analysis, struct item *item, struct outputs *out)
{
    for (size_t i = 0; i < item->columns.count; i++) {
        LIST_ADD(analysis->arena, *out, item->columns.items[i]);
        analysis_note_type(analysis, item->columns.items[i].value.type);
    }
    if (item->columns.open) {
        LIST_ADD(analysis->arena, *out, (struct output){"", whole_item(item)});
        out->open = true;
    }
}

void columns_expand_star(struct level *level, const PgQuery__ColumnRef *star, bool is_listed,
                         struct outputs *out)
{
    struct analysis *analysis = level->text->analysis;
    text_mark_analysed(level->text, &star->base);
    references_note(level, star, true);
    if (star->n_fields == 1) {
        struct item_list items = {0};
        for (size_t i = 0; i < level->visible.count; i++) {
            if (!level->visible.items[i]->columns_visible)
                continue;
            add_columns(analysis, level->visible.items[i], out);
            LIST_ADD(analysis->arena, items, level->visible.items[i]);
        }
        concealed_note_star(level, star, (struct item_set){items.items, items.count}, is_listed);
        return;
    }
    struct item *item = find_qualifier(level, star);
    if (item) {
        add_columns(analysis, item, out);
        concealed_note_star(level, star, set_of(analysis, item), is_listed);
    } else {
        LIST_ADD(analysis->arena, *out, (struct output){"", anything_in_scope(level)});
        out->open = true;
    }
}
