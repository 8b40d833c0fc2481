/* The built-in functions that describe an object, given its oid or its name. */
#include <string.h>

#include "common/words.h"
#include "rewrite/catalogs/catalogs.h"
#include "rewrite/catalogs/operands.h"
#include "rewrite/catalogs/text_search.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"

enum treatment {
    PLAIN,      /* no argument stands for an object */
    BY_OID,     /* the first argument is the oid of a member of `set` */
    BY_NAME,    /* it is an oid or a name, of the `naming` kind; a `set` narrows those further */
    EXPRESSION, /* the second is an oid, and the first comes from a catalog's shown row */
    PRIVILEGE,  /* as BY_NAME, perhaps after a role; `arguments` are counted without the role */
    COMMENT,    /* the second names the first one's catalog; else `set` holds */
    TO_REG,
    TABLE_NAME,
    TYPE_LIST,
    SIZE,
    EXTENSIONS,
    CATALOG_VALUES, /* a literal would be read as a value that looks up names */
};

static const struct description {
    const char *functions;
    enum treatment treatment;
    const char *set;
    const char *naming;
    size_t arguments;
} descriptions[] = {
    {"pg_table_is_visible pg_get_indexdef col_description _pg_index_position", BY_OID,
     .set = "pg_class"},
    {"format_type pg_type_is_visible", BY_OID, .set = "pg_type"},
    {"pg_function_is_visible pg_get_function_arguments pg_get_function_identity_arguments "
     "pg_get_function_result pg_get_function_arg_default",
     BY_OID, .set = "pg_proc"},
    {"pg_get_functiondef pg_get_function_sqlbody pg_get_statisticsobjdef "
     "pg_get_statisticsobjdef_columns pg_get_statisticsobjdef_expressions "
     "pg_statistics_obj_is_visible pg_conversion_is_visible pg_ts_parser_is_visible "
     "pg_ts_template_is_visible",
     BY_OID, .set = "built_in"},
    {"pg_get_constraintdef", BY_OID, .set = "pg_constraint"},
    {"pg_get_triggerdef", BY_OID, .set = "pg_trigger"},
    {"pg_get_ruledef", BY_OID, .set = "pg_rewrite"},
    {"pg_get_partkeydef", BY_OID, .set = "pg_partitioned_table"},
    {"pg_get_partition_constraintdef", BY_OID, .set = "partition_bounds"},
    {"pg_get_userbyid", BY_OID, .set = "pg_authid"},
    {"pg_is_other_temp_schema", BY_OID, .set = "pg_namespace"},
    {"pg_indexam_has_property", BY_OID, .set = "pg_am"},
    {"pg_collation_is_visible", BY_OID, .set = "pg_collation"},
    {"pg_opclass_is_visible", BY_OID, .set = "pg_opclass"},
    {"pg_operator_is_visible", BY_OID, .set = "pg_operator"},
    {"pg_opfamily_is_visible", BY_OID, .set = "pg_opfamily"},
    {"pg_ts_config_is_visible", BY_OID, .set = "pg_ts_config"},
    {"pg_ts_dict_is_visible", BY_OID, .set = "pg_ts_dict"},

    {"pg_relation_is_publishable pg_relation_is_updatable pg_column_is_updatable "
     "pg_index_has_property pg_index_column_has_property",
     BY_NAME, .naming = "regclass"},
    {"pg_get_viewdef", BY_NAME, .naming = "regclass", .set = "view_definition"},
    {"pg_partition_ancestors pg_partition_root pg_partition_tree", BY_NAME, .naming = "regclass",
     .set = "whole_family"},
    {"pg_basetype", BY_NAME, .naming = "regtype"},

    {"has_table_privilege has_any_column_privilege has_sequence_privilege", PRIVILEGE,
     .naming = "regclass", .arguments = 2},
    {"has_column_privilege", PRIVILEGE, .naming = "regclass", .arguments = 3},
    {"has_function_privilege", PRIVILEGE, .naming = "regprocedure", .arguments = 2},
    {"has_type_privilege", PRIVILEGE, .naming = "regtype", .arguments = 2},
    {"has_schema_privilege", PRIVILEGE, .naming = "schema", .arguments = 2},
    {"has_database_privilege", PRIVILEGE, .naming = "database", .arguments = 2},
    {"pg_has_role", PRIVILEGE, .naming = "role", .arguments = 2},

    {"pg_get_expr", EXPRESSION, .set = "pg_class"},
    {"acldefault", EXPRESSION, .set = "pg_authid"},
    {"obj_description", COMMENT, .set = "anything"},
    {"shobj_description", COMMENT, .set = "pg_database"},
    {"to_regclass to_regcollation to_regnamespace to_regoper to_regoperator to_regproc "
     "to_regprocedure to_regrole to_regtype",
     .treatment = TO_REG},
    {"pg_get_serial_sequence", TABLE_NAME, .naming = "regclass"},
    {"oidvectortypes", TYPE_LIST, .naming = "regtype"},
    {"pg_database_size pg_indexes_size pg_relation_size pg_table_size pg_tablespace_location "
     "pg_tablespace_size pg_total_relation_size",
     .treatment = SIZE},
    {"aclexplode _pg_truetypid _pg_truetypmod", .treatment = CATALOG_VALUES},
    {"pg_available_extensions", .treatment = EXTENSIONS},
    {"pg_my_temp_schema", .treatment = PLAIN},
};

