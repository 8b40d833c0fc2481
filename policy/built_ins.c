#include "policy/built_ins.h"

#include <string.h>

#include "common/words.h"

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

bool built_in_is_allowed(const struct catalog *catalog, const struct function *function)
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

/* A sum of floats is rounded at each step, and max() keeps whichever of 1.0 and 1.00 came last. */
bool built_in_ignores_order(const char *aggregate, bool is_distinct, oid argument,
                            const struct column *column)
{
    bool adds = words_contain("sum avg", aggregate);
    if (!adds && !words_contain("min max", aggregate))
        return strcmp(aggregate, "count") == 0;
    if (argument == TYPE_NUMERIC)
        return (adds && !is_distinct) ||
               (column && column->type == TYPE_NUMERIC && column->typmod >= 0 && !column->mask);
    return type_is_integer(argument) || argument == TYPE_DATE || argument == TYPE_TIMESTAMP ||
           argument == TYPE_TIMESTAMPTZ;
}
