#include "setup/init/draft.h"

#include <string.h>

#include "common/words.h"
#include "loader/snapshot.h"
#include "setup/init/fit.h"
#include "setup/init/links.h"
#include "setup/init/owners.h"
#include "setup/init/refine.h"
#include "setup/init/tenant_column.h"
#include "setup/spell.h"

enum {
    COMMENT_COLUMN = 48,
    TYPE_TRIGGER = 2279,
    TYPE_EVENT_TRIGGER = 3838,
};

/* Extensions whose functions compute on their arguments, and read no table. */
static const char harmless_extensions[] =
    "btree_gin btree_gist citext cube fuzzystrmatch hstore ltree pg_trgm uuid-ossp";

struct draft {
    struct arena arena;
    struct catalog *catalog;
    struct buf snapshot;
    struct policy policy; /* but for its tables */
    struct buf *yaml;
    struct buf *summary;
};

static void add_setting(struct buf *out, const char *keyword, const char *value)
{
    buf_printf(out, "%s%s='", out->length ? " " : "", keyword);
    for (; *value; value++)
        buf_printf(out, "%s%c", strchr("'\\", *value) ? "\\" : "", *value);
    buf_add_byte(out, '\'');
}

/* A configuration tends to be committed, so it gets no password. */
static void write_upstream(struct draft *draft, const char *upstream)
{
    AUTO_BUF struct buf rest = {0};
    bool has_password = false;
    PQconninfoOption *options = PQconninfoParse(upstream, NULL);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (option->val && option->dispchar[0] == '*')
            has_password = true;
        else if (option->val)
            add_setting(&rest, option->keyword, option->val);
    }
    PQconninfoFree(options);

    if (has_password)
        buf_add_text(draft->summary,
                     "The password is left out: put it in PGPASSWORD or ~/.pgpass.\n");
    buf_printf(draft->yaml,
               "# As libpq reads it. The password comes from PGPASSWORD or ~/.pgpass.\n"
               "upstream: %s\n",
               spell_yaml(&draft->arena, has_password ? buf_text(&rest) : upstream));
}

static size_t count_tables(const struct catalog *catalog, const struct schema *schema)
{
    size_t count = 0;
    for (size_t i = 0; i < catalog->relations.count && !schema_is_system(schema->name); i++) {
        const struct relation *relation = catalog->relations.items[i];
        count += strchr("rpf", relation->kind) && strcmp(relation->schema, schema->name) == 0;
    }
    return count;
}

/* One only: a second schema may well have a tenant column and still not be meant for tenants. */
static struct schema *main_schema(const struct catalog *catalog)
{
    struct schema *best = catalog_schema(catalog, "public");
    size_t most = best ? count_tables(catalog, best) : 0;
    if (most > 1) /* a lone table is often a migration tool's or an extension's */
        return best;
    for (size_t i = 0; i < catalog->schemas.count; i++) {
        size_t count = count_tables(catalog, catalog->schemas.items[i]);
        if (count > most) {
            most = count;
            best = catalog->schemas.items[i];
        }
    }
    return most ? best : NULL;
}

static bool write_schemas(struct draft *draft, const struct draft_options *options,
                          struct error *error)
{
    const struct catalog *catalog = draft->catalog;
    buf_add_text(draft->yaml, "\n# Every other schema is out of reach.\nschemas: [");
    for (size_t i = 0; i == 0 || i < options->schema_count; i++) {
        struct schema *schema = options->schema_count ? catalog_schema(catalog, options->schemas[i])
                                                      : main_schema(catalog);
        if (!schema && !options->schema_count)
            return error_set(error, "database \"%s\" has no tables; is it the right one?",
                             catalog->database);
        if (!schema || schema_is_system(schema->name))
            return error_set(error, "database \"%s\" has no schema \"%s\" of its own",
                             catalog->database, options->schemas[i]);
        if (schema->allowed)
            continue;
        buf_printf(draft->yaml, "%s%s", i ? ", " : "", spell_yaml(&draft->arena, schema->name));
        LIST_ADD(&draft->arena, draft->policy.schemas, (struct policy_name){.name = schema->name});
        schema->allowed = true;
    }
    buf_add_text(draft->yaml, "]\n");
    for (size_t i = 0; i < catalog->schemas.count; i++) {
        const struct schema *schema = catalog->schemas.items[i];
        if (!schema->allowed && count_tables(catalog, schema) > 0)
            buf_printf(draft->yaml, "# Left out: %s (`rowfence init --schema` drafts its rules)\n",
                       spell_yaml(&draft->arena, schema->name));
    }
    return true;
}

