/*
 * Guarantees that no function describes a hidden object, and that no value prints the name of one.
 *
 * A regclass and its kin are checked where they are made, so whatever only passes one on needs no
 * check. The server also makes them with no cast in the tree:
 *
 *     SELECT 16500 UNION SELECT NULL::regclass
 *     SELECT json_populate_record(ROW(NULL::regclass), '{"f1": 16500}')
 *
 * Assumes that a stored column of such a type, and a function that the policy lists, may tell what
 * they hold.
 */
#include "verify/objects.h"

#include <string.h>

#include "common/words.h"
#include "policy/object_functions.h"
#include "policy/ownership.h"
#include "verify/conditions.h"
#include "verify/constants.h"
#include "verify/objects_settings.h"
#include "verify/objects_shown.h"

const struct relation *objects_open_catalog(const struct verifier *verifier, struct node *query)
{
    const struct relation *relation = shown_relation_of(verifier, query);
    /* Its text now holds an address of its own, so that it looks like no other query. */
    if (relation)
        *query = (struct node){T_QUERY,
                               MARK_WALKED,
                               .length = sizeof *relation,
                               .text = (const char *)relation,
                               .field = query->field,
                               .place = query->place,
                               .next = query->next};
    return relation;
}

void objects_note_column(const struct verifier *verifier, struct node *var,
                         const struct effects *value)
{
    const char *set =
        value->table ? object_column_set(value->table->relation, value->column) : NULL;
    var->set = set ? (uint8_t)shown_set(verifier->request->ruleset->shown, set)->number : 0;
}

/* For regclass and its kin, or an array of one, or a domain. */
static const char *set_of_type(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    if (type && type->element)
        return set_of_type(catalog, type->element);
    return type && type->id < FIRST_USER_OID ? object_type_set(type->name) : NULL;
}

static bool names_objects(const struct catalog *catalog, oid id)
{
    return id && (set_of_type(catalog, id) || catalog_type_names_objects(catalog, id));
}

/* The x of `x::regclass::text`, for any such type of that set; or NULL. */
static struct node *printed(const struct verifier *verifier, const struct node *name,
                            const char *set)
{
    struct node *value = node_is(name, T_COERCEVIAIO) ? node_field(name, F_arg) : NULL;
    const char *own = set_of_type(verifier->catalog, node_type(value));
    return own && strcmp(own, set) == 0 && node_type(name) == TYPE_TEXT ? value : NULL;
}

static const struct relation *relation_in(const struct verifier *verifier, struct node *node)
{
    const struct node *datum = constant_datum(verifier, constant_in(node));
    oid id = 0;
    if (datum && datum->length >= sizeof id)
        memcpy(&id, datum->text, sizeof id);
    return catalog_relation_by_id(verifier->catalog, id);
}

/* A sequence that tenants may draw on, or `pg_get_serial_sequence(<an owned table>, ...)`. */
static bool allows_sequence(struct verifier *verifier, struct node *argument)
{
    if (calls_built_in(verifier, argument, "regclass") &&
        calls_built_in(verifier, node_argument(argument, 0), "pg_get_serial_sequence")) {
        const struct node *name = node_argument(node_argument(argument, 0), 0);
        const struct relation *table = relation_in(verifier, printed(verifier, name, "pg_class"));
        argument->marks |= MARK_UNSEEN;
        return table && relation_is_owned(table) && !table->conceals_sequence;
    }
    const struct relation *sequence = relation_in(verifier, argument);
    return sequence && sequence->access == ACCESS_SEQUENCE;
}

/* `array_to_string(<oids>, ' ')::oidvector`. With no space, two oids would make a third. */
static bool is_shown_vector(const struct verifier *verifier, const struct node *vector,
                            const char *set)
{
    const struct node *call = node_is(vector, T_COERCEVIAIO) ? node_field(vector, F_arg) : NULL;
    const char *separator = constant_text(verifier, node_argument(call, 1));
    return calls_built_in(verifier, call, "array_to_string") && !node_argument(call, 2) &&
           separator && strcmp(separator, " ") == 0 &&
           shown_holds_value(verifier, node_argument(call, 0), set);
}

bool objects_allow_call(struct verifier *verifier, const struct node *call,
                        const struct function *function)
{
    struct node *first = node_argument(call, 0);
    if (strcmp(function->name, "nextval") == 0)
        return verifier->request->may_write && allows_sequence(verifier, first);
    if (strcmp(function->name, "currval") == 0)
        return shown_holds_value(verifier, first, "pg_class");
    const struct object_function *entry = object_function(function->name);
    if (!entry)
        return settings_allow_call(verifier, call, function->name);
    size_t position = entry->position;
    switch (entry->takes) {
    case TAKES_NO_OBJECT:
        return true;
    case TAKES_NAME:
        return (call->marks & MARK_UNSEEN) || constant_is_null(first) ||
               shown_holds_value(verifier, printed(verifier, first, entry->set), entry->set);
    case TAKES_OIDVECTOR:
        return is_shown_vector(verifier, first, entry->set);
    case TAKES_ROLE_TOO:
        position = function->argument_count > entry->arguments;
        if (position && !shown_holds_value(verifier, first, "pg_authid"))
            return false;
        break;
    default:
        /* Roles have their comments in the same catalog as databases. */
        if (strcmp(function->name, "shobj_description") == 0 &&
            shown_holds_value(verifier, first, "pg_authid"))
            return true;
    }
    return shown_holds_value(verifier, node_argument(call, position), entry->set);
}

