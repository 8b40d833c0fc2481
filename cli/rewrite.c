#include "cli/claims.h"
#include "cli/show/plan.h"
#include "cli/sql_input.h"
#include "cli/tenants.h"
#include "proxy/rewriters/oneshot.h"

int command_rewrite(int argc, char **argv)
{
    struct argument_list tenants = {0};
    struct claim_options claim_options = {0};
    struct rewrite_request request = {0};
    bool json = false;
    const struct command_option options[] = {
        {"tenant", "T", "the tenant; repeat it to read several", .list = &tenants},
        {"write", NULL, "as a token made with --write", .flag = &request.may_write},
        {"subject", "S", "as a token made with this subject", .text = &claim_options.subject},
        {"claim", "NAME=VALUE", "as a token made with this claim; may repeat",
         .list = &claim_options.claims},
        {"search-path", "LIST", "as a session with this search_path", .text = &request.search_path},
        {"json", NULL, "print the statements and any refusal as JSON", .flag = &json},
    };
    const struct command_usage usage = {
        "rewrite --tenant T [--write] [--claim NAME=VALUE]... [SQL]",
        "Prints what the proxy would send to the server, or why it would refuse. Runs nothing.\n"
        "Reads standard input when there is no SQL.",
        options, COUNT_OF(options), .most_operands = 1};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);

    struct error error;
    AUTO_ARENA struct arena arena = {0};
    struct claim_list claims;
    if (!claim_options_read(&claim_options, &arena, &claims, &error) ||
        !tenants_check(&tenants, request.may_write, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    const struct config *config = arguments_config(&arguments);
    const char *upstream = tenants_upstream(&tenants, config, &error);
    AUTO_BUF struct buf sql = {0};
    if (!upstream || !sql_input_read(arguments.operands.items[0], &sql, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    AUTO_ONESHOT struct oneshot *oneshot = oneshot_open(upstream, &config->policy, &error);
    if (!oneshot || !rules_fit(oneshot_ruleset(oneshot), &error))
        return command_fail(EXIT_USAGE, "%s", error.message);

    request.sql = sql.data;
    request.length = sql.length;
    request.several_tenants = tenants.count > 1;
    struct limits limits = proxy_limits_of(&config->proxy, tenants.items, tenants.count);
    request.statement_timeout_ms = (uint32_t)limits.statement_timeout_ms;
    request.lock_timeout_ms = (uint32_t)limits.lock_timeout_ms;
    struct template *plan = oneshot_rewrite(oneshot, &request);
    const struct template_values values = {sql.data, tenants.items, tenants.count,
                                           .shown = oneshot_ruleset(oneshot)->shown,
                                           .claims = claims};
    bool accepted = (json ? show_plan_as_json : show_plan)(plan, &values, sql.length);
    template_release(plan);
    return accepted ? EXIT_OK : EXIT_FINDING;
}
