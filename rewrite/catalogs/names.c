#include "rewrite/catalogs/names.h"

#include <string.h>

#include "rewrite/catalogs/shown.h"
#include "rewrite/text/qualified_name.h"
#include "rewrite/text/sql.h"

static const char *place_at(const struct text *text, struct qualified_name name, size_t index)
{
    return qualified_name_place(text->analysis, text_search_path(text), name, index);
}

static oid find_relation(const struct text *text, const char *written)
{
    struct qualified_name name = qualified_name_parse(text->analysis, written);
    oid id = 0;
    const char *place;
    for (size_t i = 0; !id && (place = place_at(text, name, i)); i++)
        id = shown_relation(text->analysis, place, name.name);
    return id;
}

/* The server's grammar reads types and signatures as it reads the object of a DROP. Or NULL. */
static const Node *parse_object(struct analysis *analysis, const char *keyword, const char *written)
{
    struct parsed parsed;
    struct parse_error unused;
    if (!parser_parse_tree(analysis->arena, analysis->catalog->server_version,
                           sql_printf(analysis, "DROP %s %s", keyword, written), &parsed,
                           &unused) ||
        parsed.tree->n_stmts != 1 || !NODE_IS(parsed.tree->stmts[0]->stmt, DROP_STMT))
        return NULL;
    const PgQuery__DropStmt *drop = parsed.tree->stmts[0]->stmt->drop_stmt;
    return drop->n_objects == 1 ? drop->objects[0] : NULL;
}

static oid type_named(const struct text *text, const Node *node)
{
    if (!NODE_IS(node, TYPE_NAME) || node->type_name->pct_type)
        return 0;
    const PgQuery__TypeName *written = node->type_name;
    struct qualified_name name = qualified_name_of(written->names, written->n_names);
    const char *place;
    for (size_t i = 0; (place = place_at(text, name, i)); i++) {
        for (const struct type *type = catalog_types(text->analysis->catalog, name.name); type;
             type = type->next_of_name) {
            if (strcmp(type->schema, place) == 0 && catalogs_shows_type(text->analysis, type))
                return written->n_array_bounds ? type->array : type->id;
        }
    }
    return 0;
}

static oid find_type(const struct text *text, const char *written)
{
    return type_named(text, parse_object(text->analysis, "TYPE", written));
}

static bool has_arguments(const struct text *text, const struct function *function,
                          const PgQuery__ObjectWithArgs *signature)
{
    bool same = function->argument_count == signature->n_objargs;
    for (size_t i = 0; same && i < signature->n_objargs; i++)
        same = function->arguments[i] == type_named(text, signature->objargs[i]);
    return same;
}

/* Without a signature the name has to be that of one function alone. */
static oid function_named(const struct text *text, struct qualified_name name,
                          const PgQuery__ObjectWithArgs *signature)
{
    oid id = 0;
    const char *place;
    for (size_t i = 0; (place = place_at(text, name, i)); i++) {
        for (const struct function *function =
                 catalog_functions(text->analysis->catalog, name.name);
             function; function = function->next_of_name) {
            if (strcmp(function->schema, place) != 0 ||
                (signature && !has_arguments(text, function, signature)) ||
                !shown_contains(text->analysis, "pg_proc", function->id))
                continue;
            if (id && id != function->id)
                return signature ? id : 0;
            id = function->id;
        }
    }
    return id;
}

static oid find_function(const struct text *text, const char *written)
{
    return function_named(text, qualified_name_parse(text->analysis, written), NULL);
}

/* The name in front of the arguments may be a keyword, so the grammar is given another. */
static oid find_signature(const struct text *text, const char *written)
{
    struct analysis *analysis = text->analysis;
    size_t length = 0;
    for (bool quoted = false; written[length] && (quoted || written[length] != '('); length++)
        quoted ^= written[length] == '"';
    const Node *node =
        written[length] ? parse_object(analysis, "FUNCTION f", written + length) : NULL;
    if (!NODE_IS(node, OBJECT_WITH_ARGS))
        return 0;
    return function_named(
        text, qualified_name_parse(analysis, arena_copy(analysis->arena, written, length)),
        node->object_with_args);
}

