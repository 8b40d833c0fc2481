#include "rewrite/statement/verify_fields.h"

#include <string.h>

static bool is_forbidden_call(const struct catalog *catalog, const char *name)
{
    bool forbidden = false;
    for (const struct function *function = catalog_functions(catalog, name); function;
         function = function->next_of_name) {
        if (!function->argument_count || function->argument_count - function->default_count > 1)
            continue;
        if (function->allowed)
            return false;
        forbidden = true;
    }
    return forbidden;
}

static bool defines(Node *const *columns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        const char *own = NODE_IS(columns[i], COLUMN_DEF) ? columns[i]->column_def->colname
                                                          : tree_string(columns[i]);
        if (strcmp(own, name) == 0)
            return true;
    }
    return false;
}

/* Clients cannot choose the names of a catalog's outputs and fields. */
static bool is_catalog_field(const struct analysis *analysis, const char *called, const char *name)
{
    for (const struct function *function = catalog_functions(analysis->catalog, called); function;
         function = function->next_of_name) {
        for (size_t i = 0; i < function->output_count; i++) {
            if (strcmp(function->output_names[i], name) == 0)
                return true;
        }
        const struct relation *row = catalog_fields(analysis->catalog, function->result);
        if (row && relation_column(row, name))
            return true;
    }
    for (size_t i = 0; i < analysis->relations.count; i++) {
        if (relation_column(analysis->relations.items[i], name))
            return true;
    }
    return false;
}

/* NULL when the item is no plain call. */
static const char *called_name(const PgQuery__RangeFunction *item)
{
    const Node *first = item->functions[0]->list->items[0];
    if (!NODE_IS(first, FUNC_CALL))
        return NULL;
    return tree_string(first->func_call->funcname[first->func_call->n_funcname - 1]);
}

static bool may_call(const struct analysis *analysis, const PgQuery__RangeFunction *item,
                     const char *field)
{
    const char *called = called_name(item);
    return !(item->alias && defines(item->alias->colnames, item->alias->n_colnames, field)) &&
           !defines(item->coldeflist, item->n_coldeflist, field) &&
           !is_catalog_field(analysis, called ? called : "", field);
}

void verify_fields_note(struct field_uses *uses, struct analysis *analysis, const Message *message)
{
    if (MESSAGE_IS(message, range_function))
        LIST_ADD(analysis->arena, uses->functions, (const PgQuery__RangeFunction *)message);
    else if (MESSAGE_IS(message, column_ref) && ((const PgQuery__ColumnRef *)message)->n_fields > 1)
        LIST_ADD(analysis->arena, uses->references, (const PgQuery__ColumnRef *)message);
}

void verify_fields(const struct text *text, const struct field_uses *uses)
{
    for (size_t i = 0; uses->functions.count && i < uses->references.count; i++) {
        const PgQuery__ColumnRef *reference = uses->references.items[i];
        const char *qualifier = tree_string(reference->fields[reference->n_fields - 2]);
        const char *field = tree_string(reference->fields[reference->n_fields - 1]);
        if (!field || !is_forbidden_call(text->analysis->catalog, field))
            continue;
        for (size_t k = 0; k < uses->functions.count; k++) {
            const PgQuery__RangeFunction *item = uses->functions.items[k];
            const char *name = item->alias ? item->alias->aliasname : called_name(item);
            if ((name && strcmp(name, qualifier) != 0) || !may_call(text->analysis, item, field))
                continue;
            refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "hidden-name",
                                "\"%s.%s\" could be read as a call on a function's result",
                                qualifier, field),
                         "Give each item in FROM a name of its own, and list the function's "
                         "columns in its alias.");
            return;
        }
    }
}
