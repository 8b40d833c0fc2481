#include "setup/check/check.h"

#include <string.h>

#include "loader/database.h"
#include "setup/check/checker.h"

const char *checker_text(struct checker *checker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(checker->arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *checker_name(struct checker *checker, const struct relation *relation)
{
    return checker_text(checker, "%s.%s", relation->schema, relation->name);
}

void checker_flag(struct checker *checker, enum severity severity, const char *rule,
                  const struct relation *relation, const char *problem, struct remedy remedy)
{
    findings_add(checker->report, severity, rule, checker_name(checker, relation), problem, remedy);
}

static struct policy_names copy_names(struct arena *arena, struct policy_names names)
{
    struct policy_names copy = {0};
    for (size_t i = 0; i < names.count; i++)
        LIST_ADD(arena, copy, names.items[i]);
    return copy;
}

struct entry checker_entry(struct checker *checker, const struct relation *relation)
{
    const struct policy *policy = checker->policy;
    const char *names[] = {relation->name, checker_name(checker, relation)};
    struct entry entry = {.rule.table = names[policy->schemas.count > 1]};
    for (size_t n = 0; n < COUNT_OF(names); n++) {
        for (size_t i = 0; i < policy->table_count; i++)
            if (strcmp(policy->tables[i].table, names[n]) == 0)
                entry.rule = policy->tables[i];
        for (size_t i = 0; i < policy->acceptance_count; i++)
            if (strcmp(policy->acceptances[i].table, names[n]) == 0) {
                entry.rule.table = names[n];
                entry.accepted = copy_names(checker->arena, policy->acceptances[i].names);
            }
    }
    entry.rule.hidden = copy_names(checker->arena, entry.rule.hidden);
    return entry;
}

const char *checker_entry_text(struct checker *checker, struct entry entry)
{
    return spell_rule(checker->arena, &entry.rule, entry.accepted);
}

const char *checker_denying(struct checker *checker, const struct relation *relation)
{
    struct entry entry = checker_entry(checker, relation);
    entry.rule = (struct table_rule){.table = entry.rule.table, .kind = RULE_DENY};
    return checker_entry_text(checker, entry);
}

const char *checker_accepting(struct checker *checker, const struct relation *relation,
                              const char *name)
{
    struct entry entry = checker_entry(checker, relation);
    LIST_ADD(checker->arena, entry.accepted, (struct policy_name){.name = name});
    return checker_entry_text(checker, entry);
}

bool checker_each_row(struct checker *checker, const char *sql, checker_visit *visit,
                      struct error *error)
{
    AUTO_RESULT PGresult *result = database_query(checker->connection, sql, error);
    for (int i = 0; result && i < PQntuples(result); i++)
        visit(checker, (struct row){result, i});
    return result != NULL;
}

const struct relation *checker_relation(const struct checker *checker, struct row row)
{
    return catalog_relation_by_id(checker->catalog, row_oid(row, "relation"));
}

static bool rewriter_starts(const struct setup_rewriter *rewriter, struct findings *report)
{
    struct template *plan = rewriter->rewrite(rewriter->context, "SELECT");
    bool works = !plan->refusal;
    if (!works)
        findings_add(
            report, SEVERITY_ERROR, RULE_NAME_NO_PLANNER, "this host", plan->refusal->message,
            advise("See the cause on standard error; the kernel must allow seccomp filters."));
    template_release(plan);
    return works;
}

bool check_server(const char *upstream, const struct policy *policy,
                  const struct setup_rewriter *rewriter, int64_t pool_size, struct findings *report,
                  struct error *error)
{
    AUTO_DATABASE PGconn *connection = database_connect(upstream, error);
    if (!connection)
        return false;

    const struct ruleset *ruleset = rewriter->ruleset;
    for (size_t i = 0; i < ruleset->problems.count; i++)
        findings_add(report, SEVERITY_ERROR, "policy-misfit", policy->file,
                     ruleset->problems.items[i],
                     advise("Correct that setting; `rowfence serve` does not start with it."));

    AUTO_ARENA struct arena arena = {0};
    struct checker checker = {.arena = &arena,
                              .report = report,
                              .policy = policy,
                              .catalog = ruleset->catalog,
                              .rewriter = rewriter,
                              .connection = connection,
                              .pool_size = pool_size,
                              .can_plan = rewriter_starts(rewriter, report)};
    check_tables(&checker);
    check_columns(&checker);
    return check_role(&checker, error) && check_privileges(&checker, error) &&
           check_sharing(&checker, error) && check_indexes(&checker, error) &&
           check_code(&checker, error) && check_unique_keys(&checker, error) &&
           check_foreign_keys(&checker, error);
}
