/* The upstream role and its connection: too much power, or too little. */
#include <stdlib.h>

#include "setup/check/checker.h"

extern const char setup_role_sql[];

static void flag_role(struct checker *checker, enum severity severity, const char *rule,
                      const char *problem, struct remedy remedy)
{
    findings_add(checker->report, severity, rule, checker->catalog->role, problem, remedy);
}

static void check_powers(struct checker *checker, struct row row)
{
    const struct catalog *catalog = checker->catalog;
    if (row_flag(row, "is_superuser"))
        flag_role(checker, SEVERITY_WARNING, "superuser-upstream",
                  "The upstream role is a superuser, so any flaw in the proxy would open the whole "
                  "server.",
                  advise(USE_HARDEN));
    else if (row_text(row, "powers")[0])
        flag_role(checker, SEVERITY_WARNING, "powerful-upstream",
                  checker_text(checker,
                               "The upstream role has powers that the proxy does not need: %s.",
                               row_text(row, "powers")),
                  advise(USE_HARDEN));
    if (!row_flag(row, "may_use_temp") && !row_flag(row, "is_standby"))
        flag_role(
            checker, SEVERITY_WARNING, "no-temporary-tables",
            "COPY FROM fails: its rows pass through a temporary table, which this role may "
            "not make.",
            (struct remedy){.sql = checker_text(checker, "GRANT TEMPORARY ON DATABASE %s TO %s;",
                                                spell_name(checker->arena, catalog->database),
                                                spell_name(checker->arena, catalog->role))});
    if (!row_flag(row, "may_quiet_log"))
        flag_role(
            checker, SEVERITY_NOTE, "parse-trees-logged",
            "The server logs a parse tree of several kilobytes for each new statement, and a "
            "tenant that sends very many is slowed.",
            catalog->server_version < 150000
                ? advise("Upgrade to PostgreSQL 15 or later, where a role can be allowed to stop "
                         "that.")
                : (struct remedy){
                      "As a superuser:",
                      .sql = checker_text(checker, "GRANT SET ON PARAMETER log_min_messages TO %s;",
                                          spell_name(checker->arena, catalog->role))});
    if (checker->pool_size >= strtoll(row_text(row, "most_connections"), NULL, 10))
        flag_role(
            checker, SEVERITY_WARNING, "pool-too-large",
            checker_text(checker,
                         "The proxy may open %lld connections, and the server allows this role %s.",
                         (long long)checker->pool_size + 1, row_text(row, "most_connections")),
            advise("Lower `pool.size`, or raise the server's limit."));
    if (row_flag(row, "is_remote") && !PQsslInUse(checker->connection))
        flag_role(checker, SEVERITY_WARNING, "plaintext-upstream",
                  "Every tenant's rows cross the network from the server unencrypted.",
                  advise("Turn TLS on at the server, and add sslmode=verify-full to `upstream`."));
}

bool check_role(struct checker *checker, struct error *error)
{
    return checker_each_row(checker, setup_role_sql, check_powers, error);
}
