#include "setup/init/draft.h"

#include <string.h>

#include "common/words.h"
#include "loader/snapshot.h"
#include "setup/init/guess.h"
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
    size_t schema_count;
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
        if (!schema->allowed)
            buf_printf(draft->yaml, "%s%s", draft->schema_count++ ? ", " : "",
                       spell_yaml(&draft->arena, schema->name));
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
    return spell_yaml(arena,
                      draft->schema_count > 1 ? arena_printf(arena, "%s.%s", schema, name) : name);
}

static size_t count_verdicts(const struct guess *guess, unsigned verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < guess->tables.count; i++)
        count += guess->tables.items[i].verdict == verdict;
    return count;
}

static void write_tenant_column(struct draft *draft, const struct guess *guess)
{
    if (!guess->tenant_column) {
        buf_add_text(draft->yaml,
                     "\n# No tenant column was found. A table that has it is filtered by it.\n"
                     "# tenant_column: tenant_id\n");
        buf_add_text(draft->summary, "No tenant column was found; name it with --tenant-column.\n");
        return;
    }
    const char *name = spell_yaml(&draft->arena, guess->tenant_column);
    buf_add_text(draft->yaml,
                 "\n# A table that has this column is filtered by it, and needs no rule:\n");
    for (size_t i = 0; i < guess->tables.count; i++) {
        const struct relation *table = guess->tables.items[i].table;
        if (guess->tables.items[i].verdict == GUESS_HAS_COLUMN)
            buf_printf(draft->yaml, "#   %s\n", name_in_policy(draft, table->schema, table->name));
    }
    buf_printf(draft->yaml, "tenant_column: %s\n", name);
    buf_printf(draft->summary, "Tenant column: %s", name);
    for (size_t i = 0; i < guess->runners_up.count; i++)
        buf_printf(draft->summary, "%s%s", i ? ", " : "; --tenant-column picks another, such as ",
                   spell_yaml(&draft->arena, guess->runners_up.items[i]));
    buf_add_text(draft->summary, ".\n");
}

static void write_rule(struct draft *draft, const struct table_guess *guess)
{
    static const char *const keys[] = {[RULE_TENANT_COLUMN] = "tenant_column",
                                       [RULE_THROUGH] = "through",
                                       [RULE_SHARED] = "shared",
                                       [RULE_DENY] = "deny"};
    const char *rule = arena_printf(
        &draft->arena, "  %s%s: {%s: %s}", guess->verdict == GUESS_UNSURE ? "# " : "",
        name_in_policy(draft, guess->table->schema, guess->table->name), keys[guess->kind],
        guess->column ? spell_yaml(&draft->arena, guess->column) : "true");
    buf_printf(draft->yaml, "%-*s  # %s\n", COMMENT_COLUMN, rule,
               guess->why ? guess->why : "nothing ties its rows to a tenant");
}

static void write_tables(struct draft *draft, const struct guess *guess)
{
    size_t unsure = count_verdicts(guess, GUESS_UNSURE);
    buf_add_text(
        draft->yaml,
        "\n# A rule is {tenant_column: COLUMN}, {through: FOREIGN_KEY_COLUMN}, {shared: true} or\n"
        "# {deny: true}. Views and partitions need none.\ntables:\n");
    for (size_t i = 0; i < guess->tables.count; i++)
        if (guess->tables.items[i].verdict == GUESS_RULE)
            write_rule(draft, &guess->tables.items[i]);
    if (unsure)
        buf_add_text(draft->yaml, "  # Not classified, and so out of reach until you decide:\n");
    for (size_t i = 0; i < guess->tables.count; i++)
        if (guess->tables.items[i].verdict == GUESS_UNSURE)
            write_rule(draft, &guess->tables.items[i]);
    buf_printf(draft->summary,
               "Tables: %zu by that column, %zu by a rule, %zu left for you to decide.\n",
               count_verdicts(guess, GUESS_HAS_COLUMN), count_verdicts(guess, GUESS_RULE), unsure);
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
    if (!write_schemas(draft, options, error))
        return false;

    struct guess guess = guess_owners(&draft->arena, draft->catalog, options->tenant_column);
    if (options->tenant_column && count_verdicts(&guess, GUESS_HAS_COLUMN) == 0)
        return error_set(error,
                         "no table has an integer, text or uuid column \"%s\"; names are "
                         "case-sensitive, and --schema picks the schemas",
                         options->tenant_column);
    write_tenant_column(draft, &guess);
    write_tables(draft, &guess);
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
    AUTO_BUF struct buf snapshot = {0};
    if (!connection || !snapshot_read(connection, &snapshot, error))
        return false;
    struct draft draft = {.catalog = catalog_parse(snapshot.data, snapshot.length, error),
                          .yaml = yaml,
                          .summary = summary};
    if (!draft.catalog)
        return false;
    bool ok = write_draft(&draft, options, error);
    catalog_free(draft.catalog);
    arena_free(&draft.arena);
    return ok;
}
