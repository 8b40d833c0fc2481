#include <jansson.h>
#include <stdio.h>

#include "audit/audit.h"
#include "cli/tenants.h"
#include "state/claims.h"
#include "state/keyring.h"
#include "state/revocations.h"

static const struct {
    const char *name;
    const char *effect;
} actions[] = {
    [REVOKE_ISSUED] = {"revoke", "its sessions end, and the tokens issued so far no longer work"},
    [REVOKE_BLOCK] = {"block", "its sessions end, and no token works until `revoke --unblock`"},
    [REVOKE_UNBLOCK] = {"unblock", "it is not blocked, and new tokens work"},
};

struct revoke_request {
    struct argument_list tenants;
    struct argument_list tokens;
    bool block;
    bool unblock;
    bool json;
};

static enum revocation_kind kind_of(const struct revoke_request *request)
{
    return request->block ? REVOKE_BLOCK : request->unblock ? REVOKE_UNBLOCK : REVOKE_ISSUED;
}

static bool check_request(struct revoke_request *request, struct error *error)
{
    if (request->block && request->unblock)
        return error_set(error, "give --block or --unblock, not both");
    if (!request->tenants.count && !request->tokens.count)
        return error_set(error, "name a tenant with --tenant, or one token with --token");
    if (!request->tokens.count)
        return tenants_check(&request->tenants, false, error);
    /* Together they could be read as "this token of that tenant". */
    if (request->tenants.count || request->block || request->unblock)
        return error_set(error, "--token does not go with --tenant, --block or --unblock");
    for (size_t i = 0; i < request->tokens.count; i++) {
        if (!token_id_is_valid(request->tokens.items[i], error))
            return error_set(error, "--token: %s", error->message);
    }
    return true;
}

static void print_json(const char *key, const char *name, enum revocation_kind kind)
{
    json_auto_t *object = json_pack("{ss ss}", key, name, "action", actions[kind].name);
    json_dumpf(object, stdout, JSON_COMPACT);
    putchar('\n');
}

static bool record(const struct revoke_request *request, const char *state_dir, struct error *error)
{
    enum revocation_kind kind = kind_of(request);
    for (size_t i = 0; i < request->tenants.count; i++) {
        const char *tenant = request->tenants.items[i];
        if (!revocations_record(state_dir, tenant, kind, error))
            return false;
        if (request->json)
            print_json("tenant", tenant, kind);
        else
            printf("Tenant %s: %s.\n", tenant, actions[kind].effect);
    }
    for (size_t i = 0; i < request->tokens.count; i++) {
        const char *id = request->tokens.items[i];
        if (!revocations_record_token(state_dir, id, error))
            return false;
        if (request->json)
            print_json("token", id, kind);
        else
            printf("Token %s: its sessions end, and it no longer works.\n", id);
    }
    return true;
}

static bool log_revocations(const struct revoke_request *request, const struct config *config,
                            struct error *error)
{
    struct audit *audit = audit_open(config->state_dir, &config->audit, "cli", error);
    if (!audit)
        return false;
    const struct audit_field action = AUDIT_TEXT("action", actions[kind_of(request)].name);
    for (size_t i = 0; i < request->tenants.count; i++)
        audit_event(audit, request->tenants.items[i], "revocation", &action, 1);
    for (size_t i = 0; i < request->tokens.count; i++) {
        const struct audit_field fields[] = {action, AUDIT_TEXT("token", request->tokens.items[i])};
        audit_event(audit, NULL, "revocation", fields, COUNT_OF(fields));
    }
    bool ok = audit_flush(audit, error);
    audit_close(audit);
    return ok;
}

int command_revoke(int argc, char **argv)
{
    struct revoke_request request = {0};
    const struct command_option options[] = {
        {"tenant", "T", "the tenant; may repeat", .list = &request.tenants},
        {"token", "ID", "one token, by its id or a JWT's jti; may repeat", .list = &request.tokens},
        {"block", NULL, "also bar later tokens and runs, until --unblock", .flag = &request.block},
        {"unblock", NULL, "lift a block; tokens from before stay revoked",
         .flag = &request.unblock},
        {"json", NULL, "print a JSON line for each tenant or token", .flag = &request.json},
    };
    const struct command_usage usage = {
        "revoke --tenant T [--block | --unblock]\n"
        "       rowfence revoke --token ID",
        "Ends the tenant's sessions and every token issued for it so far, or ends one token.",
        options, COUNT_OF(options), .most_operands = 0};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);

    struct error error;
    if (!check_request(&request, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    const struct config *config = arguments_config(&arguments);
    if (!record(&request, config->state_dir, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    if (!keyring_exists(config->state_dir))
        fprintf(stderr,
                "rowfence: no proxy has used %s yet; if one is running, check state_dir in %s\n",
                config->state_dir, config->path);
    /* The log comes second, so that a broken one cannot hold up a revocation. */
    if (!log_revocations(&request, config, &error))
        return command_fail(EXIT_FINDING, "done, but not logged: %s", error.message);
    return EXIT_OK;
}
