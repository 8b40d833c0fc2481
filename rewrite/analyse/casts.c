#include "rewrite/analyse/casts.h"

#include <string.h>

#include "common/words.h"
#include "plan/parameters.h"
#include "policy/concealed.h"
#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/catalogs/catalogs.h"
#include "rewrite/catalogs/shown.h"
#include "rewrite/model/safety.h"
#include "rewrite/text/coverage.h"

static void refuse_denied_function(const struct text *text, int32_t location,
                                   const struct function *function, const char *how)
{
    struct refusal *refusal = refuse(text, location, SQLSTATE_NOT_ALLOWED, "function",
                                     "%s runs a function that is not allowed", how);
    refusal_hint(refusal, "An administrator can add it to `functions`; the audit log names it.");
    refusal_reason(refusal, "%s.%s is not in `functions`", function->schema, function->name);
}

/* A view's row type shows its columns, so it is hidden along with the view or any of them. */
static bool is_visible(const struct analysis *analysis, const struct type *type)
{
    const struct type *element = catalog_type_by_id(analysis->catalog, type->element);
    const struct relation *relation =
        catalog_relation_by_id(analysis->catalog, (element ? element : type)->relation);
    return type->allowed && !type_holds_hidden(analysis->catalog, type->id) &&
           (!relation || relation->access != ACCESS_VIEW ||
            tables_view_is_usable(analysis->rewriter, relation));
}

static oid find_type(const struct text *text, struct qualified_name name, int32_t location)
{
    const struct type *found = NULL;
    size_t count = 0;
    bool hidden = false;
    for (const struct type *type = catalog_types(text->analysis->catalog, name.name); type;
         type = type->next_of_name) {
        if (!name_may_mean(text->analysis, name.schema, type->schema))
            continue;
        /* pg_catalog is always searched first. */
        if (strcmp(type->schema, "pg_catalog") == 0)
            return type->id;
        hidden |= !is_visible(text->analysis, type) ||
                  (!text->view && !catalogs_shows_type(text->analysis, type));
        found = type;
        count++;
    }
    if (!found || hidden) {
        refuse(text, location, "42704", "unknown-type", "type \"%s%s%s\" does not exist",
               name.schema ? name.schema : "", name.schema ? "." : "", name.name);
        return 0;
    }
    /* Of several, the search path picks one. Each is checked, and the type stays unknown. */
    for (const struct type *type = catalog_types(text->analysis->catalog, name.name); type;
         type = type->next_of_name) {
        if (!name_may_mean(text->analysis, name.schema, type->schema))
            continue;
        const struct function *denied =
            catalog_denied_domain_check(text->analysis->catalog, type->id);
        if (denied)
            refuse_denied_function(text, location, denied, "this type's constraint");
        if (count > 1 && catalog_type_names_objects(text->analysis->catalog, type->id))
            return type->id;
        analysis_note_type(text->analysis, type->id);
    }
    return count == 1 ? found->id : 0;
}

static oid type_of(struct level *level, const PgQuery__TypeName *name)
{
    struct text *text = level->text;
    text_mark_analysed(text, &name->base);
    for (size_t i = 0; i < name->n_typmods; i++)
        expression(level, name->typmods[i]);
    if (name->pct_type || !name->n_names) {
        refuse(text, name->location, SQLSTATE_NOT_SUPPORTED, "not-supported",
               "this way of naming a type is not supported");
        return 0;
    }
    oid id = find_type(text, qualified_name_of(name->names, name->n_names), name->location);
    const struct type *type = catalog_type_by_id(text->analysis->catalog, id);
    /* A cast to `anyelement` and its kin changes nothing, and only disguises a value's type. */
    if (type && type->kind == 'p' && !words_contain("record _record void", type->name))
        refuse(text, name->location, SQLSTATE_NOT_SUPPORTED, "not-supported",
               "a cast to pseudo-type %s is not supported", type->name);
    return type && name->n_array_bounds && type->array ? type->array : id;
}

static void refuse_naming_type(const struct text *text, int32_t location)
{
    refusal_hint(refuse(text, location, SQLSTATE_NOT_ALLOWED, "object-name",
                        "a type that looks up the names of objects is not allowed here"),
                 "Cast a value to regclass, regtype, regnamespace or regproc directly.");
}

oid casts_named_type(struct level *level, const PgQuery__TypeName *name)
{
    oid type = type_of(level, name);
    if (catalog_type_names_objects(level->text->analysis->catalog, type))
        refuse_naming_type(level->text, name->location);
    return type;
}

struct value casts_expression(struct level *level, const PgQuery__TypeCast *cast)
{
    struct analysis *analysis = level->text->analysis;
    struct value from = expression(level, cast->arg);
    oid type = type_of(level, cast->type_name);
    bool names_objects = catalog_type_names_objects(analysis->catalog, type);
    if (!catalogs_cast(level, cast, &from, type) && names_objects)
        refuse_naming_type(level->text, cast->type_name->location);

