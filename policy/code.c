#include "policy/code.h"

#include <string.h>

#include "policy/built_ins.h"
#include "policy/concealed.h"

static bool allow_functions_named(struct catalog *catalog, const char *schema, size_t schema_length,
                                  const char *name)
{
    bool found = false;
    for (struct function *f = catalog_functions(catalog, name); f; f = f->next_of_name) {
        bool meant = schema ? strlen(f->schema) == schema_length &&
                                  strncmp(f->schema, schema, schema_length) == 0
                            : catalog_allows_schema(catalog, f->schema);
        if (meant && f->kind != 'p')
            found = true;
        /* Its body reads the stored row, and an overload for another table may still be wanted. */
        f->allowed |= meant && f->kind != 'p' && !function_passes_concealed(catalog, f);
    }
    return found;
}

static void classify_functions(struct classifier *classifier)
{
    struct catalog *catalog = classifier->catalog;
    const struct policy *policy = classifier->policy;
    for (size_t i = 0; i < catalog->functions.count; i++) {
        struct function *function = catalog->functions.items[i];
        function->allowed = function->id < FIRST_USER_OID
                                ? built_in_is_allowed(catalog, function)
                                : policy_lists(&policy->extensions, function->extension);
        if (catalog->conceals_sequences && strcmp(function->name, "lastval") == 0)
            function->allowed = false;
    }
    for (size_t i = 0; i < policy->functions.count; i++) {
        const struct policy_name *listed = &policy->functions.items[i];
        const char *dot = strchr(listed->name, '.');
        if (!allow_functions_named(catalog, NULL, 0, listed->name) &&
            !(dot && allow_functions_named(catalog, listed->name, dot - listed->name, dot + 1)))
            classifier_report(classifier, listed->line,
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
            classifier_report(classifier, listed->line,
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
        const struct relation *relation = catalog_relation_by_id(catalog, type->relation);
        bool reachable = relation && relation->kind != 'c'
                             ? relation->access != ACCESS_NONE
                             : !(type->element && type->kind == 'b') &&
                                   catalog_allows_schema(catalog, type->schema);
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

static void classify_casts(struct classifier *classifier)
{
    struct catalog *catalog = classifier->catalog;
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
            classifier_report(classifier, 0,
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

void code_classify(struct classifier *classifier)
{
    classify_functions(classifier);
    classify_types(classifier->catalog, classifier->policy);
    allow_range_constructors(classifier->catalog);
    classify_operators(classifier->catalog, classifier->policy);
    classify_casts(classifier);
    classify_domains(classifier->catalog);
}
