#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments.h"
#include "setup/harden/harden.h"
#include "state/signature.h"

/* NULL when there is no such shard. */
static const char *pick_upstream(const struct proxy_options *proxy, const char *shard)
{
    if (!shard)
        return proxy->upstream;
    char *end;
    unsigned long number = strtoul(shard, &end, 10);
    return !*end && number >= 1 && number <= proxy->shard_count ? proxy->shards[number - 1].upstream
                                                                : NULL;
}

int command_harden(int argc, char **argv)
{
    struct harden_options harden = {.role = "rowfence"};
    bool row_security = false;
    const char *shard = NULL;
    const struct command_option options[] = {
        {"rls", NULL, "add row-level security as a second layer", .flag = &row_security},
        {"role", "NAME", "the role to make or narrow (default rowfence)", .text = &harden.role},
        {"read-only", NULL, "grant no writes", .flag = &harden.read_only},
        {"shard", "N", "for the Nth entry of `shards`, in place of `upstream`", .text = &shard},
    };
    const struct command_usage usage = {
        "harden [--rls] [--role NAME]",
        "Prints SQL that makes a role with only the rights that the policy needs. It leaves\n"
        "the server as it is: read the SQL, run it as the tables' owner, and name the role in "
        "`upstream`.",
        options, COUNT_OF(options), .most_operands = 0};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);
    const struct config *config = arguments_config(&arguments);

    const char *upstream = pick_upstream(&config->proxy, shard);
    if (!upstream)
        return command_fail(EXIT_USAGE, "--shard counts from 1, and `shards` has %zu entries",
                            config->proxy.shard_count);
    AUTO_BUF struct buf sql = {0};
    AUTO_BUF struct buf key = {0};
    struct error error;
    if (row_security && !signature_export_key(config->state_dir, &key, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    harden.row_security_key = key.data;
    if (!harden_script(upstream, &config->policy, &harden, &sql, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    fputs(sql.data, stdout);
    return EXIT_OK;
}
