#include "prove/prove.h"

#include <limits.h>

#include "cli/claims.h"
#include "cli/tenants.h"
#include "common/units.h"

int command_prove(int argc, char **argv)
{
    struct prove_options proof = {0};
    struct argument_list tenants = {0};
    struct claim_options claims = {0};
    const char *timeout = NULL;
    const struct command_option options[] = {
        {"tenant", "T", "the tenant to run the statements as", .list = &tenants},
        {"subject", "S", "who they run for; the policy's claim('sub')", .text = &claims.subject},
        {"claim", "NAME=VALUE", "a text for the policy's claim(); may repeat",
         .list = &claims.claims},
        {"against", "URL", "test this connection in place of rowfence", .text = &proof.against},
        {"source", "URL", "a role that sees every row (default: upstream)", .text = &proof.source},
        {"scratch", "URL", "build the copy on this server (default: start one)",
         .text = &proof.scratch},
        {"timeout", "TIME", "for each statement that bypasses rowfence (default 5min)",
         .text = &timeout},
        {"strict", NULL, "fail on refused and inconclusive statements too", .flag = &proof.strict},
        {"json", NULL, "print the report as JSON", .flag = &proof.json},
        {"junit", "FILE", "also write the report as JUnit XML", .text = &proof.junit_path},
    };
    const struct command_usage usage = {
        "prove --tenant T [--claim NAME=VALUE]... [--against URL] [FILE]...",
        "Runs SQL files on the shared database and on a private copy of the tenant's data, and\n"
        "compares. It also checks, on copies, that nothing follows other tenants' values.\n"
        "Without FILE it generates probes for every table. Writes are rolled back.",
        options, COUNT_OF(options), .most_operands = SIZE_MAX};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);

    struct error error;
    if (!tenants_check(&tenants, false, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    if (tenants.count > 1)
        return command_fail(EXIT_USAGE, "prove takes one tenant; run it once for each");
    if (!units_duration_ms(timeout ? timeout : "5min", &proof.timeout_ms) ||
        proof.timeout_ms > INT_MAX)
        return command_fail(EXIT_USAGE,
                            "--timeout takes a time such as 30s or 5min, or 0 for none");

    const struct config *config = arguments_config(&arguments);
    if (!claim_options_read(&claims, &arguments.config->arena, &proof.claims, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    proof.policy = &config->policy;
    proof.config_path = config->path;
    proof.state_dir = config->state_dir;
    proof.tenant = tenants.items[0];
    proof.files = arguments.operands.items;
    proof.file_count = arguments.operands.count;
    if (!proof.source)
        proof.source = proxy_upstream_of(&config->proxy, proof.tenant);

    bool passed = false;
    if (!prove(&proof, &passed, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    return passed ? EXIT_OK : EXIT_FINDING;
}
