/* The built-in functions that describe an object, given its oid or its name. */
#include <string.h>

#include "common/words.h"
#include "policy/object_functions.h"
#include "rewrite/catalogs/catalogs.h"
#include "rewrite/catalogs/operands.h"
#include "rewrite/catalogs/text_search.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"

/* How the functions that take a name in place of an oid read it. */
static const char *const namings[][2] = {
    {"pg_relation_is_publishable pg_relation_is_updatable pg_column_is_updatable "
     "pg_index_has_property pg_index_column_has_property pg_get_viewdef pg_partition_ancestors "
     "pg_partition_root pg_partition_tree has_table_privilege has_any_column_privilege "
     "has_sequence_privilege has_column_privilege pg_get_serial_sequence",
     "regclass"},
    {"pg_basetype has_type_privilege oidvectortypes", "regtype"},
    {"has_function_privilege", "regprocedure"},
    {"has_schema_privilege", "schema"},
    {"has_database_privilege", "database"},
    {"pg_has_role", "role"},
};

static const struct naming *naming_of(const char *function)
{
    for (size_t i = 0; i < COUNT_OF(namings); i++) {
        if (words_contain(namings[i][0], function))
            return naming_find(namings[i][1]);
    }
    return NULL;
}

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
                            const struct object_function *description)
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
    operand_keep_object(&object, naming_of(call->name));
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

static bool treat_column_comment(const struct described_call *call)
{
    struct text *text = call->text;
    struct operand table = argument(call, 0);
    struct operand column = argument(call, 1);
    size_t first = token_at(text, call->node->location);
    struct operand whole = {text, .range = {first, column.range.end + 1}};
    OPERAND(&table, TO_OID);
    OPERAND(&column, TO_INTEGER);
    OPERAND(&whole, COLUMN_COMMENT);
    call->whole->traits |= TRAIT_SUBQUERY | TRAIT_RENAMED;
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

static void treat_operand(const struct described_call *call,
                          const struct object_function *description, const struct operand *operand)
{
    const struct naming *naming = naming_of(call->name);
    if (description->takes == TAKES_NULL) {
        treat_size(call, operand);
    } else if (description->takes == TAKES_OIDVECTOR) {
        OPERAND(operand, FROM_VECTOR);
        operand_keep_objects(operand, naming);
        OPERAND(operand, TO_VECTOR);
    } else if (description->takes == TAKES_NAME && !naming) {
        operand_keep_name(operand, naming_find(call->name + strlen("to_")));
    } else if (naming) {
        operand_keep_object(operand, naming);
        if (description->takes == TAKES_NAME)
            OPERAND(operand, TO_TABLE_NAME);
        else if (strcmp(description->set, naming->set) != 0)
            OPERAND(operand, OID, .set = description->set);
    } else if (words_contain("obj_description shobj_description", call->name)) {
        OPERAND(operand, OID, .set = commented_set(call, description->set));
    } else {
        OPERAND(operand, OID_OR_UNUSED, .set = description->set);
    }
}

bool catalogs_replaces_call(const struct analysis *analysis, const PgQuery__FuncCall *call,
                            const char *name)
{
    return analysis->catalog->conceals_columns && call->n_args == 2 &&
           strcmp(name, "col_description") == 0;
}

bool catalogs_call(struct level *level, const PgQuery__FuncCall *call, const char *name,
                   const struct value *arguments, struct value *whole)
{
    text_search_call(level->text, call, name, arguments, whole);
    const struct described_call described = {level->text, call, name, arguments, whole};
    const struct object_function *description = object_function(name);
    if (!description)
        return strcmp(name, "pg_available_extensions") == 0 &&
               (level->text->analysis->refused || treat_extensions(&described));
    if (level->text->analysis->refused)
        return true;
    if (catalogs_replaces_call(level->text->analysis, call, name))
        return treat_column_comment(&described);
    if (description->takes == TAKES_ROLE_TOO)
        return treat_privilege(&described, description);
    if (description->takes == TAKES_NO_OBJECT)
        return takes_catalog_values(&described);
    if (description->position >= call->n_args)
        return false;
    struct operand operand = argument(&described, description->position);
    treat_operand(&described, description, &operand);
    return true;
}
