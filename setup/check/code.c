/* Functions, triggers, rules and extensions: code that the proxy cannot see into. */
#include <string.h>

#include "common/words.h"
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
            "Remove it from `functions`, unless it touches no tenant's table.");
}

static void check_trigger(struct checker *checker, const struct relation *table, struct row row)
{
    const char *name = row_text(row, "name");
    const struct column *owner = table->through ? table->through->columns[0] : table->tenant_column;
    const char *danger = row_flag(row, "may_query")
                             ? "may run queries, which see and change every tenant's rows"
                         : strcasestr(row_text(row, "source"), owner->name)
                             ? "may give a row to another tenant after the proxy has checked it"
                             : NULL;
    if (danger)
        checker_flag(
            checker, SEVERITY_WARNING, "trigger", table,
            checker_text(checker, "Trigger \"%s\" %s.", name, danger),
            "Make sure that it keeps to the row's own tenant; `rowfence harden --rls` enforces "
            "that unless it is SECURITY DEFINER.");
    else
        checker_flag(
            checker, SEVERITY_NOTE, "trigger", table,
            checker_text(checker,
                         "Trigger \"%s\" runs unfiltered, but seems to use only its own row.",
                         name),
            "Keep it so.");
}

static void check_piece_of_code(struct checker *checker, struct row row)
{
    const char *kind = row_text(row, "kind");
    const struct relation *table = checker_relation(checker, row);
    if (strcmp(kind, "function") == 0)
        check_function(checker, row);
    else if (table && relation_is_owned(table) && strcmp(kind, "trigger") == 0)
        check_trigger(checker, table, row);
    else if (table && relation_is_owned(table))
        checker_flag(
            checker, SEVERITY_WARNING, "rewrite-rule", table,
            checker_text(checker,
                         "Rule \"%s\" turns a write into statements that no filter applies to.",
                         row_text(row, "name")),
            "Drop the rule, or replace it by a trigger that keeps to the row's own tenant.");
}

bool check_code(struct checker *checker, struct error *error)
{
    const struct policy *policy = checker->policy;
    for (size_t i = 0; i < policy->extensions.count; i++)
        if (words_contain(revealing_extensions, policy->extensions.items[i].name))
            findings_add(checker->report, SEVERITY_ERROR, "revealing-extension",
                         policy->extensions.items[i].name,
                         "Its functions reach data past the proxy's filter.",
                         "Remove it from `extensions`.");
    if (policy->explain_costs || policy->explain_analyze)
        findings_add(checker->report, SEVERITY_NOTE, "explain-statistics", policy->file,
                     "Row counts in EXPLAIN tell tenants about other tenants' data.",
                     "Unless tenants are trusted with that, turn `explain` off.");
    return checker_each_row(checker, setup_code_sql, check_piece_of_code, error);
}