struct described_call {
    struct text *text;
    const PgQuery__FuncCall *node;
    const char *name;
    const struct value *arguments;
    struct value *whole;
};

static struct operand argument(const struct described_call *call, size_t index)
{
    return (struct operand){call->text, call->node->args[index],
                            layout_argument(call->text, call->node, index), &call->arguments[index],
                            call->whole};
}

static bool treat_privilege(const struct described_call *call,
                            const struct description *description)
{
    size_t count = call->node->n_args;
    bool has_role = count == description->arguments + 1;
    if (!has_role && count != description->arguments)
        return false;
    if (has_role) {
        struct operand role = argument(call, 0);
        operand_keep_object(&role, naming_find("role"));
    }
    struct operand object = argument(call, has_role);
    operand_keep_object(&object, naming_find(description->naming));
    return true;
}

/* Naming the catalog makes for a shorter list, and keeps apart objects that have the same oid. */
static const char *commented_set(const struct described_call *call, const char *otherwise)
{
    const char *catalog =
        call->node->n_args > 1 ? literal_string(call->text, call->node->args[1]) : NULL;
    if (strcmp(otherwise, "anything") != 0)
        return catalog && strcmp(catalog, "pg_authid") == 0 ? catalog : otherwise;
    return catalog ? catalog : otherwise;
}

/* A listing such as psql's \dt+ gets NULL for each size. Whoever asks for one alone is told why. */
static void treat_size(const struct described_call *call, const struct operand *object)
{
    if (!object->value->reads.count)
        refusal_hint(refuse(call->text, call->node->location, SQLSTATE_NOT_ALLOWED, "function",
                            "permission denied for function %s", call->name),
                     "Storage is shared with other tenants. count(*) counts your own rows.");
    OPERAND(object, SIZED);
}

/* psql's \dx reads this function, which lists all that the server could install. */
static bool treat_extensions(const struct described_call *call)
{
    struct text *text = call->text;
    size_t first = token_at(text, call->node->location);
    int before = token_kind(text, first - 1);
    if (before != TOKEN(FROM) && before != TOKEN(JOIN))
        return false;
    size_t open = first + 2 * call->node->n_funcname - 1;
    struct operand whole = {text, .range = {first, token_after(text, open)}};
    OPERAND(&whole, EXTENSIONS);
    return true;
}

static bool takes_catalog_values(const struct described_call *call)
{
    for (size_t i = 0; i < call->node->n_args; i++) {
        if (!value_has(&call->arguments[i], TRAIT_NAMES_OBJECTS) ||
            (call->arguments[i].is_row && !NODE_IS(call->node->args[i], COLUMN_REF))) {
            refusal_hint(refuse(call->text, call->node->location, SQLSTATE_NOT_ALLOWED,
                                "object-name", "%s takes only values from the catalogs",
                                call->name),
                         "Pass a column or a row of a system catalog.");
        }
    }
    return true;
}

static void treat_operand(const struct described_call *call, const struct description *description,
                          const struct operand *operand)
{
    const struct naming *naming = description->naming ? naming_find(description->naming) : NULL;
    switch (description->treatment) {
    case BY_NAME:
        operand_keep_object(operand, naming);
        if (description->set)
            OPERAND(operand, OID, .set = description->set);
        break;
    case COMMENT:
        OPERAND(operand, OID, .set = commented_set(call, description->set));
        break;
    case TO_REG:
        operand_keep_name(operand, naming_find(call->name + strlen("to_")));
        break;
    case TABLE_NAME:
        operand_keep_object(operand, naming);
        OPERAND(operand, TO_TABLE_NAME);
        break;
    case TYPE_LIST:
        OPERAND(operand, FROM_VECTOR);
        operand_keep_objects(operand, naming);
        OPERAND(operand, TO_VECTOR);
        break;
    case SIZE:
        treat_size(call, operand);
        break;
    default:
        OPERAND(operand, OID_OR_UNUSED, .set = description->set);
    }
}

bool catalogs_call(struct level *level, const PgQuery__FuncCall *call, const char *name,
                   const struct value *arguments, struct value *whole)
{
    text_search_call(level->text, call, name, arguments, whole);
    const struct description *description = descriptions;
    while (!words_contain(description->functions, name)) {
        if (++description == descriptions + COUNT_OF(descriptions))
            return false;
    }
    const struct described_call described = {level->text, call, name, arguments, whole};
    if (level->text->analysis->refused || description->treatment == PLAIN)
        return true;
    if (description->treatment == PRIVILEGE)
        return treat_privilege(&described, description);
    if (description->treatment == EXTENSIONS)
        return treat_extensions(&described);
    if (description->treatment == CATALOG_VALUES)
        return takes_catalog_values(&described);
    size_t index = description->treatment == EXPRESSION;
    if (index >= call->n_args)
        return false;
    struct operand operand = argument(&described, index);
    treat_operand(&described, description, &operand);
    return true;
}
