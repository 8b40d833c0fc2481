#include "policy/object_functions.h"

#include <string.h>

#include "common/words.h"

static const struct object_function functions[] = {
    {"pg_table_is_visible pg_get_indexdef col_description _pg_index_position "
     "pg_relation_is_publishable pg_relation_is_updatable pg_column_is_updatable "
     "pg_index_has_property pg_index_column_has_property",
     .set = "pg_class"},
    {"format_type pg_type_is_visible pg_basetype", .set = "pg_type"},
    {"pg_function_is_visible pg_get_function_arguments pg_get_function_identity_arguments "
     "pg_get_function_result pg_get_function_arg_default",
     .set = "pg_proc"},
    {"pg_get_functiondef pg_get_function_sqlbody pg_get_statisticsobjdef "
     "pg_get_statisticsobjdef_columns pg_get_statisticsobjdef_expressions "
     "pg_statistics_obj_is_visible pg_conversion_is_visible pg_ts_parser_is_visible "
     "pg_ts_template_is_visible",
     .set = "built_in"},
    {"pg_get_constraintdef", .set = "pg_constraint"},
    {"pg_get_triggerdef", .set = "pg_trigger"},
    {"pg_get_ruledef", .set = "pg_rewrite"},
    {"pg_get_viewdef", .set = "view_definition"},
    {"pg_get_partkeydef", .set = "pg_partitioned_table"},
    {"pg_get_partition_constraintdef", .set = "partition_bounds"},
    {"pg_partition_ancestors pg_partition_root pg_partition_tree", .set = "whole_family"},
    {"pg_get_userbyid", .set = "pg_authid"},
    {"pg_is_other_temp_schema", .set = "pg_namespace"},
    {"pg_indexam_has_property", .set = "pg_am"},
    {"pg_collation_is_visible", .set = "pg_collation"},
    {"pg_opclass_is_visible", .set = "pg_opclass"},
    {"pg_operator_is_visible", .set = "pg_operator"},
    {"pg_opfamily_is_visible", .set = "pg_opfamily"},
    {"pg_ts_config_is_visible", .set = "pg_ts_config"},
    {"pg_ts_dict_is_visible", .set = "pg_ts_dict"},
    {"obj_description", .set = "anything"},
    {"shobj_description", .set = "pg_database"},
    /* No text can be cast to an expression's tree, so that comes from a catalog's shown row. */
    {"pg_get_expr", "pg_class", .position = 1},
    {"acldefault", "pg_authid", .position = 1},

    {"has_table_privilege has_any_column_privilege has_sequence_privilege", "pg_class",
     TAKES_ROLE_TOO, .arguments = 2},
    {"has_column_privilege", "pg_class", TAKES_ROLE_TOO, .arguments = 3},
    {"has_function_privilege", "pg_proc", TAKES_ROLE_TOO, .arguments = 2},
    {"has_type_privilege", "pg_type", TAKES_ROLE_TOO, .arguments = 2},
    {"has_schema_privilege", "pg_namespace", TAKES_ROLE_TOO, .arguments = 2},
    {"has_database_privilege", "pg_database", TAKES_ROLE_TOO, .arguments = 2},
    {"pg_has_role", "pg_authid", TAKES_ROLE_TOO, .arguments = 2},

    {"to_regclass pg_get_serial_sequence", "pg_class", .takes = TAKES_NAME},
    {"to_regtype", "pg_type", .takes = TAKES_NAME},
    {"to_regproc to_regprocedure", "pg_proc", .takes = TAKES_NAME},
    {"to_regoper to_regoperator", "pg_operator", .takes = TAKES_NAME},
    {"to_regcollation", "pg_collation", .takes = TAKES_NAME},
    {"to_regnamespace", "pg_namespace", .takes = TAKES_NAME},
    {"to_regrole", "pg_authid", .takes = TAKES_NAME},

    {"oidvectortypes", "pg_type", .takes = TAKES_OIDVECTOR},
    {"pg_database_size pg_indexes_size pg_relation_size pg_table_size pg_tablespace_location "
     "pg_tablespace_size pg_total_relation_size",
     .takes = TAKES_NULL},
    {"aclexplode _pg_truetypid _pg_truetypmod pg_my_temp_schema", .takes = TAKES_NO_OBJECT},
};

static const char *const types[][2] = {
    {"regclass", "pg_class"},         {"regtype", "pg_type"},
    {"regproc", "pg_proc"},           {"regprocedure", "pg_proc"},
    {"regoper", "pg_operator"},       {"regoperator", "pg_operator"},
    {"regcollation", "pg_collation"}, {"regnamespace", "pg_namespace"},
    {"regconfig", "pg_ts_config"},    {"regdictionary", "pg_ts_dict"},
    {"regrole", "pg_authid"},
};

/* The row's filter tests the column, or else an object whose description mentions it. */
static const char *const columns[][3] = {
    {"pg_class", "oid", "pg_class"},
    {"pg_attribute pg_attrdef pg_index pg_constraint",
     "attrelid adrelid indexrelid indrelid conrelid", "pg_class"},
    {"pg_type", "oid", "pg_type"},
    {"pg_proc", "oid", "pg_proc"},
    {"pg_constraint", "oid", "pg_constraint"},
};

const struct object_function *object_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (words_contain(functions[i].names, name))
            return &functions[i];
    }
    return NULL;
}

const char *object_type_set(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(types[i][0], name) == 0)
            return types[i][1];
    }
    return NULL;
}

const char *object_column_set(const struct relation *relation, const struct column *column)
{
    if (!relation || !column || relation->access != ACCESS_SYSTEM)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (words_contain(columns[i][0], relation->name) &&
            words_contain(columns[i][1], column->name))
            return columns[i][2];
    }
    return NULL;
}

bool type_is_read_plainly(const struct catalog *catalog, const struct type *type)
{
    if (type->element && type->kind == 'b')
        return type_is_read_plainly(catalog, catalog_type_by_id(catalog, type->element));
    /* Of several types of one name, the server might find a hidden one. */
    if (type->id >= FIRST_USER_OID)
        return type->kind == 'e' && type->allowed && catalog_types(catalog, type->name) == type &&
               !type->next_of_name;
    return type->kind != 'p' && !type->relation && strncmp(type->name, "reg", 3) != 0 &&
           type->id != TYPE_ACLITEM;
}
