/*
 * The system relations that are shown, as two tables: which rows, and which values are masked. In
 * their SQL the relation is `r`. A relation that is not listed is refused.
 *
 * Guarantees that no row of a hidden object, and no count of rows, is shown. Assumes that a release
 * adds no such column under a new name. Filtering rows alone would leave every tenant's volume in
 * `SELECT reltuples FROM pg_class WHERE relname = 'orders'`.
 */
#include "policy/system_relations.h"

#include <string.h>

#include "common/quote.h"
#include "common/words.h"

// clang-format off
#define IN(set, id) "pg_catalog.width_bucket(" id ", @" #set ") % 2 = 1"
#define SHOWN(set, column) IN(set, "r." #column)
#define AND " AND "

/* An object that is given by its catalog and its oid, as in pg_depend. */
#define WHEN_IN(set, id) " WHEN 'pg_catalog." #set "'::pg_catalog.regclass THEN " SHOWN(set, id)
#define OBJECT(class, id) \
    "CASE r." #class WHEN_IN(pg_class, id) WHEN_IN(pg_type, id) WHEN_IN(pg_proc, id) \
    WHEN_IN(pg_namespace, id) WHEN_IN(pg_constraint, id) WHEN_IN(pg_attrdef, id) \
    WHEN_IN(pg_trigger, id) WHEN_IN(pg_rewrite, id) WHEN_IN(pg_operator, id) WHEN_IN(pg_cast, id) \
    WHEN_IN(pg_extension, id) WHEN_IN(pg_collation, id) WHEN_IN(pg_am, id) \
    WHEN_IN(pg_language, id) WHEN_IN(pg_opclass, id) WHEN_IN(pg_opfamily, id) \
    WHEN_IN(pg_ts_config, id) WHEN_IN(pg_ts_dict, id) " ELSE " SHOWN(built_in, id) " END"

/* The views have names in place of oids. Each lookup is a scalar subquery, and so never a join. */
#define SCHEMA_ID(schema) "(SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = r." #schema ")"
#define NAMED(catalog, prefix, schema, name) \
    " FROM pg_catalog." #catalog " WHERE " #prefix "name = r." #name \
    " AND " #prefix "namespace = " SCHEMA_ID(schema)
#define RELATION_ID(schema, name) "(SELECT oid" NAMED(pg_class, rel, schema, name) ")"
#define TYPE_ID(schema, name) "(SELECT oid" NAMED(pg_type, typ, schema, name) ")"
#define SCHEMA(schema) IN(pg_namespace, SCHEMA_ID(schema))
#define RELATION(schema, name) IN(pg_class, RELATION_ID(schema, name))
#define TYPE(schema, name) IN(pg_type, TYPE_ID(schema, name))
#define DEFINITION(schema, name) IN(view_definition, RELATION_ID(schema, name))
#define NUMBER_IN(column, pattern) "pg_catalog.substring(r." #column ", '" pattern "')::pg_catalog.oid"
#define ROLE(column) \
    "(r." #column " IN (CURRENT_USER, 'PUBLIC') OR pg_catalog.starts_with(r." #column ", 'pg_'))"

#define TABLE RELATION(table_schema, table_name)
#define ROUTINE_ID NUMBER_IN(specific_name, "_([0-9]+)$")
#define ROUTINE IN(pg_proc, ROUTINE_ID)
#define DEFAULT \
    IN(pg_attrdef, "(SELECT oid FROM pg_catalog.pg_attrdef WHERE adnum = r.ordinal_position" \
                   " AND adrelid = " RELATION_ID(table_schema, table_name) ")")
#define TRIGGER \
    IN(pg_trigger, "(SELECT oid FROM pg_catalog.pg_trigger WHERE tgname = r.trigger_name" \
                   " AND tgrelid = " RELATION_ID(event_object_schema, event_object_table) ")")
/* Constraints of different tables can share a name. NOT NULL may have no row, and a made-up one. */
#define CONSTRAINTS(every_or_any, schema, name, narrower) \
    "COALESCE((SELECT pg_catalog." #every_or_any "(" IN(pg_constraint, "oid") ")" \
    NAMED(pg_constraint, con, schema, name) narrower "), " \
    IN(pg_class, NUMBER_IN(name, "^[0-9]+_([0-9]+)_[0-9]+_not_null$")) ")"
