#include <jansson.h>
#include <stdio.h>

#include "audit/audit.h"
#include "cli/tenants.h"
#include "state/revocations.h"

static const struct {
    const char *name;
    const char *effect;
} actions[] = {
    [REVOKE_ISSUED] = {"revoke", "its sessions end, and the tokens issued so far no longer work"},
    [REVOKE_BLOCK] = {"block", "its sessions end, and no token works until `revoke --unblock`"},
    [REVOKE_UNBLOCK] = {"unblock", "it is not blocked, and new tokens work"},
};

static void report(const char *tenant, enum revocation_kind kind, bool json)
{
    if (!json) {
        printf("Tenant %s: %s.\n", tenant, actions[kind].effect);
        return;
    }
    json_auto_t *object = json_pack("{ss ss}", "tenant", tenant, "action", actions[kind].name);
    json_dumpf(object, stdout, JSON_COMPACT);
    putchar('\n');
}

static bool log_revocations(const struct config *config, const struct argument_list *tenants,
                            enum revocation_kind kind, struct error *error)
{
    struct audit *audit = audit_open(config->state_dir, &config->audit, "cli", error);
    if (!audit)
        return false;
    for (size_t i = 0; i < tenants->count; i++)
        audit_event(audit, tenants->items[i], "revocation",
                    &AUDIT_TEXT("action", actions[kind].name), 1);
    bool ok = audit_flush(audit, error);
    audit_close(audit);
    return ok;
}

int command_revoke(int argc, char **argv)
{
    struct argument_list tenants = {0};
    bool block = false;
    bool unblock = false;
    bool json = false;
    const struct command_option options[] = {
        {"tenant", "T", "the tenant; may repeat", .list = &tenants},
        {"block", NULL, "also bar later tokens and runs, until --unblock", .flag = &block},
        {"unblock", NULL, "lift a block; tokens from before stay revoked", .flag = &unblock},
        {"json", NULL, "print a JSON line for each tenant", .flag = &json},
    };
    const struct command_usage usage = {
        "revoke --tenant T [--block | --unblock]",
        "Ends the tenant's sessions, and every token issued for it so far.", options,
        COUNT_OF(options), .most_operands = 0};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);

    struct error error;
    if (block && unblock)
        return command_fail(EXIT_USAGE, "give --block or --unblock, not both");
    if (!tenants_check(&tenants, false, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    const struct config *config = arguments_config(&arguments);

    /* The log comes second, so that a broken one cannot hold up a revocation. */
    enum revocation_kind kind = block ? REVOKE_BLOCK : unblock ? REVOKE_UNBLOCK : REVOKE_ISSUED;
    for (size_t i = 0; i < tenants.count; i++) {
        if (!revocations_record(config->state_dir, tenants.items[i], kind, &error))
            return command_fail(EXIT_USAGE, "%s", error.message);
        report(tenants.items[i], kind, json);
    }
    if (!log_revocations(config, &tenants, kind, &error))
        return command_fail(EXIT_FINDING, "done, but not logged: %s", error.message);
    return EXIT_OK;
}
