/* The upstream role and its connection: too much power, or too little. */
#include <stdlib.h>
#include <string.h>

#include "loader/database.h"
#include "setup/check/checker.h"

extern const char setup_role_sql[];
extern const char setup_privileges_sql[];

#define USE_HARDEN "Run the SQL of `rowfence harden`, and name its role in `upstream`."

static void flag_role(struct checker *checker, enum severity severity, const char *rule,
                      const char *problem, const char *remedy)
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
                  USE_HARDEN);
    else if (row_text(row, "powers")[0])
        flag_role(checker, SEVERITY_WARNING, "powerful-upstream",
                  checker_text(checker,
                               "The upstream role has powers that the proxy does not need: %s.",
                               row_text(row, "powers")),
                  USE_HARDEN);
    if (!row_flag(row, "may_use_temp") && !row_flag(row, "is_standby"))
        flag_role(checker, SEVERITY_WARNING, "no-temporary-tables",
                  "COPY FROM fails: its rows pass through a temporary table, which this role may "
                  "not make.",
                  checker_text(checker, "GRANT TEMPORARY ON DATABASE %s TO %s;",
                               spell_name(checker->arena, catalog->database),
                               spell_name(checker->arena, catalog->role)));
    if (!row_flag(row, "may_quiet_log"))
        flag_role(checker, SEVERITY_NOTE, "parse-trees-logged",
                  "The server logs a parse tree of several kilobytes for each new statement, and a "
                  "tenant that sends very many is slowed.",
                  checker_text(checker,
                               "As a superuser, on PostgreSQL 15 or later: GRANT SET ON PARAMETER "
                               "log_min_messages TO %s;",
                               spell_name(checker->arena, catalog->role)));
    if (checker->pool_size >= strtoll(row_text(row, "most_connections"), NULL, 10))
        flag_role(
            checker, SEVERITY_WARNING, "pool-too-large",
            checker_text(checker,
                         "The proxy may open %lld connections, and the server allows this role %s.",
                         (long long)checker->pool_size + 1, row_text(row, "most_connections")),
            "Lower `pool.size`, or raise the server's limit.");
    if (row_flag(row, "is_remote") && !PQsslInUse(checker->connection))
        flag_role(checker, SEVERITY_WARNING, "plaintext-upstream",
                  "Every tenant's rows cross the network from the server unencrypted.",
                  "Turn TLS on at the server, and add sslmode=verify-full to `upstream`.");
}

static void check_grants(struct checker *checker, const struct relation *relation, struct row row)
{
    bool is_sequence = relation->access == ACCESS_SEQUENCE;
    const char *remedy = checker_text(
        checker,
        "GRANT %s ON %s TO %s; it also needs USAGE on the schema. `rowfence harden` prints every "
        "grant.",
        is_sequence                   ? "USAGE"
        : relation_is_owned(relation) ? "SELECT, INSERT, UPDATE, DELETE"
                                      : "SELECT",
        spell_relation(checker->arena, relation),
        spell_name(checker->arena, checker->catalog->role));
    if (!row_flag(row, "may_use"))
        checker_flag(
            checker, SEVERITY_WARNING, "missing-privilege", relation,
            is_sequence
                ? "The upstream role may not advance it, so inserts that need a new id fail."
                : "The upstream role may not read it, directly or for a view.",
            remedy);
    else if (relation_is_owned(relation) && relation->kind != 'm' && !row_flag(row, "may_write"))
        checker_flag(checker, SEVERITY_NOTE, "missing-write-privilege", relation,
                     "The upstream role lacks some right to write it, so such writes fail.",
                     remedy);
}

static void check_hidden_parent(struct checker *checker, const struct relation *parent,
                                struct row row)
{
    if (row_flag(row, "may_lock") || !parent->ownership)
        return;
    for (size_t i = 0; i < checker->catalog->relations.count; i++) {
        const struct relation *child = checker->catalog->relations.items[i];
        for (size_t k = 0; k < child->key_count && relation_is_owned(child); k++)
            if (child->keys[k].parent == parent)
                checker_flag(checker, SEVERITY_NOTE, "missing-write-privilege", child,
                             checker_text(checker,
                                          "Writes to it fail: the upstream role may not read and "
                                          "lock rows of %s to check a key.",
                                          checker_name(checker, parent)),
                             USE_HARDEN);
    }
}

static void check_row_security(struct checker *checker, const struct relation *table,
                               struct row row)
{
    bool is_secured = row_flag(row, "is_secured");
    bool is_ours = row_flag(row, "has_our_policy");
    if (is_secured && !is_ours)
        checker_flag(checker, SEVERITY_NOTE, "other-row-security", table,
                     "Its own row-level security applies to the upstream role, and may hide rows "
                     "from their tenant.",
                     "Make sure that its policies let this role see every row.");
    else if (checker->catalog->has_rowfence_policies && relation_is_owned(table) &&
             strchr("rp", table->kind) && !(is_secured && is_ours))
        checker_flag(
            checker, SEVERITY_WARNING, "row-security-gap", table,
            "The policies of `harden --rls` are in use, but none binds the upstream role here.",
            "Run the SQL of `rowfence harden --rls` again, and name its role in `upstream`.");
    else if (is_ours && row_flag(row, "trusts_setting"))
        checker_flag(checker, SEVERITY_WARNING, "row-security-gap", table,
                     "Its policy takes the tenant from an unsigned setting, which any function "
                     "or trigger can change.",
                     "Run the SQL of `rowfence harden --rls` again.");
    else if (is_ours && row_text(row, "unbound_roles")[0])
        checker_flag(checker, SEVERITY_WARNING, "row-security-gap", table,
                     checker_text(checker, "A function can leave its policy by SET ROLE to %s.",
                                  row_text(row, "unbound_roles")),
                     "Revoke the upstream role's membership.");
}

bool check_role(struct checker *checker, struct error *error)
{
    if (!checker_each_row(checker, setup_role_sql, check_powers, error))
        return false;
    AUTO_RESULT PGresult *result = database_query(checker->connection, setup_privileges_sql, error);
    if (!result)
        return false;
    bool is_owner = false;
    for (struct row row = {result, 0}; row.index < PQntuples(result); row.index++) {
        const struct relation *relation = checker_relation(checker, row);
        if (relation && relation->access == ACCESS_NONE)
            check_hidden_parent(checker, relation, row);
        if (!relation || relation->access == ACCESS_NONE || relation->access == ACCESS_VIEW)
            continue;
        is_owner |= row_flag(row, "is_owner");
        check_grants(checker, relation, row);
        check_row_security(checker, relation, row);
    }
    if (is_owner)
        flag_role(
            checker, SEVERITY_NOTE, "owner-upstream",
            "The upstream role owns tables, so only the proxy keeps tenants from dropping them.",
            USE_HARDEN);
    return true;
}
