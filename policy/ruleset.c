#include "policy/ruleset.h"

#include <stdlib.h>

#include "policy/code.h"
#include "policy/concealment.h"
#include "policy/relations.h"
#include "policy/search_path.h"

enum {
    OLDEST_SERVER = 130000
};

/* Returns the search path. */
static const char *classify_schemas(struct classifier *classifier)
{
    struct catalog *catalog = classifier->catalog;
    const struct policy *policy = classifier->policy;
    AUTO_BUF struct buf path = {0};
    /* Kept, as the server's default has it, unless it would put a schema on the path. */
    if (!catalog_schema(catalog, catalog->role))
        search_path_add(&path, SEARCH_PATH_USER);

    for (size_t i = 0; i < policy->schemas.count; i++) {
        const struct policy_name *listed = &policy->schemas.items[i];
        struct schema *schema = catalog_schema(catalog, listed->name);
        if (schema_is_system(listed->name)) {
            classifier_report(classifier, listed->line,
                              "schemas: %s is always shown, filtered; remove it", listed->name);
        } else if (!schema) {
            classifier_report(classifier, listed->line,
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
    return arena_strdup(&catalog->arena, buf_text(&path));
}

struct ruleset *ruleset_new(const struct policy *policy, const char *snapshot, size_t length,
                            struct error *error)
{
    struct catalog *catalog = catalog_parse(snapshot, length, error);
    if (!catalog)
        return NULL;
    struct classifier classifier = {catalog, .policy = policy};
    if (catalog->server_version < OLDEST_SERVER)
        classifier_report(&classifier, 0, "upstream: PostgreSQL %d or later is needed",
                          OLDEST_SERVER / 10000);
    const char *search_path = classify_schemas(&classifier);
    classifier_attach_rules(&classifier);
    relations_classify(&classifier);
    concealment_classify(&classifier);
    relations_settle_views(catalog);
    code_classify(&classifier);
    map_free(&classifier.rules, NULL);
    map_free(&classifier.visited, NULL);
    struct ruleset *ruleset = xcalloc(1, sizeof *ruleset);
    *ruleset = (struct ruleset){catalog,
                                search_path,
                                shown_new(catalog),
                                .explain_costs = policy->explain_costs,
                                .explain_analyze = policy->explain_analyze,
                                .problems = {classifier.problems.items, classifier.problems.count}};
    return ruleset;
}

void ruleset_free(struct ruleset *ruleset)
{
    if (!ruleset)
        return;
    shown_free(ruleset->shown);
    catalog_free(ruleset->catalog);
    free(ruleset);
}
