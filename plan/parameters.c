#include "plan/parameters.h"

#include <string.h>

/* Whether a value of the type, or anything in it, could be given to code that is not allowed. */
static bool holds_denied_type(const struct catalog *catalog, oid id)
{
    const struct type *type = id >= FIRST_USER_OID ? catalog_type_by_id(catalog, id) : NULL;
    if (!type)
        return false;
    const struct relation *fields = catalog_relation_by_id(catalog, type->relation);
    for (size_t i = 0; fields && i < fields->column_count; i++) {
        if (holds_denied_type(catalog, fields->columns[i].type))
            return true;
    }
    return type->reaches_denied_code || holds_denied_type(catalog, type->element) ||
           holds_denied_type(catalog, type->base);
}

/* Reading its value would look up a name or run code that is not allowed, or an operator might. */
static bool reaches_too_far(const struct catalog *catalog, const struct type *type)
{
    const struct type *base = catalog_base_entry(catalog, type->id);
    return !base || holds_denied_type(catalog, type->id) ||
           catalog_type_names_objects(catalog, type->id) ||
           (base->relation && base->id < FIRST_USER_OID);
}

static bool is_oid(const struct type *type)
{
    return type->id == TYPE_OID ||
           (type->id < FIRST_USER_OID && strncmp(type->name, "reg", 3) == 0);
}

bool parameter_makes_comparison_fail(struct parameter_check *check, oid id)
{
    const struct template_statement *statement = check->statement;
    const struct type *type = catalog_type_by_id(check->catalog, id);
    const struct type *scalar = catalog_base_entry(check->catalog, id);
    if (scalar && scalar->element)
        scalar = catalog_base_entry(check->catalog, scalar->element);
    if (!scalar)
        return true;

    /* The items of IN are cast to one type, and a large numeric does not fit a float. */
    bool is_listed = check->count && check->count >= statement->first_listed_parameter &&
                     check->count <= statement->last_listed_parameter;
    check->lists_numeric |= is_listed && scalar->id == TYPE_NUMERIC;
    check->lists_float |= is_listed && (scalar->id == TYPE_FLOAT4 || scalar->id == TYPE_FLOAT8);
    if (check->lists_numeric && check->lists_float)
        return true;
    /* Nor does a large bigint fit an oid. */
    if (is_oid(scalar))
        return is_listed || (statement->flags & STATEMENT_COMPARES_BIGINT_PARAMETER);
    /* A domain's collation can conflict with any column's, or be one that LIKE does not take. */
    return type->collation &&
           (type->id >= FIRST_USER_OID || (statement->flags & STATEMENT_COLLATES_PARAMETER));
}

bool parameter_check_next(struct parameter_check *check, oid type, struct refusal *refusal)
{
    check->count++;
    if (!type)
        return true;
    const struct type *entry = catalog_type_by_id(check->catalog, type);
    if (!entry || !entry->allowed)
        return refusal_set(refusal, "42704", "unknown-type", "type with OID %u does not exist",
                           type);
    if (!reaches_too_far(check->catalog, entry) && !parameter_makes_comparison_fail(check, type))
        return true;
    refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "parameter-type",
                "parameter $%u of this statement cannot be declared with type OID %u", check->count,
                type);
    return refusal_hint(refusal, "Leave its type to the server, or cast it in the statement.");
}

oid parameter_type_to_send(oid declared)
{
    enum {
        TYPE_REGDICTIONARY = 3769
    };
    return declared == TYPE_REGCONFIG || declared == TYPE_REGDICTIONARY ? TYPE_TEXT : declared;
}
