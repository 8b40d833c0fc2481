/* Functions, triggers, rules and extensions: code that the proxy cannot see into. */
#include <string.h>

#include "common/words.h"
#include "policy/concealed.h"
#include "policy/key_safety.h"
#include "setup/check/checker.h"

extern const char setup_code_sql[];

/* Each has functions that run SQL, or read pages, files or other sessions' statements. */
static const char revealing_extensions[] =
    "adminpack amcheck dblink file_fdw lo pageinspect pg_buffercache pg_cron pg_freespacemap "
    "pg_prewarm pg_stat_statements pg_surgery pg_visibility pg_walinspect pgrowlocks pgstattuple "
    "postgres_fdw tablefunc xml2";

static void check_function(struct checker *checker, struct row row)
{
    const struct function *function =
        catalog_function_by_id(checker->catalog, row_oid(row, "function"));
    if (function && function->allowed && row_flag(row, "may_query"))
        findings_add(
            checker->report, SEVERITY_WARNING, "function-may-query", row_text(row, "name"),
            "Tenants may call it, and it seems to run queries. No filter applies inside it.",
            advise("Remove it from `functions`, unless it touches no tenant's table."));
}

/* A trigger sees the stored row, and can put a hidden value into a column that is shown. */
static const char *danger_in(const struct relation *table, struct row row)
{
    if (row_flag(row, "may_query"))
        return "may run queries, which see and change every tenant's rows";
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!strcasestr(row_text(row, "source"), column->name))
            continue;
        if (ownership_depends_on(table, column))
            return "may give a row to another tenant after the proxy has checked it";
        if (column_is_concealed(column))
            return "may copy a hidden or masked value into a column that is shown";
    }
    return NULL;
}

static void check_trigger(struct checker *checker, const struct relation *table, struct row row)
{
    const char *name = row_text(row, "name");
    const char *danger = danger_in(table, row);
    if (danger)
        checker_flag(
            checker, SEVERITY_WARNING, "trigger", table,
            checker_text(checker, "Trigger \"%s\" %s.", name, danger),
            advise(
                "Make sure that it keeps to the row's own tenant; `rowfence harden --rls` enforces "
                "that unless it is SECURITY DEFINER."));
    else
        checker_flag(
            checker, SEVERITY_NOTE, "trigger", table,
            checker_text(checker,
                         "Trigger \"%s\" runs unfiltered, but seems to use only its own row.",
                         name),
            advise("Keep it so."));
}

static bool is_cascaded_into(const struct relation *table)
{
    for (size_t i = 0; i < table->key_count; i++)
        if (key_acts_on(&table->keys[i], EVENT_DELETE) ||
            key_acts_on(&table->keys[i], EVENT_UPDATE))
            return true;
    return false;
}

static void check_rule(struct checker *checker, const struct relation *table, const char *name)
{
    if (relation_accepts(table, name))
        checker_flag(checker, SEVERITY_NOTE, "rewrite-rule", table,
                     checker_text(checker, "Rule \"%s\" is accepted, and runs unfiltered.", name),
                     advise("Keep it to the row's own tenant."));
    else
        checker_flag(checker, SEVERITY_WARNING, "rewrite-rule", table,
                     checker_text(checker,
                                  "No filter applies inside rule \"%s\", so the writes that would "
                                  "run it are refused.",
                                  name),
                     (struct remedy){"Drop it, or accept it if it keeps to the row's own tenant.",
                                     checker_text(checker, "DROP RULE %s ON %s;",
                                                  spell_name(checker->arena, name),
                                                  spell_relation(checker->arena, table)),
                                     checker_accepting(checker, table, name)});
}

static void check_piece_of_code(struct checker *checker, struct row row)
{
    const char *kind = row_text(row, "kind");
    const struct relation *table = checker_relation(checker, row);
    if (strcmp(kind, "function") == 0)
        check_function(checker, row);
    else if (table && relation_takes(table, EVERY_WRITE_EVENT) && strcmp(kind, "trigger") == 0)
        check_trigger(checker, table, row);
    else if (table && strcmp(kind, "rule") == 0 &&
             (relation_takes(table, EVERY_WRITE_EVENT) || is_cascaded_into(table)))
        check_rule(checker, table, row_text(row, "name"));
}

bool check_code(struct checker *checker, struct error *error)
{
    const struct policy *policy = checker->policy;
    for (size_t i = 0; i < policy->extensions.count; i++)
        if (words_contain(revealing_extensions, policy->extensions.items[i].name))
            findings_add(checker->report, SEVERITY_ERROR, "revealing-extension",
                         policy->extensions.items[i].name,
                         "Its functions reach data past the proxy's filter.",
                         advise("Remove it from `extensions`."));
    if (policy->explain_costs || policy->explain_analyze)
        findings_add(checker->report, SEVERITY_NOTE, "explain-statistics", policy->file,
                     "Row counts in EXPLAIN tell tenants about other tenants' data.",
                     advise("Unless tenants are trusted with that, turn `explain` off."));
    return checker_each_row(checker, setup_code_sql, check_piece_of_code, error);
}
