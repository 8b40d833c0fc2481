#include "policy/ruleset.h"

#include <stdlib.h>
#include <string.h>

#include "policy/rules.h"
#include "policy/search_path.h"

enum {
    OLDEST_SERVER = 130000
};

void ruleset_add_problem(struct ruleset *ruleset, const struct policy *policy, int line,
                         const char *format, ...)
{
    struct arena *arena = &ruleset->catalog->arena;
    va_list arguments;
    va_start(arguments, format);
    const char *what = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    const char *file = policy->file ? policy->file : "configuration";
    LIST_ADD(arena, ruleset->problems,
             line ? arena_printf(arena, "%s:%d: %s", file, line, what)
                  : arena_printf(arena, "%s: %s", file, what));
}

bool policy_lists(const struct policy_names *names, const char *name)
{
    for (size_t i = 0; name && i < names->count; i++) {
        if (strcmp(names->items[i].name, name) == 0)
            return true;
    }
    return false;
}

static void classify_schemas(struct ruleset *ruleset, const struct policy *policy)
{
    struct catalog *catalog = ruleset->catalog;
    AUTO_BUF struct buf path = {0};
    /* Kept, as the server's default has it, unless it would put a schema on the path. */
    if (!catalog_schema(catalog, catalog->role))
        search_path_add(&path, SEARCH_PATH_USER);

    for (size_t i = 0; i < policy->schemas.count; i++) {
        const struct policy_name *listed = &policy->schemas.items[i];
        struct schema *schema = catalog_schema(catalog, listed->name);
        if (schema_is_system(listed->name)) {
            ruleset_add_problem(ruleset, policy, listed->line,
                                "schemas: %s is always shown, filtered; remove it", listed->name);
        } else if (!schema) {
            ruleset_add_problem(ruleset, policy, listed->line,
                                "schemas: database \"%s\" has no schema \"%s\"; check the spelling",
                                catalog->database, listed->name);
        } else if (!schema->allowed) {
            schema->allowed = schema->searchable = true;
            search_path_add(&path, schema->name);
        }
    }
    /* An extension's operators work only from the path. The tables beside them stay hidden. */
    for (size_t i = 0; i < catalog->functions.count; i++) {
        const struct function *function = catalog->functions.items[i];
        struct schema *schema = catalog_schema(catalog, function->schema);
        if (!schema || schema->searchable)
            continue;
        bool system = schema_is_system(schema->name);
        schema->searchable = system || policy_lists(&policy->extensions, function->extension);
        if (schema->searchable && !system)
            search_path_add(&path, schema->name);
    }
    ruleset->search_path = arena_strdup(&catalog->arena, buf_text(&path));
}

struct ruleset *ruleset_new(const struct policy *policy, const char *snapshot, size_t length,
                            struct error *error)
{
    struct catalog *catalog = catalog_parse(snapshot, length, error);
    if (!catalog)
        return NULL;
    struct ruleset *ruleset = xcalloc(1, sizeof *ruleset);
    ruleset->catalog = catalog;
    ruleset->explain_costs = policy->explain_costs;
    ruleset->explain_analyze = policy->explain_analyze;
    if (catalog->server_version < OLDEST_SERVER)
        ruleset_add_problem(ruleset, policy, 0, "upstream: PostgreSQL %d or later is needed",
                            OLDEST_SERVER / 10000);
    classify_schemas(ruleset, policy);
    rules_classify_relations(ruleset, policy);
    rules_classify_code(ruleset, policy);
    return ruleset;
}

void ruleset_free(struct ruleset *ruleset)
{
    if (ruleset)
        catalog_free(ruleset->catalog);
    free(ruleset);
}