static oid find_operator(const struct text *text, const char *written)
{
    const Node *node = parse_object(text->analysis, "OPERATOR", written);
    if (!NODE_IS(node, OBJECT_WITH_ARGS))
        return 0;
    const PgQuery__ObjectWithArgs *signature = node->object_with_args;
    struct qualified_name name = qualified_name_of(signature->objname, signature->n_objname);
    oid left = type_named(text, signature->objargs[0]);
    oid right = type_named(text, signature->objargs[1]);
    if (!left && NODE_IS(signature->objargs[0], TYPE_NAME))
        return 0;
    const char *place;
    for (size_t i = 0; (place = place_at(text, name, i)); i++) {
        for (const struct operator_entry *entry =
                 catalog_operators(text->analysis->catalog, name.name);
             entry; entry = entry->next_of_name) {
            if (strcmp(entry->schema, place) == 0 && entry->left == left && entry->right == right &&
                shown_contains(text->analysis, "pg_operator", entry->id))
                return entry->id;
        }
    }
    return 0;
}

static oid find_schema_exactly(const struct text *text, const char *name)
{
    return shown_schema(text->analysis, name);
}

static oid find_role_exactly(const struct text *text, const char *name)
{
    return shown_global(text->analysis, "pg_authid", name);
}

static oid find_database_exactly(const struct text *text, const char *name)
{
    return shown_global(text->analysis, "pg_database", name);
}

static oid find_schema(const struct text *text, const char *written)
{
    struct qualified_name name = qualified_name_parse(text->analysis, written);
    return name.schema ? 0 : find_schema_exactly(text, name.name);
}

static oid find_role(const struct text *text, const char *written)
{
    struct qualified_name name = qualified_name_parse(text->analysis, written);
    return name.schema ? 0 : find_role_exactly(text, name.name);
}

/*
 * A type that exists complains of modifiers that it does not take, so they are left out. Comments
 * and escapes could conceal them.
 */
#define TYPE_LOOKUP                                                    \
    "pg_catalog.to_regtype(pg_catalog.substring("                      \
    "pg_catalog.regexp_replace(v, '[(][^()\"]*[)](?=[^\"]*$)', ' '), " \
    "'^(?:\"[^\"]*\"|[^\"()/&-])*$'))"
#define EXACTLY(function) "pg_catalog." function "(pg_catalog.quote_ident(v))"

static const struct naming namings[] = {
    {"regclass", "relation", "pg_class", find_relation, "pg_catalog.to_regclass(v)", true},
    {"regtype", "type", "pg_type", find_type, TYPE_LOOKUP, true},
    {"regproc", "function", "pg_proc", find_function, "pg_catalog.to_regproc(v)", true},
    {"regprocedure", "function", "pg_proc", find_signature, NULL, true},
    {"regoper", "operator", "pg_operator", NULL, "pg_catalog.to_regoper(v)", true},
    {"regoperator", "operator", "pg_operator", find_operator, NULL, true},
    {"regcollation", "collation", "pg_collation", NULL, "pg_catalog.to_regcollation(v)", true},
    {"regconfig", "text search configuration", "pg_ts_config", NULL, "v::pg_catalog.regconfig",
     true},
    {"regdictionary", "text search dictionary", "pg_ts_dict", NULL, "v::pg_catalog.regdictionary",
     true},
    {"regnamespace", "schema", "pg_namespace", find_schema, "pg_catalog.to_regnamespace(v)", false},
    {"regrole", "role", "pg_authid", find_role, "pg_catalog.to_regrole(v)", false},
    /* Functions take these names as they are, without quotes or folding. */
    {"schema", "schema", "pg_namespace", find_schema_exactly, EXACTLY("to_regnamespace"), false},
    {"role", "role", "pg_authid", find_role_exactly, EXACTLY("to_regrole"), false},
    {"database", "database", "pg_database", find_database_exactly, NULL, false},
};

const struct naming *naming_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(namings); i++) {
        if (strcmp(namings[i].name, name) == 0)
            return &namings[i];
    }
    return NULL;
}

bool naming_schema_is_shown(struct analysis *analysis, const char *written)
{
    struct qualified_name name = qualified_name_parse(analysis, written);
    return *name.name && (!name.schema || shown_schema(analysis, name.schema));
}

void naming_refuse(const struct text *text, int32_t location, const struct naming *naming,
                   const char *written)
{
    struct analysis *analysis = text->analysis;
    struct qualified_name name = qualified_name_parse(analysis, written);
    struct refusal refusal;
    /* PostgreSQL 16 stopped telling a missing schema from a missing object in it. */
    if (naming->is_qualified && name.schema && analysis->catalog->server_version < 160000 &&
        !shown_schema(analysis, name.schema))
        refusal_of_unknown(&refusal, "schema", name.schema);
    else
        refusal_of_unknown(&refusal, naming->noun, written);
    refuse_as(text, location, &refusal);
}