#define ANY_CONSTRAINT CONSTRAINTS(bool_or, constraint_schema, constraint_name, "")
#define TABLE_CONSTRAINT \
    CONSTRAINTS(bool_and, constraint_schema, constraint_name, \
                " AND conrelid = " RELATION_ID(table_schema, table_name))

/* Tools find tables and comments by way of these, so they keep their names and lose their counts. */
#define TABLE_ACTIVITY \
    "pg_stat_all_tables pg_stat_user_tables pg_statio_all_tables pg_statio_user_tables"
#define INDEX_ACTIVITY \
    "pg_stat_all_indexes pg_stat_user_indexes pg_statio_all_indexes pg_statio_user_indexes"
#define ACTIVITY_NAMES "relid indexrelid schemaname relname indexrelname"

/* The proxy lists these in a setting. The server may have a statement under another name, or not. */
#define OWN_VIEWS "pg_cursors pg_prepared_statements"
#define OWN_ROWS \
    " RIGHT JOIN pg_catalog.jsonb_to_recordset(NULLIF(pg_catalog.current_setting('" \
    OWN_ROWS_SETTING "', true), '')::pg_catalog.jsonb -> '%s') AS own (name pg_catalog.text," \
    " kept pg_catalog.text, statement pg_catalog.text, made_us pg_catalog.int8," \
    " from_sql pg_catalog.bool) ON r.name = own.kept"

/* pg_dump is known by its settings. Any client can choose them, so they must unlock no secret. */
#define DUMPING \
    "(pg_catalog.current_setting('synchronize_seqscans') = 'off'" \
    " AND pg_catalog.current_setting('search_path') IN ('', '\"\"'))"

#define EVERY_ROW "true"
#define NO_ROW NULL

