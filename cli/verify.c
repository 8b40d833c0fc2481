#include <jansson.h>
#include <stdio.h>

#include "cli/claims.h"
#include "cli/sql_input.h"
#include "cli/tenants.h"
#include "common/lexer.h"
#include "common/thread.h"
#include "loader/expressions.h"
#include "loader/loader.h"
#include "loader/trees.h"
#include "verify/statement_probe.h"
#include "verify/verify.h"

struct run {
    struct verify_request request;
    PGconn *connection;
    struct buf tree;
    const struct buf *sql;
    bool json;
    enum exit_status status;
};

static void show(const struct run *run, const struct verdict *verdict, const char *sqlstate)
{
    if (!run->json) {
        printf("%s%s\n", verdict->is_confirmed ? "confirmed" : "rejected: ", verdict->reason);
        return;
    }
    /* A reason may have been cut inside a character. */
    json_t *reason = NULL;
    for (size_t length = strlen(verdict->reason); length && !reason; length--)
        reason = json_stringn(verdict->reason, length);
    json_t *line = json_pack("{s:b, s:o?, s:s?}", "confirmed", verdict->is_confirmed, "reason",
                             reason, "sqlstate", sqlstate);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(line);
}

/* Returns the server's last answer. */
static PGresult *answer(struct run *run, struct probe *probe)
{
    PGresult *result = trees_parse(run->connection, probe->sql.data, probe->types.items,
                                   probe->types.count, &run->tree);
    if (PQresultStatus(result) == PGRES_COMMAND_OK && probe->need == PROBE_NEEDS_TYPES) {
        PQclear(result);
        result = PQdescribePrepared(run->connection, "");
    }
    if (PQresultStatus(result) != PGRES_COMMAND_OK) {
        probe->need = PROBE_NEEDS_NOTHING;
        probe->verdict.is_confirmed = false;
        snprintf(probe->verdict.reason, sizeof probe->verdict.reason, "the server says: %s",
                 PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: "nothing");
    } else if (probe->need == PROBE_NEEDS_TYPES) {
        AUTO_FREE oid *types = xcalloc((size_t)PQnparams(result), sizeof *types);
        for (int i = 0; i < PQnparams(result); i++)
            types[i] = PQparamtype(result, i);
        probe_take_types(probe, run->request.ruleset, types, (size_t)PQnparams(result));
    } else {
        probe_take_tree(probe, run->request.ruleset, buf_text(&run->tree), run->tree.length);
    }
    return result;
}

static void judge(struct run *run, const char *start, const char *end)
{
    struct probe *probe = probe_of_text(&run->request, start, (size_t)(end - start));
    AUTO_RESULT PGresult *result = NULL;
    while (probe->need != PROBE_NEEDS_NOTHING) {
        PQclear(result);
        result = answer(run, probe);
    }
    if (PQstatus(run->connection) != CONNECTION_OK) {
        run->status = command_fail(EXIT_USAGE, "lost the upstream server");
    } else {
        show(run, &probe->verdict, PQresultErrorField(result, PG_DIAG_SQLSTATE));
        run->status = probe->verdict.is_confirmed ? run->status : EXIT_FINDING;
    }
    probe_free(probe);
}

static void *judge_each(void *context)
{
    struct run *run = context;
    struct lexer lexer = lexer_over(run->sql->data, run->sql->length);
    const char *start = NULL;
    const char *end = NULL;
    for (bool more = true; more && run->status != EXIT_USAGE;) {
        struct lexeme token = lexer_next(&lexer);
        more = token.kind != LEXEME_END;
        if (!more || lexeme_is(token, ";")) {
            if (start)
                judge(run, start, end);
            start = NULL;
        } else if (token.kind != LEXEME_COMMENT) {
            start = start ? start : token.text;
            end = token.text + token.length;
        }
    }
    return NULL;
}

static bool judge_on(struct run *run, const char *upstream, const char *search_path,
                     struct error *error)
{
    AUTO_DATABASE PGconn *connection = run->connection =
        trees_connect(upstream, search_path, error);
    pthread_t thread;
    thread_set_stack_size(VERIFY_STACK_BYTES);
    if (!connection || !thread_start(&thread, "verify", judge_each, run, error))
        return false;
    pthread_join(thread, NULL);
    buf_free(&run->tree);
    return true;
}

int command_verify(int argc, char **argv)
{
    struct argument_list tenants = {0};
    struct claim_options claim_options = {0};
    struct run run = {0};
    const char *search_path = NULL;
    const struct command_option options[] = {
        {"tenant", "T", "the tenant; repeat it to read several", .list = &tenants},
        {"write", NULL, "as a token made with --write", .flag = &run.request.may_write},
        {"subject", "S", "as a token made with this subject", .text = &claim_options.subject},
        {"claim", "NAME=VALUE", "as a token made with this claim; may repeat",
         .list = &claim_options.claims},
        {"search-path", "LIST", "as a session with this search_path", .text = &search_path},
        {"json", NULL, "print each verdict as a line of JSON", .flag = &run.json},
    };
    const struct command_usage usage = {
        "verify --tenant T [--write] [--claim NAME=VALUE]... [SQL]",
        "Judges SQL as the server would get it, such as what `rowfence rewrite` prints. Gives a\n"
        "line for each statement, and runs nothing. Reads standard input when there is no SQL.",
        options, COUNT_OF(options), .most_operands = 1};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);

    struct error error;
    AUTO_ARENA struct arena arena = {0};
    struct claim_list claims;
    if (!claim_options_read(&claim_options, &arena, &claims, &error) ||
        !tenants_check(&tenants, run.request.may_write, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    const struct config *config = arguments_config(&arguments);
    const char *upstream = tenants_upstream(&tenants, config, &error);
    AUTO_BUF struct buf sql = {0};
    if (!upstream || !sql_input_read(arguments.operands.items[0], &sql, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    struct catalog_loader *loader = catalog_loader_open(upstream, &config->policy, false, &error);
    if (!loader)
        return command_fail(EXIT_USAGE, "%s", error.message);
    struct rules *rules = catalog_loader_current(loader, &(struct checks){0});

    run.sql = &sql;
    run.request.ruleset = rules->ruleset;
    run.request.tenants = tenants.items;
    run.request.tenant_count = tenants.count;
    struct limits limits = proxy_limits_of(&config->proxy, tenants.items, tenants.count);
    run.request.lock_timeout_ms = (uint32_t)limits.lock_timeout_ms;
    run.request.statement_timeout_ms = (uint32_t)limits.statement_timeout_ms;
    if (!rules_fit(rules->ruleset, &error) ||
        !expressions_resolve(rules->ruleset, upstream, &claims, &error) ||
        !judge_on(&run, upstream, search_path ? search_path : rules->ruleset->search_path, &error))
        run.status = command_fail(EXIT_USAGE, "%s", error.message);
    rules_release(rules);
    catalog_loader_close(loader);
    return run.status;
}