static const char *name_in_policy(struct draft *draft, const char *schema, const char *name)
{
    struct arena *arena = &draft->arena;
    return spell_yaml(
        arena, draft->policy.schemas.count > 1 ? arena_printf(arena, "%s.%s", schema, name) : name);
}

static void write_tenant_column(struct draft *draft, struct policy_names guesses)
{
    if (guesses.count == 0) {
        buf_add_text(draft->yaml, "\n# No tenant column was found.\n# tenant_column: tenant_id\n");
        buf_add_text(draft->summary, "No tenant column was found; name it with --tenant-column.\n");
        return;
    }
    const char *name = spell_yaml(&draft->arena, guesses.items[0].name);
    buf_printf(draft->yaml,
               "\n# It filters each table whose rule names no other owner.\ntenant_column: %s\n",
               name);
    buf_printf(draft->summary, "Tenant column: %s", name);
    for (size_t i = 1; i < guesses.count; i++)
        buf_printf(draft->summary, "%s%s",
                   i > 1 ? ", " : "; --tenant-column picks another, such as ",
                   spell_yaml(&draft->arena, guesses.items[i].name));
    buf_add_text(draft->summary, ".\n");
}

static void write_rule(struct draft *draft, const struct draft_table *table)
{
    struct arena *arena = &draft->arena;
    const char *rule = arena_printf(arena, "  %s%s", table->verdict == VERDICT_LISTED ? "" : "# ",
                                    spell_rule(arena, &table->rule, (struct policy_names){0}));
    const char *why = table->why || table->rule.kind != RULE_DENY
                          ? table->why
                          : "nothing ties its rows to a tenant";
    if (why)
        buf_printf(draft->yaml, "%-*s  # %s\n", COMMENT_COLUMN, rule, spell_comment(arena, why));
    else
        buf_printf(draft->yaml, "%s\n", rule);
}

/* Returns how many it has. */
static size_t write_section(struct draft *draft, const struct draft_tables *tables,
                            enum verdict verdict, bool views, const char *heading)
{
    size_t count = 0;
    for (size_t i = 0; i < tables->count; i++) {
        const struct draft_table *table = &tables->items[i];
        if (table->verdict != verdict || (table->relation->kind == 'v') != views)
            continue;
        if (count++ == 0 && heading)
            buf_printf(draft->yaml, "\n  # %s\n", heading);
        write_rule(draft, table);
    }
    return count;
}

static void write_tables(struct draft *draft, const struct draft_tables *tables)
{
    buf_add_text(draft->yaml,
                 "\n# What has no entry under `tables` is out of reach, and so is each "
                 "new table.\nonly_listed: true\ntables:\n");
    size_t listed = write_section(draft, tables, VERDICT_LISTED, false, NULL);
    size_t views = write_section(draft, tables, VERDICT_LISTED, true,
                                 "Views, which are filtered through their tables.");
    size_t withheld = write_section(draft, tables, VERDICT_WITHHELD, false,
                                    "Credentials and sessions, which stay out of reach.");
    size_t unsure = write_section(draft, tables, VERDICT_UNSURE, false,
                                  "Not classified, and so out of reach until you decide.");
    unsure += write_section(draft, tables, VERDICT_UNSURE, true,
                            "Views that cannot be used under the rules above.");
    size_t hidden = 0;
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i].verdict == VERDICT_LISTED)
            hidden += tables->items[i].rule.hidden.count;
    buf_printf(draft->summary,
               "Listed: tables %zu, views %zu, hidden columns %zu.\n"
               "Out of reach: credentials and sessions %zu, left for you to decide %zu.\n"
               "Secrets are found by name alone. Look for more, above all in JSON columns.\n",
               listed, views, hidden, withheld, unsure);
}