static const struct filter {
    const char *relations;
    const char *rows;
} filters[] = {
    /* pg_catalog's tables */
    {"pg_aggregate", IN(pg_proc, "r.aggfnoid::pg_catalog.oid")},
    {"pg_am", SHOWN(pg_am, oid)},
    {"pg_amop", SHOWN(pg_opfamily, amopfamily) AND SHOWN(pg_operator, amopopr)},
    {"pg_amproc", SHOWN(pg_opfamily, amprocfamily) AND IN(pg_proc, "r.amproc::pg_catalog.oid")},
    {"pg_attrdef", SHOWN(pg_attrdef, oid)},
    {"pg_attribute", SHOWN(pg_class, attrelid)},
    {"pg_auth_members", SHOWN(pg_authid, roleid) AND SHOWN(pg_authid, member)},
    {"pg_cast", SHOWN(pg_cast, oid)},
    {"pg_class", SHOWN(pg_class, oid)},
    {"pg_collation", SHOWN(pg_collation, oid)},
    {"pg_constraint", SHOWN(pg_constraint, oid)},
    {"pg_conversion pg_tablespace pg_ts_parser pg_ts_template", SHOWN(built_in, oid)},
    {"pg_database", SHOWN(pg_database, oid)},
    {"pg_depend",
     OBJECT(classid, objid) AND "(" OBJECT(refclassid, refobjid) " OR r.deptype = 'e' AND " DUMPING ")"},
    {"pg_description", OBJECT(classoid, objoid)},
    {"pg_enum", SHOWN(pg_type, enumtypid)},
    /* A type or a function of an extension that is not listed can be restored only with it. */
    {"pg_extension",
     "(" SHOWN(pg_extension, oid) " OR " DUMPING AND "(SELECT pg_catalog.bool_or("
     OBJECT(classid, objid) ") FROM pg_catalog.pg_depend r WHERE refobjid = oid AND deptype = 'e'"
     " AND refclassid = 'pg_catalog.pg_extension'::pg_catalog.regclass))"},
    {"pg_foreign_server",
     "(SELECT pg_catalog.bool_or(" IN(pg_class, "ftrelid") ")"
     " FROM pg_catalog.pg_foreign_table WHERE ftserver = r.oid)"},
    {"pg_foreign_table", SHOWN(pg_class, ftrelid)},
    {"pg_index", SHOWN(pg_class, indexrelid)},
    {"pg_inherits", SHOWN(pg_class, inhrelid) AND SHOWN(pg_class, inhparent)},
    {"pg_language", SHOWN(pg_language, oid)},
    {"pg_namespace", SHOWN(pg_namespace, oid)},
    {"pg_opclass", SHOWN(pg_opclass, oid)},
    {"pg_operator", SHOWN(pg_operator, oid)},
    {"pg_opfamily", SHOWN(pg_opfamily, oid)},
    {"pg_partitioned_table", SHOWN(pg_partitioned_table, partrelid)},
    {"pg_proc", SHOWN(pg_proc, oid)},
    {"pg_range", SHOWN(pg_type, rngtypid)},
    {"pg_rewrite", SHOWN(pg_rewrite, oid)},
    {"pg_sequence", SHOWN(pg_class, seqrelid)},
    {"pg_shdescription",
     "r.classoid = 'pg_catalog.pg_database'::pg_catalog.regclass" AND SHOWN(pg_database, objoid)},
    {"pg_trigger", SHOWN(pg_trigger, oid)},
    {"pg_ts_config", SHOWN(pg_ts_config, oid)},
    {"pg_ts_config_map", SHOWN(pg_ts_config, mapcfg) AND SHOWN(pg_ts_dict, mapdict)},
    {"pg_ts_dict", SHOWN(pg_ts_dict, oid)},
    {"pg_type", SHOWN(pg_type, oid)},
    {"pg_db_role_setting pg_default_acl pg_event_trigger pg_foreign_data_wrapper pg_init_privs "
     "pg_largeobject_metadata pg_parameter_acl pg_policy pg_publication pg_publication_namespace "
     "pg_publication_rel pg_seclabel pg_shdepend pg_shseclabel pg_statistic_ext pg_subscription "
     "pg_subscription_rel pg_transform", NO_ROW},

    /* pg_catalog's views */
    {"pg_available_extensions",
     IN(pg_extension, "(SELECT oid FROM pg_catalog.pg_extension WHERE extname = r.name)")},
    {"pg_cursors", "r.name IS NOT NULL"},
    {"pg_indexes", RELATION(schemaname, indexname)},
    {"pg_matviews", RELATION(schemaname, matviewname)},
    {"pg_prepared_statements", EVERY_ROW},
    {"pg_roles", SHOWN(pg_authid, oid)},
    {"pg_rules",
     IN(pg_rewrite, "(SELECT oid FROM pg_catalog.pg_rewrite WHERE rulename = r.rulename"
                    " AND ev_class = " RELATION_ID(schemaname, tablename) ")")},
    {"pg_sequences", RELATION(schemaname, sequencename)},
    {"pg_settings", "pg_catalog.lower(r.name) = ANY (pg_catalog.string_to_array('@settings', ' '))"},
    {TABLE_ACTIVITY, SHOWN(pg_class, relid)},
    {INDEX_ACTIVITY, SHOWN(pg_class, indexrelid)},
    {"pg_tables", RELATION(schemaname, tablename)},
    {"pg_timezone_abbrevs pg_timezone_names", EVERY_ROW},
    {"pg_user", SHOWN(pg_authid, usesysid)},
    {"pg_views", RELATION(schemaname, viewname)},
    {"pg_group pg_policies pg_publication_tables pg_seclabels pg_user_mappings", NO_ROW},

    /* information_schema */
    {"administrable_role_authorizations applicable_roles", ROLE(grantee) AND ROLE(role_name)},
    {"attributes", RELATION(udt_schema, udt_name)},
    {"character_sets information_schema_catalog_name sql_features sql_implementation_info "
     "sql_parts sql_sizing", EVERY_ROW},
    {"check_constraints", CONSTRAINTS(bool_and, constraint_schema, constraint_name, "")},
    {"check_constraint_routine_usage", ANY_CONSTRAINT AND ROUTINE},
    {"collations collation_character_set_applicability", SCHEMA(collation_schema)},
    {"columns column_column_usage column_domain_usage column_udt_usage tables views", TABLE},
    {"column_privileges role_column_grants role_table_grants table_privileges",
     TABLE AND ROLE(grantee)},
    {"constraint_column_usage constraint_table_usage", TABLE AND ANY_CONSTRAINT},
    {"domains domain_udt_usage", TYPE(domain_schema, domain_name)},
    {"domain_constraints", TYPE(domain_schema, domain_name) AND ANY_CONSTRAINT},
    {"element_types data_type_privileges",
     "CASE r.object_type WHEN 'ROUTINE' THEN " IN(pg_proc, NUMBER_IN(object_name, "_([0-9]+)$"))
     " WHEN 'DOMAIN' THEN " TYPE(object_schema, object_name)
     " ELSE " RELATION(object_schema, object_name) " END"},
    {"enabled_roles", ROLE(role_name)},
    {"foreign_tables", RELATION(foreign_table_schema, foreign_table_name)},
    {"key_column_usage table_constraints", TABLE AND TABLE_CONSTRAINT},
    {"parameters routines", ROUTINE},
    {"referential_constraints",
     ANY_CONSTRAINT AND "(r.unique_constraint_name IS NULL OR "
     CONSTRAINTS(bool_or, unique_constraint_schema, unique_constraint_name, "") ")"},
    {"role_routine_grants routine_privileges", ROUTINE AND ROLE(grantee)},
    {"role_udt_grants udt_privileges", TYPE(udt_schema, udt_name) AND ROLE(grantee)},
    {"role_usage_grants usage_privileges",
     "CASE r.object_type WHEN 'SEQUENCE' THEN " RELATION(object_schema, object_name)
     " WHEN 'DOMAIN' THEN " TYPE(object_schema, object_name)
     " WHEN 'COLLATION' THEN " SCHEMA(object_schema) " END" AND ROLE(grantee)},
    {"schemata", SCHEMA(schema_name)},
    {"sequences", RELATION(sequence_schema, sequence_name)},
    {"triggers triggered_update_columns", TRIGGER},
    {"user_defined_types", TYPE(user_defined_type_schema, user_defined_type_name)},
    {"view_column_usage view_table_usage", DEFINITION(view_schema, view_name)},
    {"view_routine_usage", DEFINITION(table_schema, table_name)},
    {"column_options foreign_data_wrapper_options foreign_data_wrappers foreign_server_options "
     "foreign_servers foreign_table_options routine_column_usage routine_routine_usage "
     "routine_sequence_usage routine_table_usage transforms user_mapping_options user_mappings",
     NO_ROW},
};

