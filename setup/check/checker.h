/* What the parts of check_server() share. */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"
#include "setup/check/findings.h"
#include "setup/relations.h"
#include "setup/rewriter.h"
#include "setup/rights.h"
#include "setup/row.h"
#include "setup/spell.h"

#define USE_HARDEN "Run the SQL of `rowfence harden`, and name its role in `upstream`."

struct checker {
    struct arena *arena; /* for texts that last as long as the check */
    struct findings *report;
    const struct policy *policy;
    const struct catalog *catalog;
    const struct setup_rewriter *rewriter;
    PGconn *connection;
    int64_t pool_size;
    bool can_plan;
};

NEVER_NULL PRINTF_LIKE(2, 3) const
    char *checker_text(struct checker *checker, const char *format, ...);
/* `schema.name`, as findings and rules name it. */
NEVER_NULL const char *checker_name(struct checker *checker, const struct relation *relation);
void checker_flag(struct checker *checker, enum severity severity, const char *rule,
                  const struct relation *relation, const char *problem, struct remedy remedy);

/* A copy of the relation's entry under `tables`, or an empty one. Its lists may be added to. */
struct entry {
    struct table_rule rule;
    struct policy_names accepted;
};
struct entry checker_entry(struct checker *checker, const struct relation *relation);
NEVER_NULL const char *checker_entry_text(struct checker *checker, struct entry entry);
NEVER_NULL const char *checker_denying(struct checker *checker, const struct relation *relation);
NEVER_NULL const char *checker_accepting(struct checker *checker, const struct relation *relation,
                                         const char *name);

/* Runs a query and visits each row. */
typedef void checker_visit(struct checker *checker, struct row row);
MUST_CHECK bool checker_each_row(struct checker *checker, const char *sql, checker_visit *visit,
                                 struct error *error);
/* The one that the row's column `relation` names; NULL if it is newer than the snapshot. */
const struct relation *checker_relation(const struct checker *checker, struct row row);

/* One for each file. */
MUST_CHECK bool check_code(struct checker *checker, struct error *error);
MUST_CHECK bool check_foreign_keys(struct checker *checker, struct error *error);
MUST_CHECK bool check_indexes(struct checker *checker, struct error *error);
MUST_CHECK bool check_privileges(struct checker *checker, struct error *error);
MUST_CHECK bool check_role(struct checker *checker, struct error *error);
MUST_CHECK bool check_sharing(struct checker *checker, struct error *error);
MUST_CHECK bool check_unique_keys(struct checker *checker, struct error *error);
void check_tables(struct checker *checker);
void check_columns(struct checker *checker);
/* Reads both tables whole. */
void check_crossing_rows(struct checker *checker, const struct foreign_key *key);