    const struct type *entry = catalog_type_by_id(analysis->catalog, type);
    struct value value = {.is_null = from.is_null};
    value_absorb(analysis, &value, &from);
    /* A row that is cast to `record` keeps its own type. */
    value_set_type(analysis, &value, entry && entry->kind == 'p' ? 0 : type, -1);
    bool has_domain = !entry || (strcmp(entry->schema, "pg_catalog") != 0 && entry->kind != 'e');
    bool is_literal = from.type == TYPE_UNKNOWN && !from.is_parameter;
    /* A cast between these types could be made at any moment, and would then be used. */
    if (from.type != TYPE_UNKNOWN && from.type != type &&
        (from.type >= FIRST_USER_OID || type >= FIRST_USER_OID ||
         (!from.type && analysis->user_types.count)))
        analysis->statement.flags |= STATEMENT_NEEDS_CURRENT_CODE;
    if (has_domain) {
        /* A domain's constraint is tested at run time, even on a constant. */
        value.traits |= TRAIT_VARIES | TRAIT_COSTLESS;
        value_may_fail(&value);
    } else if (!cast->type_name->n_typmods && safety_of_cast(analysis->catalog, &from, type)) {
        value.digits = type == TYPE_NUMERIC ? from.digits : value.digits;
    } else if (!is_literal) {
        value_may_fail(&value);
    }
    value.is_constant =
        is_literal && from.is_constant && !names_objects && !value_has(&value, TRAIT_VARIES);
    /* A text search is repeated for its index, and `'english'::regconfig` with it. */
    if (names_objects && type != TYPE_REGCONFIG)
        value.traits |= TRAIT_IN_PLACE;
    return value;
}

struct value casts_collate(struct level *level, const PgQuery__CollateClause *clause)
{
    struct text *text = level->text;
    text_mark_analysed(text, &clause->base);
    struct qualified_name name = qualified_name_of(clause->collname, clause->n_collname);
    if (name.schema && !name_may_mean(text->analysis, NULL, name.schema))
        refuse(text, clause->location, "3F000", "unknown-schema", "schema \"%s\" does not exist",
               name.schema);
    struct value inner = expression(level, clause->arg);
    /* Collations that conflict, or are not deterministic, fail only when a row is compared. */
    struct value value = {.type = inner.type,
                          .collation = EXPLICIT_COLLATION,
                          .traits = TRAIT_VARIES | TRAIT_COSTLESS | TRAIT_LOOSE_COLLATION};
    value_absorb(text->analysis, &value, &inner);
    value_may_fail(&value);
    return value;
}

enum cast_call casts_check_call(const struct text *text, const char *schema, const char *name,
                                int32_t location)
{
    const struct catalog *catalog = text->analysis->catalog;
    bool is_type = false;
    for (const struct type *type = catalog_types(catalog, name); type; type = type->next_of_name) {
        if (type->relation || !name_may_mean(text->analysis, schema, type->schema))
            continue;
        if (!is_visible(text->analysis, type))
            return CAST_TO_HIDDEN_TYPE;
        is_type = true;
        if (catalog_type_names_objects(catalog, type->id))
            refuse_naming_type(text, location);
    }
    if (is_type)
        find_type(text, (struct qualified_name){schema, name}, location);
    return is_type ? MAY_BE_CAST : NOT_A_CAST;
}

void casts_note_parameter_type(struct analysis *analysis, oid type)
{
    for (size_t i = 0; i < analysis->parameter_types.count; i++) {
        if (analysis->parameter_types.items[i] == type)
            return;
    }
    LIST_ADD(analysis->arena, analysis->parameter_types, type);
}

static bool repeats_a_parameter(const struct analysis *analysis)
{
    struct map seen = {0};
    bool repeats = false;
    for (uint32_t *at = analysis->parameters.items;
         !repeats && at < analysis->parameters.items + analysis->parameters.count; at++)
        repeats = map_put(&seen, at, sizeof *at, at);
    map_free(&seen, NULL);
    return repeats;
}

/* A parameter's first use gives it a type, as a declaration would, which its next use then has. */
static void check_repeated_parameters(const struct text *text)
{
    const struct analysis *analysis = text->analysis;
    if (analysis->parameters.count < 2 || !repeats_a_parameter(analysis))
        return;
    struct parameter_check check = {.catalog = analysis->catalog,
                                    .statement = &analysis->statement,
                                    .count = analysis->statement.first_listed_parameter};
    for (size_t i = 0; i < analysis->parameter_types.count; i++) {
        if (parameter_makes_comparison_fail(&check, analysis->parameter_types.items[i]))
            refusal_hint(
                refuse(
                    text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "parameter-type",
                    "a parameter that is used twice could get a type that fails in a comparison"),
                "Cast it where it is compared, or send it twice.");
    }
}

/* Casts are applied in many places that the text does not show, such as inside to_json() and ||. */
void casts_check_statement(const struct text *text)
{
    struct analysis *analysis = text->analysis;
    check_repeated_parameters(text);
    for (size_t i = 0; i < analysis->catalog->casts.count; i++) {
        const struct cast *cast = &analysis->catalog->casts.items[i];
        if (cast->id < FIRST_USER_OID || !analysis_has_type(analysis, cast->source) ||
            !analysis_has_type(analysis, cast->target))
            continue;
        if (!cast->allowed)
            refuse_denied_function(text, NO_POSITION, cast->function,
                                   "a cast between types that this statement uses");
        calls_traits(analysis, cast->function);
    }
}
