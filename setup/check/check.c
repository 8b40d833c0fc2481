#include "setup/check/check.h"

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
                  const struct relation *relation, const char *problem, const char *remedy)
{
    findings_add(checker->report, severity, rule, checker_name(checker, relation), problem, remedy);
}

const char *checker_rule_advice(struct checker *checker, const struct relation *relation,
                                const char *rule)
{
    const char *name =
        checker->policy->schemas.count > 1 ? checker_name(checker, relation) : relation->name;
    return checker_text(checker, "put `%s: {%s}` under `tables`", spell_yaml(checker->arena, name),
                        rule);
}

const char *checker_accept_advice(struct checker *checker, const struct relation *relation,
                                  const char *name)
{
    return checker_rule_advice(
        checker, relation, checker_text(checker, "accept: [%s]", spell_yaml(checker->arena, name)));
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

static bool rewriter_starts(const struct check_rewriter *rewriter, struct findings *report)
{
    struct template *plan = rewriter->rewrite(rewriter->context, "SELECT");
    bool works = !plan->refusal;
    if (!works)
        findings_add(report, SEVERITY_ERROR, RULE_NAME_NO_PLANNER, "this host",
                     plan->refusal->message,
                     "See the cause on standard error; the kernel must allow seccomp filters.");
    template_release(plan);
    return works;
}

bool check_server(const char *upstream, const struct policy *policy,
                  const struct check_rewriter *rewriter, int64_t pool_size, struct findings *report,
                  struct error *error)
{
    AUTO_DATABASE PGconn *connection = database_connect(upstream, error);
    if (!connection)
        return false;

    const struct ruleset *ruleset = rewriter->ruleset;
    for (size_t i = 0; i < ruleset->problems.count; i++)
        findings_add(report, SEVERITY_ERROR, "policy-misfit", policy->file,
                     ruleset->problems.items[i],
                     "Correct that setting; `rowfence serve` does not start with it.");

    AUTO_ARENA struct arena arena = {0};
    struct checker checker = {.arena = &arena,
                              .report = report,
                              .policy = policy,
                              .catalog = ruleset->catalog,
                              .rewriter = rewriter,
                              .connection = connection,
                              .pool_size = pool_size,
                              .can_plan = rewriter_starts(rewriter, report)};
    return check_role(&checker, error) && check_tables(&checker, error) &&
           check_code(&checker, error) && check_keys(&checker, error);
}
