#include <jansson.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "audit/audit.h"
#include "cli/claims.h"
#include "cli/tenants.h"
#include "common/clock.h"
#include "common/percent.h"
#include "common/units.h"
#include "state/revocations.h"
#include "state/token.h"

#define LONGEST_LIFE_MS (3650LL * 24 * 3600 * 1000)

struct token_request {
    struct argument_list tenants;
    struct claim_options claims;
    const char *ttl;
    const char *overlap;
    bool may_write;
    bool socket;
    bool json;
    bool rotate_key;
};

struct credential {
    struct claims claims;
    struct buf user;
    char password[TOKEN_PASSWORD_SIZE];
    const char *host;
    uint16_t port;
    const char *database;
    bool tls;
};

static bool read_life(const char *option, const char *text, int64_t *microseconds,
                      struct error *error)
{
    int64_t milliseconds;
    if (!units_duration_ms(text, &milliseconds) || milliseconds > LONGEST_LIFE_MS)
        return error_set(error,
                         "%s takes a time such as 90s, 15min, 1h or 30d (at most 3650d), "
                         "not \"%s\"",
                         option, text);
    *microseconds = milliseconds * 1000;
    return true;
}

/* As libpq would pick it: the database that is named, or else the user's name. */
static const char *database_of(struct arena *arena, const char *upstream)
{
    const char *database = getenv("PGDATABASE");
    const char *user = "postgres";
    PQconninfoOption *options = PQconninfoParse(upstream, NULL);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (option->val && strcmp(option->keyword, "dbname") == 0)
            database = option->val;
        if (option->val && strcmp(option->keyword, "user") == 0)
            user = option->val;
    }
    const char *name = arena_strdup(arena, database && database[0] ? database : user);
    PQconninfoFree(options);
    return name;
}

static void add_url(struct buf *url, const struct credential *credential)
{
    const char *host = credential->host;
    buf_printf(url, "postgresql://%s:%s@", buf_text(&credential->user), credential->password);
    if (host[0] != '/')
        buf_printf(url, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, credential->port);
    buf_add_byte(url, '/');
    percent_encode(url, credential->database, "");
    if (host[0] == '/') {
        buf_add_text(url, "?host=");
        percent_encode(url, host, "");
        buf_printf(url, "&port=%u", credential->port);
    } else if (credential->tls) {
        buf_add_text(url, "?sslmode=require");
    }
}

static void print_json(const struct credential *credential, const char *url)
{
    const struct claims *claims = &credential->claims;
    char expires[32];
    struct tm utc;
    time_t seconds = claims->expires_us / 1000000;
    strftime(expires, sizeof expires, "%FT%TZ", gmtime_r(&seconds, &utc));

    json_t *tenants = json_array();
    for (size_t i = 0; i < claims->tenant_count; i++)
        json_array_append_new(tenants, json_string(claims->tenants[i]));
    json_auto_t *object = json_pack(
        "{ss ss si ss ss ss sb ss so sb ss}", "url", url, "host", credential->host, "port",
        credential->port, "database", credential->database, "user", buf_text(&credential->user),
        "password", credential->password, "tls", credential->tls, "id", claims->id, "tenants",
        tenants, "write", claims->may_write, "expires_at", expires);
    json_dumpf(object, stdout, JSON_COMPACT);
    putchar('\n');
}

static bool check_not_blocked(const struct config *config, const struct claims *claims,
                              struct error *error)
{
    struct revocations *revocations = revocations_open(config->state_dir, error);
    bool ok = revocations != NULL;
    for (size_t i = 0; ok && i < claims->tenant_count; i++)
        if (revocations_bar(revocations, claims->tenants[i], claims->issued_us))
            ok = error_set(error, "tenant %s is blocked; `rowfence revoke --unblock` lifts that",
                           claims->tenants[i]);
    revocations_close(revocations);
    return ok;
}

static bool prepare(struct token_request *request, struct config *config,
                    struct credential *credential, struct error *error)
{
    const struct proxy_options *proxy = &config->proxy;
    int64_t life_us = 0;
    if (request->overlap)
        return error_set(error, "--overlap goes with --rotate-key");
    if (!tenants_check(&request->tenants, request->may_write, error) ||
        !read_life("--ttl", request->ttl ? request->ttl : "1h", &life_us, error))
        return false;
    if (life_us == 0)
        return error_set(error, "--ttl must be more than 0: every token expires");
    if (request->socket && !proxy->socket_dir)
        return error_set(error, "--socket needs `socket_dir` in %s", config->path);
    const char *upstream = tenants_upstream(&request->tenants, config, error);
    if (!upstream)
        return false;

