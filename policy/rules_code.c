/*
 * Decides which functions, operators, casts and types tenants may use. A function can read any
 * table, so each needs a reason to be allowed.
 */
#include <string.h>

#include "common/words.h"
#include "policy/rules.h"

/* Built-ins that the rule for immutable ones leaves out, each read and found to touch no table. */
static const char reviewed[] =
    /* time */
    "age clock_timestamp date date_add date_part date_subtract date_trunc extract generate_series "
    "make_timestamptz now overlaps statement_timestamp time timeofday timestamp timestamptz timetz "
    "timezone to_char to_date to_number to_timestamp transaction_timestamp pg_sleep pg_sleep_for "
    "pg_sleep_until pg_timezone_names pg_timezone_abbrevs "
    /* text and numbers */
    "array_to_string concat concat_ws convert convert_from convert_to format length money numeric "
    "quote_literal quote_nullable xml xml_is_well_formed enum_first enum_last enum_range "
    "unicode_assigned array_sort "
    /* chance */
    "random random_normal gen_random_uuid uuidv4 uuidv7 array_sample array_shuffle "
    /* JSON */
    "array_to_json row_to_json to_json to_jsonb json_agg jsonb_agg json_agg_strict "
    "jsonb_agg_strict json_object_agg jsonb_object_agg json_object_agg_strict "
    "jsonb_object_agg_strict json_object_agg_unique jsonb_object_agg_unique "
    "json_object_agg_unique_strict jsonb_object_agg_unique_strict json_build_array "
    "jsonb_build_array json_build_object jsonb_build_object json_populate_record "
    "jsonb_populate_record json_populate_recordset jsonb_populate_recordset "
    "jsonb_populate_record_valid json_to_record jsonb_to_record json_to_recordset "
    "jsonb_to_recordset json_strip_nulls jsonb_strip_nulls jsonb_path_exists_tz "
    "jsonb_path_match_tz jsonb_path_query_tz jsonb_path_query_array_tz jsonb_path_query_first_tz "
    /* text search */
    "get_current_ts_config json_to_tsvector jsonb_to_tsvector phraseto_tsquery plainto_tsquery "
    "to_tsquery to_tsvector ts_headline websearch_to_tsquery "
    /* oids as plain numbers */
    "max min int8 oid nameconcatoid "
    /* the session and the server */
    "current_database current_schema current_schemas current_user session_user version "
    "getdatabaseencoding pg_client_encoding pg_char_to_encoding pg_encoding_to_char "
    "pg_encoding_max_length pg_backend_pid pg_is_in_recovery pg_get_keywords pg_column_size "
    "pg_collation_for pg_options_to_table pg_advisory_unlock_all pg_size_bytes pg_size_pretty "
    "pg_column_compression pg_jit_available pg_postmaster_start_time pg_typeof lastval";

static bool is_opaque_type(const struct catalog *catalog, oid type)
{
    const struct type *entry = catalog_type_by_id(catalog, type);
    if (!entry || catalog_type_names_objects(catalog, type))
        return true;
    if (entry->element)
        return is_opaque_type(catalog, entry->element);
    return words_contain("oid internal cstring pg_node_tree trigger event_trigger", entry->name);
}

static bool built_in_is_allowed(const struct catalog *catalog, const struct function *function)
{
    if (strcmp(function->schema, "information_schema") == 0)
        return function->volatility == 'i';
    if (words_contain(reviewed, function->name))
        return true;
    if (function->volatility != 'i' || strncmp(function->name, "pg_", 3) == 0 ||
        is_opaque_type(catalog, function->result))
        return false;
    for (size_t i = 0; i < function->argument_count; i++) {
        if (is_opaque_type(catalog, function->arguments[i]))
            return false;
    }
    return true;
}

static bool allow_functions_named(struct catalog *catalog, const char *schema, size_t schema_length,
                                  const char *name)
{
    bool found = false;
    for (struct function *f = catalog_functions(catalog, name); f; f = f->next_of_name) {
        const struct schema *home = catalog_schema(catalog, f->schema);
        bool meant = schema ? strlen(f->schema) == schema_length &&
                                  strncmp(f->schema, schema, schema_length) == 0
                            : home && home->allowed;
        if (meant && f->kind != 'p')
            found = f->allowed = true;
    }
    return found;
}

static void classify_functions(struct ruleset *ruleset, const struct policy *policy)
{
    struct catalog *catalog = ruleset->catalog;
    for (size_t i = 0; i < catalog->functions.count; i++) {
        struct function *function = catalog->functions.items[i];
        function->allowed = function->id < FIRST_USER_OID
                                ? built_in_is_allowed(catalog, function)
                                : policy_lists(&policy->extensions, function->extension);
    }
    for (size_t i = 0; i < policy->functions.count; i++) {
        const struct policy_name *listed = &policy->functions.items[i];
        const char *dot = strchr(listed->name, '.');
        if (!allow_functions_named(catalog, NULL, 0, listed->name) &&
            !(dot && allow_functions_named(catalog, listed->name, dot - listed->name, dot + 1)))
            ruleset_add_problem(ruleset, policy, listed->line,
                                "functions: no function \"%s\" in the allowed schemas; write "
                                "schema.name for one elsewhere",
                                listed->name);
    }
    for (size_t i = 0; i < policy->extensions.count; i++) {
        const struct policy_name *listed = &policy->extensions.items[i];
        bool installed = false;
        for (size_t e = 0; e < catalog->extensions.count; e++)
            installed |= strcmp(catalog->extensions.items[e], listed->name) == 0;
        if (installed)
            LIST_ADD(&catalog->arena, catalog->allowed_extensions,
                     arena_strdup(&catalog->arena, listed->name));
        else
            ruleset_add_problem(ruleset, policy, listed->line,
                                "extensions: \"%s\" is not installed in database \"%s\"",
                                listed->name, catalog->database);
    }
}