/* Rows that are about one column, which is given by its table's oid and its number. */
#define COLUMN(table, number) table "::pg_catalog.int8 * 65536 + " number
#define NAMED_COLUMN(name) \
    "(SELECT " COLUMN("attrelid", "attnum") " FROM pg_catalog.pg_attribute WHERE attname = r." #name \
    " AND attrelid = " RELATION_ID(table_schema, table_name) ")"
#define IF_COLUMN(class, table, number) \
    "CASE r." #class " WHEN 'pg_catalog.pg_class'::pg_catalog.regclass THEN " \
    COLUMN("r." #table, "r." #number) " END"

static const struct filter about_columns[] = {
    {"pg_attribute", COLUMN("r.attrelid", "r.attnum")},
    {"pg_description", IF_COLUMN(classoid, objoid, objsubid)},
    {"pg_depend", IF_COLUMN(classid, objid, objsubid)},
    {"pg_depend", IF_COLUMN(refclassid, refobjid, refobjsubid)},
    {"columns column_column_usage column_domain_usage column_udt_usage column_privileges "
     "role_column_grants", NAMED_COLUMN(column_name)},
    {"column_column_usage", NAMED_COLUMN(dependent_column)},
    {"element_types data_type_privileges",
     "CASE r.object_type WHEN 'TABLE' THEN "
     COLUMN(RELATION_ID(object_schema, object_name), NUMBER_IN(dtd_identifier, "[0-9]+")
            "::pg_catalog.int8") " END"},
    {"check_constraints table_constraints",
     COLUMN(NUMBER_IN(constraint_name, "^[0-9]+_([0-9]+)_[0-9]+_not_null$"),
            NUMBER_IN(constraint_name, "_([0-9]+)_not_null$") "::pg_catalog.int8")},
};

#define NEVER "false"
#define ANY_RELATION NULL

/* A value is shown when the condition holds, and is otherwise replaced. `@it` is its column. */
static const struct mask {
    const char *relations;
    const char *columns;
    const char *condition;
    const char *otherwise;
} masks[] = {
    /* Volume and activity */
    {"pg_class", "relpages relallvisible relallfrozen relfilenode reltoastrelid relrewrite", NEVER,
     "0"},
    {"pg_class", "reltuples", NEVER, "-1"},
    {"pg_class pg_database", "relfrozenxid relminmxid datfrozenxid datminmxid", NEVER, "'0'"},
    {"pg_attribute", "attoptions attmissingval", NEVER, "NULL"},
    {"pg_sequences", "last_value", NEVER, "NULL"},
    {"pg_prepared_statements", "generic_plans custom_plans", NEVER, "0"},

    /* The server's copy is rewritten, and may have been made for another client. */
    {OWN_VIEWS, "name", NEVER, "own.name"},
    {OWN_VIEWS, "statement", NEVER, "own.statement"},
    {OWN_VIEWS, "from_sql", NEVER, "own.from_sql"},
    {OWN_VIEWS, "prepare_time", NEVER, "pg_catalog.to_timestamp(own.made_us / 1e6)"},

    /* Text that may name hidden objects or other tenants, or hold secrets */
    {"pg_proc", "prosrc", SHOWN(built_in, oid), "''"},
    {"pg_proc", "probin prosqlbody proconfig", SHOWN(built_in, oid), "NULL"},
    {"routines", "routine_definition external_name", IN(built_in, ROUTINE_ID), "NULL"},
    {"pg_class", "relpartbound", SHOWN(partition_bounds, oid), "NULL"},
    {"pg_type", "typdefault typdefaultbin", SHOWN(domain_default, oid), "NULL"},
    {"domains", "domain_default", IN(domain_default, TYPE_ID(domain_schema, domain_name)), "NULL"},
    {"columns", "column_default generation_expression", "@it IS NULL OR " DEFAULT, "NULL"},
    {"pg_attribute", "atthasdef",
     "NOT @it OR " IN(pg_attrdef, "(SELECT oid FROM pg_catalog.pg_attrdef"
                                  " WHERE adrelid = r.attrelid AND adnum = r.attnum)"), "false"},
    {"pg_views", "definition", DEFINITION(schemaname, viewname), "NULL"},
    {"pg_matviews", "definition", DEFINITION(schemaname, matviewname), "NULL"},
    {"views", "view_definition", DEFINITION(table_schema, table_name), "NULL"},
    {"attributes columns domains element_types", "collation_schema collation_name",
     "@it IS NULL OR " SCHEMA(collation_schema), "NULL"},
    {"character_sets", "default_collate_schema default_collate_name",
     SCHEMA(default_collate_schema), "NULL"},
    {ANY_RELATION, "attfdwoptions ftoptions srvoptions spcoptions extconfig extcondition "
                   "dictinitoption rolconfig useconfig sourcefile sourceline tablespace", NEVER,
     "NULL"},
    {"pg_class pg_tables", "relrowsecurity relforcerowsecurity rowsecurity", NEVER, "false"},

    /* Links to hidden objects */
    {"pg_class", "reltablespace", NEVER, "0"},
    {"pg_class", "relchecks", "@it = 0",
     "(SELECT pg_catalog.count(*)::pg_catalog.int2 FROM pg_catalog.pg_constraint"
     " WHERE conrelid = r.oid AND contype = 'c' AND " IN(pg_constraint, "oid") ")"},
    {"pg_constraint", "conparentid", IN(pg_constraint, "@it"), "0"},
    {"pg_trigger", "tgparentid", IN(pg_trigger, "@it"), "0"},
    {"pg_partitioned_table", "partdefid", IN(pg_class, "@it"), "0"},
    {"pg_operator", "oprcom oprnegate", IN(pg_operator, "@it"), "0"},
    {"pg_type", "typrelid", IN(pg_class, "@it"), "0"},
    {"tables", "user_defined_type_schema user_defined_type_name",
     "@it IS NULL OR " TYPE(user_defined_type_schema, user_defined_type_name), "NULL"},

    /* Clients join on owners, so what a hidden role owns appears as the upstream role's. */
    {"pg_auth_members", "grantor", IN(pg_authid, "@it"), "@me"},
    {ANY_RELATION, "collowner conowner cfgowner datdba dictowner extowner lanowner nspowner "
                   "opcowner opfowner oprowner proowner relowner spcowner srvowner typowner",
     IN(pg_authid, "@it"), "@me"},
    {ANY_RELATION, "grantor matviewowner schema_owner sequenceowner tableowner viewowner",
     "pg_catalog.starts_with(@it, 'pg_')", "CURRENT_USER"},
};

/* These go by the column's type, or cover the columns that a later release may add. */
static const struct mask function_mask = {
    .condition = IN(pg_proc, "@it::pg_catalog.oid"), .otherwise = "0"};
static const struct mask privileges_mask = {
    .condition = "@it IS NULL",
    .otherwise = "(SELECT pg_catalog.array_agg(item) FROM pg_catalog.unnest(@it) AS item WHERE"
                 " (SELECT pg_catalog.bool_and(" IN(pg_authid, "grantor") AND
                 IN(pg_authid, "grantee") ") FROM pg_catalog.aclexplode(ARRAY[item])))"};
static const struct mask activity_mask = {.condition = NEVER, .otherwise = "NULL"};

/*
 * pg_dump stops at a view without a definition and at a gap between columns, and copies no rows
 * from a partitioned table. So it sees the relations of the set `dumped_whole` as plain tables, and
 * hidden columns as dropped ones.
 */
static const struct filter undumped_rows[] = {
    {"pg_class", SHOWN(dumped_with_parent, oid)},
    {"pg_rewrite", SHOWN(dumped_whole, ev_class)},
};
static const char *const as_plain_table[][2] = {
    {"relkind", "'r'"}, {"relreplident", "'d'"}, {"reloptions", "NULL"},
    {"relhassubclass relhasrules", "false"},
};
static const char *const as_dropped_column[][2] = {
    {"attrelid attnum", NULL}, {"attisdropped attislocal", "true"}, {"attname", "'dropped'"},
};
// clang-format on

static const struct mask *mask_for(const struct relation *relation, const struct column *column)
{
    if (words_contain(TABLE_ACTIVITY " " INDEX_ACTIVITY, relation->name))
        return words_contain(ACTIVITY_NAMES, column->name) ? NULL : &activity_mask;
    if (column->type == TYPE_REGPROC)
        return &function_mask;
    if (column->type == TYPE_ACLITEM_ARRAY)
        return &privileges_mask;
    for (const struct mask *mask = masks; mask < masks + COUNT_OF(masks); mask++) {
        if ((!mask->relations || words_contain(mask->relations, relation->name)) &&
            words_contain(mask->columns, column->name))
            return mask;
    }
    return NULL;
}

static void add_for_column(struct buf *sql, const char *text, const struct column *column)
{
    for (const char *mark; (mark = strstr(text, "@it")); text = mark + strlen("@it")) {
        buf_add(sql, text, mark - text);
        buf_add_text(sql, "r.");
        quote_identifier(sql, column->name);
    }
    buf_add_text(sql, text);
}

/* A test for the hidden columns, of an expression like COLUMN(). */
static const char *is_hidden_column(struct catalog *catalog, const char *column)
{
    AUTO_BUF struct buf hidden = {0};
    for (size_t n = 0; n < catalog->relations.count; n++) {
        const struct relation *table = catalog->relations.items[n];
        for (size_t k = 0; table->hides_columns && k < table->column_count; k++) {
            if (table->columns[k].is_hidden && table->access != ACCESS_NONE)
                buf_printf(&hidden, "%s%lld", hidden.length ? "," : "",
                           table->id * 65536LL + table->columns[k].number);
        }
    }
    return arena_printf(&catalog->arena, "COALESCE(%s, 0) = ANY ('{%s}'::pg_catalog.int8[])",
                        column, buf_text(&hidden));
}

/* `value`, or what pg_dump sees in its place. */
static const char *for_dump(struct catalog *catalog, const struct relation *relation,
                            const struct column *column, const char *value, bool dumps_whole)
{
    const char *test = NULL;
    const char *other = NULL;
    if (dumps_whole && strcmp(relation->name, "pg_class") == 0) {
        test = DUMPING AND SHOWN(dumped_whole, oid);
        for (size_t i = 0; i < COUNT_OF(as_plain_table); i++)
            other =
                words_contain(as_plain_table[i][0], column->name) ? as_plain_table[i][1] : other;
    } else if (catalog->conceals_columns && strcmp(relation->name, "pg_attribute") == 0) {
        test = is_hidden_column(catalog, COLUMN("r.attrelid", "r.attnum"));
        other = "NULL";
        for (size_t i = 0; i < COUNT_OF(as_dropped_column); i++)
            other = words_contain(as_dropped_column[i][0], column->name) ? as_dropped_column[i][1]
                                                                         : other;
    }
    return other ? arena_printf(&catalog->arena, "CASE WHEN %s THEN %s ELSE %s END", test, other,
                                value)
                 : value;
}

static void add_column(struct catalog *catalog, struct buf *sql, const struct relation *relation,
                       const struct column *column, bool dumps_whole)
{
    const struct mask *mask = mask_for(relation, column);
    const char *value = mask ? arena_printf(&catalog->arena, "CASE WHEN %s THEN @it ELSE %s END",
                                            mask->condition, mask->otherwise)
                             : "@it";
    value = for_dump(catalog, relation, column, value, dumps_whole);
    if (strcmp(value, "@it") == 0) {
        add_for_column(sql, value, column);
        return;
    }
    /* CASE drops a domain. */
    if (catalog_base_type(catalog, column->type) != column->type)
        value = arena_printf(&catalog->arena, "CAST(%s AS %s)", value, column->type_sql);
    add_for_column(sql, value, column);
    buf_add_text(sql, " AS ");
    quote_identifier(sql, column->name);
}

/* What leaves out the rows about hidden columns, and those that pg_dump must not see. */
static const char *narrower(struct catalog *catalog, const struct relation *relation,
                            bool dumps_whole)
{
    const char *tests = "";
    for (size_t i = 0; catalog->conceals_columns && i < COUNT_OF(about_columns); i++) {
        if (words_contain(about_columns[i].relations, relation->name))
            tests = arena_printf(&catalog->arena, "%s AND (NOT %s%s)", tests,
                                 is_hidden_column(catalog, about_columns[i].rows),
                                 strcmp(relation->name, "pg_attribute") == 0 ? " OR " DUMPING : "");
    }
    for (size_t i = 0; dumps_whole && i < COUNT_OF(undumped_rows); i++) {
        if (words_contain(undumped_rows[i].relations, relation->name))
            tests = arena_printf(&catalog->arena, "%s AND NOT (%s AND %s)", tests, DUMPING,
                                 undumped_rows[i].rows);
    }
    return tests;
}

struct system_query *system_relation_query(struct catalog *catalog, const struct relation *relation,
                                           bool dumps_whole)
{
    const struct filter *filter = filters;
    while (!words_contain(filter->relations, relation->name)) {
        if (++filter == filters + COUNT_OF(filters))
            return NULL;
    }
    struct arena *arena = &catalog->arena;
    struct system_query *query = ARENA_NEW(arena, struct system_query);
    query->relation = relation;
    query->columns = arena_alloc(arena, relation->column_count, sizeof *query->columns);
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        AUTO_BUF struct buf sql = {0};
        if (filter->rows) {
            add_column(catalog, &sql, relation, column, dumps_whole);
        } else { /* The upstream role may not be allowed to read it at all. */
            buf_printf(&sql, "NULL::%s AS ", column->type_sql);
            quote_identifier(&sql, column->name);
        }
        query->columns[i] = arena_strdup(arena, buf_text(&sql));
    }
    bool is_own = words_contain(OWN_VIEWS, relation->name);
    query->range_table_size = is_own ? 3 : 1;
    /* The planner takes this to keep half of the rows, and a bare equality to keep next to none. */
    query->rest = filter->rows
                      ? arena_printf(arena, " FROM %s.%s r%s WHERE COALESCE(%s%s, false)",
                                     relation->schema, relation->name,
                                     is_own ? arena_printf(arena, OWN_ROWS, relation->name) : "",
                                     filter->rows, narrower(catalog, relation, dumps_whole))
                      : " WHERE false";
    return query;
}