static bool draft_tables(struct draft *draft, const struct draft_options *options,
                         struct error *error)
{
    struct draft_tables tables = links_find(&draft->arena, draft->catalog);
    struct policy_name given = {.name = options->tenant_column};
    struct policy_names guesses =
        given.name ? (struct policy_names){&given, 1} : tenant_column_guess(&tables);
    draft->policy.tenant_column = guesses.count ? guesses.items[0].name : NULL;
    bool has_column = false;
    for (size_t i = 0; given.name && i < tables.count; i++)
        has_column |= relation_column(tables.items[i].relation, given.name) != NULL;
    size_t owned = owners_settle(&tables, draft->policy.tenant_column);
    if (given.name && !(has_column && owned))
        return error_set(error,
                         "no table has an integer, text or uuid column \"%s\"; names are "
                         "case-sensitive, and --schema picks the schemas",
                         given.name);
    refine_rules(&tables);
    if (!fit_draft(&tables, draft->policy, &draft->snapshot, options->upstream, options->rewriters,
                   error))
        return false;
    write_tenant_column(draft, guesses);
    write_tables(draft, &tables);
    return true;
}

static void allow_harmless_extensions(struct draft *draft)
{
    for (size_t i = 0; i < draft->catalog->extensions.count; i++) {
        const char *name = draft->catalog->extensions.items[i];
        if (words_contain(harmless_extensions, name))
            LIST_ADD(&draft->arena, draft->policy.extensions, (struct policy_name){.name = name});
    }
}

static void write_functions(struct draft *draft)
{
    buf_add_text(
        draft->yaml,
        "\n# The database's own functions that tenants may call. No filter applies inside a\n"
        "# function, so list only those that read no tenant's table.\nfunctions:\n");
    struct map seen = {0};
    for (size_t i = 0; i < draft->catalog->functions.count; i++) {
        struct function *function = draft->catalog->functions.items[i];
        const struct schema *schema = catalog_schema(draft->catalog, function->schema);
        if (!schema || !schema->allowed || function->extension || function->kind == 'p' ||
            function->result == TYPE_TRIGGER || function->result == TYPE_EVENT_TRIGGER)
            continue;
        const char *name = name_in_policy(draft, function->schema, function->name);
        if (!map_put_text(&seen, name, function))
            buf_printf(draft->yaml, "  # - %s\n", name);
    }
    map_free(&seen, NULL);
}

static void write_extensions(struct draft *draft)
{
    buf_add_text(draft->yaml,
                 "\n# Extensions whose functions and operators tenants may use.\nextensions:\n");
    for (size_t i = 0; i < draft->catalog->extensions.count; i++) {
        const char *name = draft->catalog->extensions.items[i];
        if (strcmp(name, "plpgsql") != 0)
            buf_printf(draft->yaml, "  %s- %s\n",
                       words_contain(harmless_extensions, name) ? "" : "# ",
                       spell_yaml(&draft->arena, name));
    }
}

static bool write_draft(struct draft *draft, const struct draft_options *options,
                        struct error *error)
{
    buf_add_text(draft->yaml,
                 "# Drafted by `rowfence init` from names and foreign keys. Read every rule,\n"
                 "# then run `rowfence check`.\n"
                 "version: 1\n"
                 "listen: 127.0.0.1:6543\n");
    write_upstream(draft, options->upstream);
    buf_add_text(draft->yaml,
                 "# Holds the signing key, revocations and the audit log.\nstate_dir: state\n");
    allow_harmless_extensions(draft);
    if (!write_schemas(draft, options, error) || !draft_tables(draft, options, error))
        return false;
    write_functions(draft);
    write_extensions(draft);
    buf_add_text(draft->yaml, "\n# limits: {statement_timeout: 30s}\n"
                              "# sandbox: {memory: 512MB, cpus: 1, timeout: 30s, disk: 100MB}\n");
    return true;
}

bool draft_configuration(const struct draft_options *options, struct buf *yaml, struct buf *summary,
                         struct error *error)
{
    AUTO_DATABASE PGconn *connection = database_connect(options->upstream, error);
    struct draft draft = {
        .policy = {.file = "the draft", .only_listed = true}, .yaml = yaml, .summary = summary};
    if (connection && snapshot_read(connection, &draft.snapshot, error))
        draft.catalog = catalog_parse(draft.snapshot.data, draft.snapshot.length, error);
    bool ok = draft.catalog && write_draft(&draft, options, error);
    if (draft.catalog)
        catalog_free(draft.catalog);
    buf_free(&draft.snapshot);
    arena_free(&draft.arena);
    return ok;
}