    int64_t now = clock_wall_us();
    *credential = (struct credential){
        .claims = {.issued_us = now,
                   .expires_us = now + life_us,
                   .may_write = request->may_write,
                   .tenant_count = request->tenants.count,
                   .tenants = request->tenants.items},
        .host = request->socket ? proxy->socket_dir : proxy->public_address.host,
        .port = request->socket ? proxy->listen_address.port : proxy->public_address.port,
        .database = database_of(&config->arena, upstream),
        .tls = proxy->tls_cert_file && !request->socket,
    };
    return claim_options_read(&request->claims, &config->arena, &credential->claims.named, error);
}

static int issue(struct token_request *request, struct config *config)
{
    struct error error;
    struct credential credential = {0};
    if (!prepare(request, config, &credential, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);
    if (!check_not_blocked(config, &credential.claims, &error))
        return command_fail(EXIT_FINDING, "%s", error.message);

    struct keyring *keyring = keyring_open(config->state_dir, &error);
    bool issued = keyring && token_issue(keyring, &credential.claims, &credential.user,
                                         credential.password, &error);
    keyring_close(keyring);
    if (issued) {
        AUTO_BUF struct buf url = {0};
        add_url(&url, &credential);
        if (request->json)
            print_json(&credential, url.data);
        else
            puts(url.data);
    }
    buf_free(&credential.user);
    return issued ? EXIT_OK : command_fail(EXIT_USAGE, "%s", error.message);
}

static int rotate_key(const struct token_request *request, const struct config *config)
{
    if (request->tenants.count || request->may_write || request->ttl || request->socket ||
        request->claims.subject || request->claims.claims.count)
        return command_fail(EXIT_USAGE, "--rotate-key issues no token, and takes only --overlap");
    struct error error;
    const char *overlap = request->overlap ? request->overlap : "1h";
    int64_t overlap_us = 0;
    if (!read_life("--overlap", overlap, &overlap_us, &error) ||
        !keyring_rotate(config->state_dir, overlap_us, &error))
        return command_fail(EXIT_USAGE, "%s", error.message);

    if (request->json)
        printf("{\"rotated\":true,\"overlap_ms\":%lld}\n", (long long)overlap_us / 1000);
    else if (overlap_us)
        printf("New tokens use a new key. Earlier tokens stop working within %s.\n", overlap);
    else
        puts("New tokens use a new key. Earlier tokens no longer work.");

    struct audit *audit = audit_open(config->state_dir, &config->audit, "cli", &error);
    if (audit)
        audit_event(audit, NULL, "key-rotation", &AUDIT_NUMBER("overlap_ms", overlap_us / 1000), 1);
    bool recorded = audit && audit_flush(audit, &error);
    audit_close(audit);
    return recorded ? EXIT_OK
                    : command_fail(EXIT_FINDING, "done, but not logged: %s", error.message);
}

int command_token(int argc, char **argv)
{
    struct token_request request = {0};
    const struct command_option options[] = {
        {"tenant", "T", "the tenant; repeat it to read several", .list = &request.tenants},
        {"write", NULL, "allow writes (one tenant only)", .flag = &request.may_write},
        {"subject", "S", "who it acts for; the log records it", .text = &request.claims.subject},
        {"claim", "NAME=VALUE", "a text for the policy's claim(); may repeat",
         .list = &request.claims.claims},
        {"ttl", "TIME", "how long the token and its sessions last (default 1h)",
         .text = &request.ttl},
        {"socket", NULL, "name the Unix socket in place of the TCP address",
         .flag = &request.socket},
        {"json", NULL, "print the URL, its parts and the expiry as JSON", .flag = &request.json},
        {"rotate-key", NULL, "replace the signing key, and issue nothing",
         .flag = &request.rotate_key},
        {"overlap", "TIME", "how long older keys still count (default 1h)",
         .text = &request.overlap},
    };
    const struct command_usage usage = {
        "token --tenant T [--write] [--ttl TIME] [--subject S] [--claim NAME=VALUE]...\n"
        "       rowfence token --rotate-key [--overlap TIME]",
        "Prints a postgresql:// URL that reaches only the tenant's rows. Keep it like a password.",
        options, COUNT_OF(options), .most_operands = 0};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);
    struct config *config = arguments_config(&arguments);
    bool had_key = keyring_exists(config->state_dir);
    int status = request.rotate_key ? rotate_key(&request, config) : issue(&request, config);
    if (!had_key && keyring_exists(config->state_dir))
        fprintf(stderr,
                "rowfence: %s had no signing key, so one was made. Only a proxy that uses this "
                "state_dir takes its tokens; if one is running already, check state_dir in %s\n",
                config->state_dir, config->path);
    return status;
}