static void allow_type(struct catalog *catalog, oid id)
{
    struct type *type = catalog_type_by_id(catalog, id);
    if (!type || type->allowed)
        return;
    type->allowed = true;
    allow_type(catalog, type->array);
    allow_type(catalog, type->element);
    allow_type(catalog, type->base);
    const struct relation *fields = catalog_relation_by_id(catalog, type->relation);
    /* A view may turn out to be unusable, and a usable one has its types from elsewhere. */
    for (size_t i = 0; fields && fields->access != ACCESS_VIEW && i < fields->column_count; i++)
        allow_type(catalog, fields->columns[i].type);
}

/* An array follows its element, and a row type its table. */
static void classify_types(struct catalog *catalog, const struct policy *policy)
{
    for (size_t i = 0; i < catalog->types.count; i++) {
        const struct type *type = catalog->types.items[i];
        const struct schema *schema = catalog_schema(catalog, type->schema);
        const struct relation *relation = catalog_relation_by_id(catalog, type->relation);
        bool reachable = relation && relation->kind != 'c'
                             ? relation->access != ACCESS_NONE
                             : !(type->element && type->kind == 'b') && schema && schema->allowed;
        if (reachable || type->id < FIRST_USER_OID ||
            policy_lists(&policy->extensions, type->extension))
            allow_type(catalog, type->id);
    }
    for (size_t i = 0; i < catalog->functions.count; i++) {
        const struct function *function = catalog->functions.items[i];
        const struct type *result = catalog_type_by_id(catalog, function->result);
        if (function->allowed && result && !result->relation && !result->element)
            allow_type(catalog, result->id);
    }
}

/* A range type's constructors are the server's own code, and do what a cast to the type does. */
static void allow_range_constructors(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->functions.count; i++) {
        struct function *function = catalog->functions.items[i];
        const struct type *result =
            function->constructs_range ? catalog_type_by_id(catalog, function->result) : NULL;
        function->allowed |=
            result && result->allowed && !catalog_denied_domain_check(catalog, result->id);
    }
}

static void mark_denied_code(struct catalog *catalog, oid id)
{
    struct type *type = catalog_type_by_id(catalog, id);
    if (type && type->id >= FIRST_USER_OID && !type->reaches_denied_code) {
        type->reaches_denied_code = true;
        mark_denied_code(catalog, type->array);
    }
}

static void classify_operators(struct catalog *catalog, const struct policy *policy)
{
    for (size_t i = 0; i < catalog->operators.count; i++) {
        struct operator_entry *entry = catalog->operators.items[i];
        entry->allowed = entry->id < FIRST_USER_OID ||
                         policy_lists(&policy->extensions, entry->extension) ||
                         (entry->function && entry->function->allowed);
        if (!entry->allowed) {
            mark_denied_code(catalog, entry->left);
            mark_denied_code(catalog, entry->right);
        }
    }
}

static void classify_casts(struct ruleset *ruleset, const struct policy *policy)
{
    struct catalog *catalog = ruleset->catalog;
    for (size_t i = 0; i < catalog->casts.count; i++) {
        struct cast *cast = &catalog->casts.items[i];
        const struct function *function = cast->function;
        /* An extension's immutable cast is no more than its type's input function is. */
        cast->allowed = cast->id < FIRST_USER_OID || !function || function->allowed ||
                        (function->extension && function->volatility == 'i');
        if (cast->allowed)
            continue;
        mark_denied_code(catalog, cast->source);
        mark_denied_code(catalog, cast->target);
        if (cast->source < FIRST_USER_OID && cast->target < FIRST_USER_OID)
            ruleset_add_problem(ruleset, policy, 0,
                                "functions: any statement may call %s.%s through a cast "
                                "between built-in types; list it, or drop the cast",
                                function->schema, function->name);
    }
}

static void classify_domains(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->types.count; i++) {
        const struct type *type = catalog->types.items[i];
        if (catalog_denied_domain_check(catalog, type->id))
            mark_denied_code(catalog, type->id);
    }
}

void rules_classify_code(struct ruleset *ruleset, const struct policy *policy)
{
    classify_functions(ruleset, policy);
    classify_types(ruleset->catalog, policy);
    allow_range_constructors(ruleset->catalog);
    classify_operators(ruleset->catalog, policy);
    classify_casts(ruleset, policy);
    classify_domains(ruleset->catalog);
}
