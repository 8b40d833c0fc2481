#include "rewrite/catalogs/text_search.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/catalogs/operands.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"

/* NULL unless the type is regconfig or regdictionary, or a domain over one. */
static const struct naming *search_naming(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    return type && type->id < FIRST_USER_OID && words_contain("regconfig regdictionary", type->name)
               ? naming_find(type->name)
               : NULL;
}

bool search_name_is_plain(const struct text *text, const Node *node, const struct naming *naming)
{
    if (!literal_is_string(node) || strncmp(naming->set, "pg_ts_", strlen("pg_ts_")) != 0)
        return false;
    const char *written = literal_string(text, node);
    return written[strspn(written, "0123456789")] &&
           naming_schema_is_shown(text->analysis, written);
}

static bool may_be_called(const struct analysis *analysis, const struct function *function,
                          const struct value *arguments, size_t count)
{
    bool fits = function->allowed && count <= function->argument_count &&
                count + function->default_count >= function->argument_count;
    for (size_t i = 0; fits && i < count; i++)
        fits = value_may_pass(analysis, &arguments[i], function->arguments[i]);
    return fits;
}

/* How some overload that fits the call would read one of its arguments, or NULL. */
static const struct naming *argument_naming(const struct analysis *analysis, const char *name,
                                            const struct value *arguments, size_t count,
                                            size_t index)
{
    for (const struct function *function = catalog_functions(analysis->catalog, name); function;
         function = function->next_of_name) {
        const struct naming *naming =
            index < function->argument_count
                ? search_naming(analysis->catalog, function->arguments[index])
                : NULL;
        if (naming && may_be_called(analysis, function, arguments, count))
            return naming;
    }
    return NULL;
}

void text_search_call(struct text *text, const PgQuery__FuncCall *call, const char *name,
                      const struct value *arguments, struct value *whole)
{
    struct analysis *analysis = text->analysis;
    for (size_t i = 0; i < call->n_args && !analysis->refused; i++) {
        const struct naming *naming = argument_naming(analysis, name, arguments, call->n_args, i);
        if (!naming || arguments[i].is_null || !arguments[i].type ||
            search_naming(analysis->catalog, arguments[i].type) ||
            search_name_is_plain(text, call->args[i], naming))
            continue;
        struct operand operand = {text, call->args[i], layout_argument(text, call, i),
                                  &arguments[i], whole};
        operand_keep_object(&operand, naming);
    }
}

void text_search_share_type(struct text *text, const Node *const *nodes, const struct value *values,
                            size_t count)
{
    const struct catalog *catalog = text->analysis->catalog;
    const struct naming *naming = NULL;
    for (size_t i = 0; !naming && i < count; i++)
        naming = search_naming(catalog, values[i].type);
    for (size_t i = 0; naming && i < count; i++) {
        if (!nodes[i] || values[i].is_null || search_naming(catalog, values[i].type) == naming ||
            search_name_is_plain(text, nodes[i], naming))
            continue;
        const char *written = literal_string(text, nodes[i]);
        if (written)
            naming_refuse(text, nodes[i]->a_const->location, naming, written);
        else
            refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "object-name",
                                "a %s cannot be mixed with another type", naming->name),
                         "Cast each value to %s.", naming->name);
    }
}
