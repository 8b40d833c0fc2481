#include "policy/concealed.h"

#include <stdio.h>
#include <string.h>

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

struct relation *part_relation(const struct catalog *catalog, const struct part *part, size_t index)
{
    return strcmp(part->mentioned_kinds[index], "pg_class") == 0
               ? catalog_relation_by_id(catalog, part->mentioned[index])
               : NULL;
}

struct relation *part_view(const struct catalog *catalog, const struct part *part)
{
    return strcmp(part->kind, "view_definition") == 0 ? catalog_relation_by_id(catalog, part->id)
                                                      : NULL;
}

struct column *part_column(const struct catalog *catalog, const struct part *part, size_t index)
{
    return column_numbered(part_relation(catalog, part, index),
                           (int32_t)part->mentioned_columns[index]);
}

bool part_mentions_whole_row(const struct part *part)
{
    for (size_t i = 0; i < part->mention_count; i++) {
        if ((int32_t)part->mentioned_columns[i] == MENTIONS_WHOLE_ROW)
            return true;
    }
    return false;
}

bool part_mentions_hidden_column(const struct catalog *catalog, const struct part *part)
{
    if (!catalog->conceals_columns)
        return false;
    for (size_t i = 0; i < part->mention_count; i++) {
        const struct column *column = part_column(catalog, part, i);
        if (column && column->is_hidden)
            return true;
    }
    /* A view's definition also makes the view's own columns. */
    const struct relation *view = part_view(catalog, part);
    return view && view->conceals_columns;
}

bool column_is_made_from(const struct column *column, const struct column *source)
{
    char field[sizeof ":varattno -32768 "];
    snprintf(field, sizeof field, ":varattno %d ", source->number);
    return column->generated && column->default_tree && strstr(column->default_tree, field);
}

bool column_is_made_from_concealed(const struct relation *relation, const struct column *column)
{
    for (size_t i = 0; column->generated && i < relation->column_count; i++) {
        if (column_is_concealed(&relation->columns[i]) &&
            column_is_made_from(column, &relation->columns[i]))
            return true;
    }
    return false;
}

bool column_is_secret(const struct relation *table, const struct column *column)
{
    return column && column_is_concealed(column) && column != ownership_tenant_column(table);
}
