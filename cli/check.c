#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/arguments.h"
#include "cli/setup_rewriter.h"
#include "loader/database.h"
#include "runner/diagnose.h"
#include "setup/check/check.h"
#include "setup/check/report.h"
#include "setup/check/rules.h"
#include "state/jwt/fetch.h"

static void check_host(const struct config *config, struct findings *report)
{
    struct stat folder;
    if (stat(config->state_dir, &folder) == 0 && (folder.st_mode & (S_IRWXO | S_IWGRP)))
        findings_add(
            report, SEVERITY_WARNING, "open-state-folder", config->state_dir,
            "Other users can enter the folder that holds the signing key and the audit log.",
            advise("Run chmod 700 on it."));

    struct diagnosis diagnosis;
    runner_diagnose(&config->sandbox, &diagnosis);
    for (size_t i = 0; i < diagnosis.count; i++) {
        const struct host_finding *finding = &diagnosis.findings[i];
        findings_add(report, finding->stops_runs ? SEVERITY_WARNING : SEVERITY_NOTE, finding->rule,
                     "this host", finding->problem.message, advise(finding->remedy));
    }
}

static void check_issuer(const struct issuer_options *issuer, struct findings *report)
{
    CLEANUP(public_keys_free) struct public_keys keys = {0};
    struct error error = {"jwks_url has no key for ES256, RS256 or EdDSA"};
    atomic_bool never = false;
    if (issuer->key_file ? !fetch_key_file(issuer->key_file, &keys, &error)
                         : !fetch_check_url(issuer->jwks_url, &error)) {
        findings_add(report, SEVERITY_ERROR, "issuer-unusable", issuer->name, error.message,
                     advise("Correct this entry of `issuers`; `serve` does not start with it."));
    } else if (issuer->jwks_url &&
               !(fetch_jwks(issuer->jwks_url, issuer->ca_file, &never, &keys, &(long){0}, &error) &&
                 keys.count)) {
        findings_add(
            report, SEVERITY_WARNING, "issuer-unreachable", issuer->name, error.message,
            advise("Check jwks_url and ca_file. Its JWTs are refused until its keys are fetched."));
    } else {
        AUTO_BUF struct buf text = {0};
        buf_add_text(&text, "It can sign for every tenant, with these keys:");
        for (const struct public_key *key = keys.items; key < keys.items + keys.count; key++)
            buf_printf(&text, " %s%s%s%c", key->algorithm, key->id ? " " : "",
                       key->id ? key->id : "", key + 1 < keys.items + keys.count ? ',' : '.');
        findings_add(
            report, SEVERITY_NOTE, "issuer", issuer->name, text.data,
            advise("Make sure that its users cannot choose their own tenant or write claim."));
    }
}

static void check_issuers(const struct proxy_options *proxy, struct findings *report)
{
    for (size_t i = 0; i < proxy->issuer_count; i++)
        check_issuer(&proxy->issuers[i], report);
    if (proxy->issuer_count && proxy->allow_plaintext && !proxy->tls_cert_file)
        findings_add(report, SEVERITY_WARNING, "jwt-needs-tls", proxy->listen,
                     "Without TLS, clients on other hosts cannot log in with a JWT.",
                     advise("Set `tls`."));
}

static bool check_upstream(const struct config *config, const char *upstream,
                           struct findings *report, struct error *error)
{
    CLEANUP(setup_rewriter_close) struct setup_rewriter rewriter = {0};
    if (!setup_rewriter_open(upstream, &config->policy, &rewriter, error)) {
        if (strstr(error->message, POOLER_PROBLEM))
            findings_add(report, SEVERITY_ERROR, "transaction-pooler", "upstream",
                         "It lends one server connection to several clients, so a tenant's "
                         "settings would reach others.",
                         advise("In `upstream`, " POOLER_REMEDY "."));
        return false;
    }
    return check_server(upstream, &config->policy, &rewriter, config->proxy.pool.size, report,
                        error);
}

static bool check_servers(const struct config *config, struct findings *report, struct error *error)
{
    const struct proxy_options *proxy = &config->proxy;
    if (!check_upstream(config, proxy->upstream, report, error))
        return false;
    for (size_t i = 0; i < proxy->shard_count; i++) {
        report->server = arena_printf(&report->arena, "shard %zu", i + 1);
        if (!check_upstream(config, proxy->shards[i].upstream, report, error))
            return error_set(error, "%s: %s", report->server, error->message);
    }
    return true;
}

int command_check(int argc, char **argv)
{
    struct argument_list skipped = {0};
    bool no_host = false;
    const char *rule = NULL;
    bool all = false;
    bool sql = false;
    bool json = false;
    const struct command_option options[] = {
        {"all", NULL, "print every finding with its remedy, however long", .flag = &all},
        {"rule", "RULE", "check only this rule, and print it whole", .text = &rule},
        {"sql", NULL, "with --rule, print its remedies as an SQL script", .flag = &sql},
        {"skip", "RULE[:OBJECT]", "leave out a finding that you accept; may repeat",
         .list = &skipped},
        {"no-host", NULL, "leave out the checks of this host", .flag = &no_host},
        {"json", NULL, "print the findings as JSON", .flag = &json},
    };
    const struct command_usage usage = {
        "check [--all | --rule RULE] [--skip RULE[:OBJECT]]...",
        "Holds the configuration against the database, the issuers and this host, and says\n"
        "on one screen what can leak, fails or is slow. It changes nothing, but reads whole\n"
        "tables unless given --skip cross-tenant-rows. Exits with 1 on any error or warning.",
        options, COUNT_OF(options), .most_operands = 0};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);
    if (rule && !check_rule_find(rule))
        return command_fail(EXIT_USAGE, "there is no rule \"%s\"; the report names them", rule);
    if (sql && (!rule || json))
        return command_fail(EXIT_USAGE, "--sql needs --rule, and does not go with --json");
    const struct config *config = arguments_config(&arguments);

    CLEANUP(findings_free)
    struct findings report = {
        .skipped = skipped.items, .skipped_count = skipped.count, .only_rule = rule};
    struct error error;
    if (!no_host)
        check_host(config, &report);
    check_issuers(&config->proxy, &report);
    bool is_whole = check_servers(config, &report, &error);
    if (!is_whole)
        findings_add(&report, SEVERITY_ERROR, "server-not-checked", "upstream",
                     "The check stopped at this server, so this report is incomplete.",
                     advise("Mend the cause, which is on standard error, and check again."));

    if (json)
        report_print_json(&report);
    else if (sql)
        report_print_sql(&report);
    else
        report_print(&report, all || rule);
    fflush(stdout);
    if (!is_whole)
        return command_fail(EXIT_USAGE, "%s", error.message);
    return report.counts[SEVERITY_ERROR] || report.counts[SEVERITY_WARNING] ? EXIT_FINDING
                                                                            : EXIT_OK;
}
