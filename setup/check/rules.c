#include "setup/check/rules.h"

#include <fnmatch.h>

#include "plan/refusal.h"

static const struct check_rule rules[] = {
    {"transaction-pooler", IMPACT_LEAKS, "Sessions would get each other's settings"},
    {"cross-tenant-rows", IMPACT_LEAKS, "Rows point at another tenant's rows"},
    {"loose-tenant-collation", IMPACT_LEAKS, "Different tenants compare as equal"},
    {"revealing-extension", IMPACT_LEAKS, "An extension reads past the filter"},
    {"secret-in-reach", IMPACT_LEAKS, "Tenants read what looks like a secret"},
    {"shared-tenant-data", IMPACT_LEAKS, "Tenants' data seems to be shared"},
    {"function-may-query", IMPACT_LEAKS, "A listed function queries unfiltered"},
    {"trigger", IMPACT_LEAKS, "A trigger runs unfiltered"},
    {"open-state-folder", IMPACT_LEAKS, "Other users can enter state_dir"},
    {"row-security-gap", IMPACT_LEAKS, "Row security does not bind the role"},
    {"plaintext-upstream", IMPACT_LEAKS, "Rows cross the network unencrypted"},
    {"superuser-upstream", IMPACT_LEAKS, "The upstream role is a superuser"},
    {"powerful-upstream", IMPACT_LEAKS, "The upstream role has needless powers"},
    {"unique-spans-tenants", IMPACT_LEAKS, "A unique key tells what others hold"},
    {"exclusion-spans-tenants", IMPACT_LEAKS, "A constraint tells what others hold"},
    {"cascade-spans-tenants", IMPACT_LEAKS, "A cascade ignores who owns a row"},
    {"unique-spans-hidden-rows", IMPACT_LEAKS, "A unique key tells of hidden rows"},
    {"id-spans-tenants", IMPACT_LEAKS, "A writer can tell that an id is taken"},
    {"hidden-column-granted", IMPACT_LEAKS, "The role can read a hidden column"},
    {"owner-upstream", IMPACT_LEAKS, "The upstream role owns tables"},
    {"explain-statistics", IMPACT_LEAKS, "EXPLAIN shows everyone's row counts"},
    {"issuer", IMPACT_LEAKS, "An issuer can sign for every tenant"},
    {"rows-not-checked", IMPACT_LEAKS, "A key was not searched for crossing rows"},

    {"server-not-checked", IMPACT_FAILS, "A server could not be read"},
    {"policy-misfit", IMPACT_FAILS, "The policy does not fit the database"},
    {RULE_NAME_NO_PLANNER, IMPACT_FAILS, "The rewriter cannot start"},
    {"issuer-unusable", IMPACT_FAILS, "An issuer's keys cannot be used"},
    {"issuer-unreachable", IMPACT_FAILS, "An issuer's keys cannot be fetched"},
    {"jwt-needs-tls", IMPACT_FAILS, "JWT logins from other hosts need TLS"},
    {"missing-privilege", IMPACT_FAILS, "The upstream role lacks a privilege"},
    {"missing-write-privilege", IMPACT_FAILS, "The upstream role may not write"},
    {"no-temporary-tables", IMPACT_FAILS, "COPY FROM needs temporary tables"},
    {"pool-too-large", IMPACT_FAILS, "The pool is over the server's limit"},
    {"unclassified-table", IMPACT_FAILS, "A table is out of reach"},
    {"refused-view", IMPACT_FAILS, "A view cannot be read"},
    {"key-out-of-reach", IMPACT_FAILS, "A foreign key cannot be set"},
    {"key-in-some-partitions", IMPACT_FAILS, "Rows cannot move between partitions"},
    {"cascade-refused", IMPACT_FAILS, "A key's action has writes refused"},
    {"rewrite-rule", IMPACT_FAILS, "A rewrite rule escapes the filter"},
    {"key-without-constraint", IMPACT_FAILS, "A key can leave orphans behind"},
    {"concealed-column-blocks-writes", IMPACT_FAILS, "hide or mask stops some writes"},
    {"key-checked-early", IMPACT_FAILS, "A deferrable key is checked at once"},
    {"nullable-tenant-column", IMPACT_FAILS, "Rows can have no tenant"},
    {"other-row-security", IMPACT_FAILS, "Row security may hide a tenant's rows"},
    {"sandbox-*", IMPACT_FAILS, "This host limits sandboxes"},

    {"missing-index", IMPACT_SLOWS, "No index serves a table's filter"},
    {"parse-trees-logged", IMPACT_SLOWS, "The server logs a tree for each statement"},
};

const struct check_rule *check_rule_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (fnmatch(rules[i].name, name, 0) == 0)
            return &rules[i];
    return NULL;
}
