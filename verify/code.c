/*
 * Guarantees that only allowed code runs. The tree has an oid for each call, however it was spelt:
 * `c.neighbour`, an overload and an implicit cast are all plain calls here.
 *
 * Some code is found only later, by a value's type, and is in no node:
 *
 *     SELECT '{1}'::checked_domain[]           runs the domain's constraint
 *     SELECT to_json(t.mood) FROM t            runs a cast from that type to json
 *     SELECT t.mood FROM t UNION SELECT ...    runs a cast to the common type
 *
 * So types are confirmed too. The comparisons behind a sort are an operator class's, which only a
 * superuser can make, and are trusted as a type's input function is.
 */
#include "verify/code.h"

#include <string.h>

#include "common/words.h"
#include "policy/concealed.h"
#include "verify/objects.h"

struct types {
    struct verifier *verifier;
    struct map used;  /* all that the statement has, with the types inside them */
    struct map given; /* by the signature of an allowed function, or by a table that is written */
    LIST_OF(oid) made;
};

static bool holds(const struct map *set, oid id)
{
    return map_get(set, &id, sizeof id) != NULL;
}

static void add_type(const struct catalog *catalog, struct map *set, oid id)
{
    struct type *type = catalog_type_by_id(catalog, id);
    if (!type || id < FIRST_USER_OID || map_put(set, &id, sizeof id, type))
        return;
    add_type(catalog, set, type->element);
    add_type(catalog, set, type->base);
    const struct relation *fields = catalog_relation_by_id(catalog, type->relation);
    for (size_t i = 0; fields && i < fields->column_count; i++)
        add_type(catalog, set, fields->columns[i].type);
}

static bool is_allowed_cast(const struct catalog *catalog, const struct function *function)
{
    for (size_t i = 0; i < catalog->casts.count; i++) {
        if (catalog->casts.items[i].function == function && catalog->casts.items[i].allowed)
            return true;
    }
    return false;
}

static void confirm_function(struct types *types, const struct node *call, oid id)
{
    struct verifier *verifier = types->verifier;
    const struct catalog *catalog = verifier->catalog;
    const struct function *function = catalog_function_by_id(catalog, id);
    if (!function) {
        reject_as_unknown(verifier, "a function");
        return;
    }
    int64_t format = node_number(call, F_funcformat);
    bool is_cast = format == COERCE_EXPLICIT_CAST || format == COERCE_IMPLICIT_CAST;
    bool samples = node_is(call, T_TABLESAMPLECLAUSE) && id < FIRST_USER_OID;
    /* A key's check copies a text with these, which leaves its collation behind. */
    bool copies = id < FIRST_USER_OID && words_contain("textin textout", function->name);
    if (!function->allowed && !samples && !copies &&
        !(is_cast && is_allowed_cast(catalog, function)) &&
        !(id < FIRST_USER_OID && objects_allow_call(verifier, call, function)))
        reject(verifier, "function %s.%s is not allowed", function->schema, function->name);
    /* Two of these change stable values during a scan, and three can move between fetches. */
    if (verifier->relies_on_gate &&
        words_contain("set_config set_limit statement_timestamp current_schemas pg_my_temp_schema",
                      function->name))
        reject(verifier, "with %s, an operand could pass its gate and fail later", function->name);
    add_type(catalog, &types->given, function->result);
    for (size_t i = 0; i < function->argument_count; i++)
        add_type(catalog, &types->given, function->arguments[i]);
    for (size_t i = 0; i < function->output_count; i++)
        add_type(catalog, &types->given, function->output_types[i]);
}

static void confirm_operator(struct verifier *verifier, oid id)
{
    const struct operator_entry *entry = catalog_operator_by_id(verifier->catalog, id);
    verifier->verdict.means_denied_operator |= entry && !entry->allowed;
    if (!entry || !entry->allowed)
        reject(verifier, "operator %s is not allowed", entry ? entry->name : "of unknown name");
}

/* The numbers in a field that holds one, or a list of them. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define FOR_EACH_NUMBER(item, field)                                                          \
    for (const struct node *item = (field)->tag == T_LIST ? (field)->first : (field); (item); \
         (item) = (item) == (field) ? NULL : (item)->next)
// NOLINTEND(bugprone-macro-parentheses)

static void confirm_field(struct types *types, const struct node *node, const struct node *field)
{
    struct verifier *verifier = types->verifier;
    bool is_made = !node_is(node, T_FIELDSELECT) && !node_is(node, T_RANGETBLENTRY) &&
                   node_is_field(field, F_consttype, F_paramtype, F_resulttype, F_row_typeid,
                                 F_array_typeid, F_funccoltypes, F_coltypes, F_typid);
    if (is_made || node_is_field(field, F_vartype, F_funcresulttype, F_opresulttype, F_aggtype,
                                 F_wintype, F_resulttype, F_colTypes)) {
        FOR_EACH_NUMBER(type, field) {
            add_type(verifier->catalog, &types->used, token_number(type));
            if (is_made && token_number(type) >= FIRST_USER_OID)
                LIST_ADD(verifier->arena, types->made, token_number(type));
        }
    } else if (node_is_field(field, F_funcid, F_aggfnoid, F_winfnoid, F_tsmhandler)) {
        confirm_function(types, node, token_number(field));
    } else if (node_is_field(field, F_opno, F_opnos, F_cycle_mark_neop)) {
        FOR_EACH_NUMBER(id, field)
            confirm_operator(verifier, token_number(id));
    }
}

static void confirm_node(struct types *types, const struct node *node)
{
    objects_confirm_value(types->verifier, node);
    FOR_EACH(child, node) {
        if (child->field && child->tag >= T_LIST)
            confirm_field(types, node, child);
        if (child->tag <= T_LIST && !(child->marks & (MARK_COPY | MARK_TABLES_CODE)) &&
            (child->tag == T_VAR || !(child->marks & MARK_POLICY)))
            confirm_node(types, child);
    }
}

static void confirm_types(struct types *types)
{
    struct verifier *verifier = types->verifier;
    const struct catalog *catalog = verifier->catalog;
    for (size_t i = 0; i < verifier->written.count; i++)
        add_type(catalog, &types->given, verifier->written.items[i]->row_type);
    for (size_t i = 0; i < types->made.count; i++) {
        const struct type *type = catalog_type_by_id(catalog, types->made.items[i]);
        if (!type || type_holds_hidden(catalog, type->id) ||
            (!holds(&types->given, type->id) &&
             (!type->allowed || catalog_denied_domain_check(catalog, type->id))))
            reject(verifier, "type %s is not allowed", type ? type->name : "of unknown name");
    }
    for (size_t i = 0; types->used.count && i < catalog->casts.count; i++) {
        const struct cast *cast = &catalog->casts.items[i];
        if (!cast->allowed &&
            (cast->source < FIRST_USER_OID || holds(&types->used, cast->source)) &&
            (cast->target < FIRST_USER_OID || holds(&types->used, cast->target)))
            reject(verifier, "a cast could run %s, which is not allowed", cast->function->name);
    }
}

void code_confirm(struct verifier *verifier, const struct node *root)
{
    struct types types = {.verifier = verifier};
    verifier->root = root;
    confirm_node(&types, root);
    confirm_types(&types);
    map_free(&types.used, NULL);
    map_free(&types.given, NULL);
}
