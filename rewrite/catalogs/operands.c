#include "rewrite/catalogs/operands.h"

#include <string.h>

#include "rewrite/catalogs/columns.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/qualified_name.h"

void operand_note(const struct operand *operand, struct object_operand object)
{
    /* A set's test costs more than the rest of a short query does. */
    const char *own =
        object.set ? catalogs_column_set(operand->text, operand->node, operand->value) : NULL;
    if (own && (strcmp(own, object.set) == 0 || strcmp(object.set, "anything") == 0))
        return;
    struct object_operand *noted = ARENA_NEW(operand->text->analysis->arena, struct object_operand);
    *noted = object;
    FACT(operand->text, OBJECT, operand->range, .object = noted);
}

struct search {
    const struct catalog *catalog;
    bool has_column;
    bool has_aggregate;
    bool has_window_or_set;
};

static void search_calls(const Message *wrapped, void *context)
{
    struct search *search = context;
    const Message *message = tree_unwrap(wrapped);
    if (!message || MESSAGE_IS(message, select_stmt))
        return;
    search->has_column |= MESSAGE_IS(message, column_ref);
    if (MESSAGE_IS(message, func_call)) {
        const PgQuery__FuncCall *call = (const PgQuery__FuncCall *)message;
        const char *name = qualified_name_of(call->funcname, call->n_funcname).name;
        for (const struct function *function = catalog_functions(search->catalog, name); function;
             function = function->next_of_name) {
            search->has_window_or_set |= call->over || function->returns_set;
            search->has_aggregate |= function->kind == 'a';
        }
    }
    tree_each_child(message, search_calls, search);
}

/* An aggregate stays with the query whose columns it reads; one that reads none would move. */
static bool fits_subquery(const struct operand *operand)
{
    struct search search = {.catalog = operand->text->analysis->catalog};
    search_calls(&operand->node->base, &search);
    return !search.has_window_or_set && (search.has_column || !search.has_aggregate);
}

/* For the forms that evaluate the operand in a subquery. */
static void bind(const struct operand *operand, enum object_form form, const struct naming *naming)
{
    struct text *text = operand->text;
    int32_t offset = token_offset(text, operand->range.first);
    if (form != OBJECT_OIDS && !naming->lookup_sql && strcmp(naming->name, "database") != 0)
        refusal_hint(refuse(text, offset, SQLSTATE_NOT_SUPPORTED, "object-name",
                            "a name with argument types must be a string literal"),
                     "Write it in quotes, or pass an oid.");
    if (!fits_subquery(operand))
        refusal_hint(refuse(text, offset, SQLSTATE_NOT_SUPPORTED, "object-name",
                            "objects cannot be named directly by a window function, a "
                            "set-returning function or an aggregate of constants"),
                     "Compute the names in a subquery first.");
    operand_note(operand, (struct object_operand){form, .naming = naming});
    operand->whole->traits |= TRAIT_VARIES | TRAIT_SUBQUERY | TRAIT_COSTLESS;
    value_may_fail(operand->whole);
}

static bool is_number(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    return type && type->category == 'N';
}

/* The operand's text, when that can be looked up now. */
static const char *known_name(const struct operand *operand, const struct naming *naming)
{
    return naming->find ? literal_string(operand->text, operand->node) : NULL;
}

static void keep_literal(const struct operand *operand, const struct naming *naming,
                         const char *written)
{
    if (*written && !written[strspn(written, "0123456789")]) {
        OPERAND(operand, OID, .set = naming->set);
        return;
    }
    oid id = naming->find(operand->text, written);
    /* Both are ways to write oid 0. */
    if (id || strcmp(written, strcmp(naming->name, "role") == 0 ? "public" : "-") == 0)
        OPERAND(operand, FOUND, .id = id);
    else
        naming_refuse(operand->text, tree_location(tree_unwrap(&operand->node->base)), naming,
                      written);
}

void operand_keep_object(const struct operand *operand, const struct naming *naming)
{
    const char *written = known_name(operand, naming);
    oid type = operand->value->type;
    if (written)
        keep_literal(operand, naming, written);
    else if (operand->value->is_null || is_number(operand->text->analysis->catalog, type) ||
             (!type && (!naming->lookup_sql || !fits_subquery(operand))))
        OPERAND(operand, OID, .set = naming->set);
    else
        bind(operand, OBJECT_NAME, naming);
}

void operand_keep_objects(const struct operand *operand, const struct naming *naming)
{
    const struct catalog *catalog = operand->text->analysis->catalog;
    const struct type *array = catalog_type_by_id(catalog, operand->value->type);
    bind(operand, array && is_number(catalog, array->element) ? OBJECT_OIDS : OBJECT_NAMES, naming);
}

void operand_keep_name(const struct operand *operand, const struct naming *naming)
{
    const char *written = known_name(operand, naming);
    if (written)
        OPERAND(operand, FOUND_OR_NULL, .naming = naming,
                .id = naming->find(operand->text, written));
    else
        bind(operand, OBJECT_NAME_OR_NULL, naming);
}
