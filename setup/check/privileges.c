/* What the upstream role may do with each table, beside what the policy needs. */
#include <string.h>

#include "common/words.h"
#include "loader/database.h"
#include "setup/check/checker.h"

extern const char setup_privileges_sql[];

static bool is_granted(struct checker *checker, struct row row, enum privilege privilege,
                       const struct column *column)
{
    const char *name = privilege_names[privilege];
    return words_contain(row_text(row, "on_table"), name) ||
           (column && words_contain(row_text(row, "on_columns"),
                                    checker_text(checker, "%s:%d", name, column->number)));
}

/* Of the needed privileges from `first` to `last`, those that the role lacks; or NULL. */
static const char *lacking(struct checker *checker, const struct rights *needed, struct row row,
                           enum privilege first, enum privilege last)
{
    const struct relation *table = needed->relation;
    struct rights rights = {table, .on_columns = arena_alloc(
                                       checker->arena, table->column_count + 1, sizeof(unsigned))};
    for (enum privilege privilege = first; privilege <= last; privilege++) {
        unsigned bit = 1U << privilege;
        if (!is_granted(checker, row, privilege, NULL))
            rights.on_table |= needed->on_table & bit;
        for (size_t i = 0; i < table->column_count; i++)
            if (!is_granted(checker, row, privilege, &table->columns[i]))
                rights.on_columns[i] |= needed->on_columns[i] & bit;
    }
    return rights_sql(checker->arena, &rights);
}

static struct remedy granting(struct checker *checker, const char *privileges,
                              const struct relation *relation, struct row row)
{
    struct arena *arena = checker->arena;
    const char *role = spell_name(arena, checker->catalog->role);
    const char *sql = privileges ? checker_text(checker, "GRANT %s ON %s TO %s;", privileges,
                                                spell_relation(arena, relation), role)
                                 : "";
    if (!row_flag(row, "may_use_schema"))
        sql = checker_text(checker, "GRANT USAGE ON SCHEMA %s TO %s;%s%s",
                           spell_name(arena, relation->schema), role, *sql ? " " : "", sql);
    return (struct remedy){.sql = sql};
}

static void check_grants(struct checker *checker, const struct rights *needed, struct row row)
{
    const struct relation *table = needed->relation;
    bool is_shown = table->access != ACCESS_NONE;
    const char *reads = lacking(checker, needed, row, PRIVILEGE_SELECT, PRIVILEGE_SELECT);
    const char *all = lacking(checker, needed, row, PRIVILEGE_SELECT, PRIVILEGE_DELETE);
    bool is_barred = !row_flag(row, "may_use_schema");
    if (is_shown && (reads || is_barred))
        checker_flag(checker, SEVERITY_WARNING, "missing-privilege", table,
                     "The upstream role may not read all that the policy shows of it.",
                     granting(checker, all, table, row));
    else if (all || is_barred)
        checker_flag(checker, SEVERITY_NOTE, "missing-write-privilege", table,
                     "The upstream role lacks a right to write it, or to check a key into it, so "
                     "such writes fail.",
                     granting(checker, all, table, row));
}

static void check_excess(struct checker *checker, const struct rights *needed, struct row row)
{
    const struct relation *table = needed->relation;
    for (size_t i = 0; !row_flag(row, "is_owner") && i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (column->is_hidden && !(needed->on_columns[i] & 1U << PRIVILEGE_SELECT) &&
            is_granted(checker, row, PRIVILEGE_SELECT, column))
            checker_flag(checker, SEVERITY_NOTE, "hidden-column-granted", table,
                         checker_text(checker, "Only the proxy keeps tenants from reading %s.",
                                      spell_name(checker->arena, column->name)),
                         advise(USE_HARDEN));
    }
}

/* The server knows which of the table's columns its policy reads. */
static bool lags_behind(const struct relation *table, struct row row)
{
    bool lags = false;
    for (size_t i = 0; table->ownership && i < table->column_count; i++) {
        AUTO_FREE char *number = xasprintf("%d", table->columns[i].number);
        lags |= ownership_depends_on(table, &table->columns[i]) !=
                words_contain(row_text(row, "policy_columns"), number);
    }
    return lags;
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
                     advise("Make sure that its policies let this role see every row."));
    else if (checker->catalog->has_rowfence_policies && relation_is_owned(table) &&
             strchr("rp", table->kind) && !(is_secured && is_ours))
        checker_flag(
            checker, SEVERITY_WARNING, "row-security-gap", table,
            "The policies of `harden --rls` are in use, but none binds the upstream role here.",
            advise(
                "Run the SQL of `rowfence harden --rls` again, and name its role in `upstream`."));
    else if (is_ours && row_flag(row, "trusts_setting"))
        checker_flag(checker, SEVERITY_WARNING, "row-security-gap", table,
                     "Its policy takes the tenant from an unsigned setting, which any function "
                     "or trigger can change.",
                     advise("Run the SQL of `rowfence harden --rls` again."));
    else if (is_ours && lags_behind(table, row))
        checker_flag(checker, SEVERITY_WARNING, "row-security-gap", table,
                     "Its row security was made for another rule than the one that it has now.",
                     advise("Run the SQL of `rowfence harden --rls` again."));
    else if (is_ours && row_text(row, "unbound_roles")[0])
        checker_flag(checker, SEVERITY_WARNING, "row-security-gap", table,
                     checker_text(checker, "A function can leave its policy by SET ROLE to %s.",
                                  row_text(row, "unbound_roles")),
                     advise("Revoke the upstream role's membership."));
}

static void check_sequence(struct checker *checker, const struct relation *sequence, struct row row)
{
    if (!row_flag(row, "may_advance"))
        checker_flag(checker, SEVERITY_WARNING, "missing-privilege", sequence,
                     "The upstream role may not advance it, so inserts that need a new id fail.",
                     granting(checker, "USAGE", sequence, row));
}

bool check_privileges(struct checker *checker, struct error *error)
{
    AUTO_RESULT PGresult *result = database_query(checker->connection, setup_privileges_sql, error);
    if (!result)
        return false;
    CLEANUP(needs_free) struct needs needs = needs_find(checker->arena, checker->catalog, false);
    bool is_owner = false;
    for (struct row row = {result, 0}; row.index < PQntuples(result); row.index++) {
        const struct relation *relation = checker_relation(checker, row);
        const struct rights *needed = relation ? needs_on(&needs, relation) : NULL;
        if (relation && relation->access == ACCESS_SEQUENCE)
            check_sequence(checker, relation, row);
        if (!needed || relation->access == ACCESS_VIEW)
            continue;
        check_grants(checker, needed, row);
        if (relation->access == ACCESS_NONE)
            continue;
        is_owner |= row_flag(row, "is_owner");
        check_excess(checker, needed, row);
        check_row_security(checker, relation, row);
    }
    if (is_owner)
        findings_add(checker->report, SEVERITY_NOTE, "owner-upstream", checker->catalog->role,
                     "It owns tables, so only the proxy keeps tenants from dropping them.",
                     advise(USE_HARDEN));
    return true;
}