/* A name may be looked up freely when the result goes, as an oid, straight into a set's test. */
static void mark_lookups(const struct verifier *verifier, struct node *node)
{
    if (node_is(node, T_CASEEXPR)) {
        FOR_EACH(when, node_field(node, F_args))
            mark_lookups(verifier, node_field(when, F_result));
        mark_lookups(verifier, node_field(node, F_defresult));
    } else if (node_is(node, T_RELABELTYPE) && node_type(node) == TYPE_OID) {
        mark_lookups(verifier, node_field(node, F_arg));
    } else if (node && set_of_type(verifier->catalog, node_type(node))) {
        node->marks |= MARK_UNSEEN;
    }
}

/* A tenant that writes such a column can store any number in it, and read that back. */
static bool is_written_type(const struct verifier *verifier, oid type)
{
    for (size_t i = 0; i < verifier->written.count; i++) {
        const struct relation *table = verifier->written.items[i];
        for (size_t n = 0; n < table->column_count; n++) {
            if (catalog_base_type(verifier->catalog, table->columns[n].type) == type)
                return !catalog_type_names_objects(verifier->catalog, type);
        }
    }
    return false;
}

static bool makes_only_shown(const struct verifier *verifier, const struct node *node, oid type)
{
    const char *set = set_of_type(verifier->catalog, type);
    struct node *from = node_field(node, F_arg);
    if (node_is(node, T_CONST))
        return shown_holds_value(verifier, node, set);
    if (node_is(node, T_PARAM))
        return node_number(node, F_paramkind) == PARAM_SUBLINK;
    if (node_is(node, T_FUNCEXPR))
        return node_number(node, F_funcformat) != COERCE_EXPLICIT_CAST &&
               node_number(node, F_funcformat) != COERCE_IMPLICIT_CAST;
    if (node_is(node, T_ARRAYCOERCEEXPR) && node_is(node_field(node, F_elemexpr), T_RELABELTYPE))
        node_field(node, F_elemexpr)->marks |= MARK_UNSEEN;
    else if (!node_is(node, T_RELABELTYPE))
        return !node_is(node, T_COERCEVIAIO);
    return (set && set == set_of_type(verifier->catalog, node_type(from))) ||
           shown_holds_value(verifier, from, set);
}

/* The server casts each arm of a UNION or the like to the common type. */
static bool arms_have_type(const struct node *query, size_t index, oid type)
{
    FOR_EACH(arm, node_field(query, F_rtable)) {
        const struct node *subquery = node_field(arm, F_subquery);
        const struct node *value =
            node_field(node_item(node_field(subquery, F_targetList), index), F_expr);
        if (subquery && node_type(value) != type && !constant_is_null(value))
            return false;
    }
    return true;
}

static bool holds_naming_value(const struct catalog *catalog, const struct node *node)
{
    FOR_EACH(child, node) {
        if (child->tag <= T_LIST && holds_naming_value(catalog, child))
            return true;
    }
    return catalog_type_names_objects(catalog, node_type(node));
}

/* These read text into the fields of their first argument, which an anonymous row does not list. */
static bool fills_naming_row(const struct verifier *verifier, const struct node *node)
{
    const struct function *function = catalog_function_by_id(
        verifier->catalog, node_number(node, node_is(node, T_OPEXPR) ? F_opfuncid : F_funcid));
    if (!function || !strstr(function->name, "populate_record"))
        return false;
    oid type = node_type(node_argument(node, 0));
    return type && type != TYPE_RECORD ? names_objects(verifier->catalog, type)
                                       : holds_naming_value(verifier->catalog, verifier->root);
}

void objects_confirm_value(struct verifier *verifier, const struct node *node)
{
    const struct catalog *catalog = verifier->catalog;
    if (node_is(node, T_FUNCEXPR))
        mark_lookups(verifier, shown_tested_oid(verifier, node));
    oid type = node_type(node);
    bool is_shown = !names_objects(catalog, type) || (node->marks & MARK_UNSEEN) ||
                    is_written_type(verifier, type) || makes_only_shown(verifier, node, type);
    size_t index = 0;
    FOR_EACH(common, node_field(node_field(node, F_setOperations), F_colTypes)) {
        is_shown &= !names_objects(catalog, token_number(common)) ||
                    arms_have_type(node, index, token_number(common));
        index++;
    }
    /* Columns and results that are read from JSON or XML. */
    FOR_EACH(column, node_field(node, node_is(node, T_TABLEFUNC) ? F_coltypes : F_funccoltypes))
        is_shown &= !names_objects(catalog, token_number(column));
    if (!is_shown || names_objects(catalog, node_number(node, F_typid)) ||
        fills_naming_row(verifier, node))
        reject(verifier, "a value could print the name of a hidden object");
    /* The field's name changed in PostgreSQL 15. */
    if (node_is(node, T_COLLATEEXPR) &&
        !shown_has(verifier->request->ruleset->shown, "pg_collation",
                   node_number(node, F_collOid) | node_number(node, F_collation)))
        reject(verifier, "a collation is out of reach");
}
