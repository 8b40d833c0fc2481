/* What the parts of check_server() share. */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"
#include "setup/check/findings.h"
#include "setup/relations.h"
#include "setup/row.h"
#include "setup/spell.h"

struct checker {
    struct arena *arena; /* for texts that last as long as the check */
    struct findings *report;
    const struct policy *policy;
    const struct catalog *catalog;
    const struct check_rewriter *rewriter;
    PGconn *connection;
    int64_t pool_size;
    bool can_plan;
};

NEVER_NULL PRINTF_LIKE(2, 3) const
    char *checker_text(struct checker *checker, const char *format, ...);
/* `schema.name`, as findings and rules name it. */
NEVER_NULL const char *checker_name(struct checker *checker, const struct relation *relation);
void checker_flag(struct checker *checker, enum severity severity, const char *rule,
                  const struct relation *relation, const char *problem, const char *remedy);
/* "add ... to `tables`", for this rule. */
NEVER_NULL const char *checker_rule_advice(struct checker *checker, const struct relation *relation,
                                           const char *rule);
NEVER_NULL const char *checker_accept_advice(struct checker *checker,
                                             const struct relation *relation, const char *name);

/* Runs a query and visits each row. */
typedef void checker_visit(struct checker *checker, struct row row);
MUST_CHECK bool checker_each_row(struct checker *checker, const char *sql, checker_visit *visit,
                                 struct error *error);
/* The one that the row's column `relation` names; NULL if it is newer than the snapshot. */
const struct relation *checker_relation(const struct checker *checker, struct row row);

/* One for each file. */
MUST_CHECK bool check_tables(struct checker *checker, struct error *error);
MUST_CHECK bool check_keys(struct checker *checker, struct error *error);
MUST_CHECK bool check_code(struct checker *checker, struct error *error);
MUST_CHECK bool check_role(struct checker *checker, struct error *error);
