/* Functions, triggers, rules and extensions: code that the proxy cannot see into. */
#include <string.h>

#include "common/words.h"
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
            "Remove it from `functions`, unless it touches no tenant's table.");
}

static void check_trigger(struct checker *checker, const struct relation *table, struct row row)
{
    const char *name = row_text(row, "name");
    const struct column *owner = table->ownership->columns[0];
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
                     "Keep it to the row's own tenant.");
    else
        checker_flag(checker, SEVERITY_WARNING, "rewrite-rule", table,
                     checker_text(checker,
                                  "No filter applies inside rule \"%s\", so the writes that would "
                                  "run it are refused.",
                                  name),
                     checker_text(checker, "Drop it; or, if it keeps to the row's own tenant, %s.",
                                  checker_accept_advice(checker, table, name)));
}

static void check_piece_of_code(struct checker *checker, struct row row)
{
    const char *kind = row_text(row, "kind");
    const struct relation *table = checker_relation(checker, row);
    if (strcmp(kind, "function") == 0)
        check_function(checker, row);
    else if (table && relation_is_owned(table) && strcmp(kind, "trigger") == 0)
        check_trigger(checker, table, row);
    else if (table && strcmp(kind, "rule") == 0 &&
             (relation_is_owned(table) || is_cascaded_into(table)))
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
                         "Remove it from `extensions`.");
    if (policy->explain_costs || policy->explain_analyze)
        findings_add(checker->report, SEVERITY_NOTE, "explain-statistics", policy->file,
                     "Row counts in EXPLAIN tell tenants about other tenants' data.",
                     "Unless tenants are trusted with that, turn `explain` off.");
    return checker_each_row(checker, setup_code_sql, check_piece_of_code, error);
}
