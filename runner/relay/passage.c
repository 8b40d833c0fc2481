#include "runner/relay/passage.h"

#include <libpq-fe.h>
#include <openssl/x509.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/cursor.h"
#include "common/file.h"
#include "runner/relay/opening.h"
#include "runner/relay/tunnel.h"
#include "state/token.h"

enum {
    MAX_PASSAGES = 256,
    PROTOCOL_3_0 = 3 << 16,
    TOKEN_MARGIN_MS = 60 * 1000, /* past the run's timeout, for clocks that differ */
};

/* A place in this table is a cancel key. That needs no secret, as all belong to one run. */
static struct passage {
    const struct relay *relay; /* NULL when the place is free */
    int client;
    PGcancel *cancel;
} passages[MAX_PASSAGES];
static pthread_mutex_t passages_lock = PTHREAD_MUTEX_INITIALIZER;

static void add_message(struct buf *out, char type, struct buf *body)
{
    buf_add_byte(out, type);
    buf_add_u32(out, (uint32_t)(body->length + sizeof(uint32_t)));
    buf_add(out, buf_text(body), body->length);
    buf_truncate(body, 0);
}

/* The cause may name the token's user and the remote host, so only the operator is told it. */
static void refuse(int client, const char *cause)
{
    static const char fields[] = "SFATAL\0VFATAL\0C08006\0Mrowfence cannot sign in to the remote "
                                 "proxy\0HThe runner's standard error has the cause.\0";
    static atomic_flag told =
        ATOMIC_FLAG_INIT; /* once, since the code decides how often it fails */
    if (!atomic_flag_test_and_set(&told))
        fprintf(stderr, "rowfence: cannot sign in to the remote proxy: %.*s\n",
                (int)strcspn(cause, "\n"), cause);
    AUTO_BUF struct buf body = {0};
    AUTO_BUF struct buf out = {0};
    buf_add(&body, fields, sizeof fields);
    add_message(&out, 'E', &body);
    send(client, out.data, out.length, MSG_NOSIGNAL);
}

static bool issue_token(const struct relay *relay, struct buf *user,
                        char password[TOKEN_PASSWORD_SIZE], struct error *error)
{
    const struct handoff *handoff = &relay->handoff;
    const char *tenant = handoff->tenant;
    int64_t life_ms = relay->options->limits[LIMIT_TIMEOUT] + TOKEN_MARGIN_MS;
    /* Dated from the start of the run, so that a revocation since then bars it. */
    struct claims claims = {.issued_us = handoff->started_us,
                            .expires_us = handoff->started_us + life_ms * 1000,
                            .may_write = handoff->may_write,
                            .tenant_count = 1,
                            .tenants = &tenant,
                            .named = handoff_claims(handoff)};
    snprintf(claims.run, sizeof claims.run, "%s", handoff->run);
    struct keyring *keyring = keyring_open(relay->state_dir, error);
    bool issued = keyring && token_issue(keyring, &claims, user, password, error);
    keyring_close(keyring);
    return issued;
}

static PGconn *sign_in(const struct relay *relay, const struct opening *opening,
                       struct error *error)
{
    AUTO_BUF struct buf user = {0};
    char password[TOKEN_PASSWORD_SIZE];
    if (!issue_token(relay, &user, password, error))
        return NULL;

    const struct remote_proxy *remote = &relay->options->remote;
    const char *const settings[][2] = {
        {"host", remote->host},
        {"port", remote->port},
        {"dbname", "rowfence"},
        {"user", user.data},
        {"password", password},
        {"sslmode", remote->tls ? "verify-full" : "disable"},
        {"sslrootcert", remote->ca_file ? remote->ca_file : X509_get_default_cert_file()},
        {"gssencmode", "disable"},
        {"connect_timeout", "10"},
        {"application_name", opening->application},
        {"client_encoding", opening->encoding},
        {"options", opening->options.data},
    };
    const char *keys[COUNT_OF(settings) + 1] = {0};
    const char *values[COUNT_OF(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        keys[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    PGconn *server = PQconnectdbParams(keys, values, false);
    if (PQstatus(server) == CONNECTION_OK)
        return server;
    error_set(error, "%s", PQerrorMessage(server));
    PQfinish(server);
    return NULL;
}

/* Tells the client what the proxy told libpq. */
static bool greet(const struct passage *passage, const struct opening *opening, PGconn *server)
{
    static const char *const reported[] = {
        "application_name", "client_encoding",   "DateStyle",      "default_transaction_read_only",
        "in_hot_standby",   "integer_datetimes", "IntervalStyle",  "is_superuser",
        "search_path",      "server_encoding",   "server_version", "standard_conforming_strings",
        "TimeZone"};
    AUTO_BUF struct buf body = {0};
    AUTO_BUF struct buf out = {0};
    if (opening->wants_newer_protocol) {
        buf_add_u32(&body, PROTOCOL_3_0);
        buf_add_u32(&body, 0);
        add_message(&out, 'v', &body);
    }
    buf_add_u32(&body, 0);
    add_message(&out, 'R', &body);
    for (size_t i = 0; i < COUNT_OF(reported); i++) {
        const char *value = PQparameterStatus(server, reported[i]);
        if (!value)
            continue;
        buf_add(&body, reported[i], strlen(reported[i]) + 1);
        buf_add(&body, value, strlen(value) + 1);
        add_message(&out, 'S', &body);
    }
    buf_add_u32(&body, (uint32_t)(passage - passages) + 1);
    buf_add_u32(&body, 0);
    add_message(&out, 'K', &body);
    buf_add_byte(&body, 'I');
    add_message(&out, 'Z', &body);
    return file_write_all(passage->client, out.data, out.length);
}

static void carry(struct passage *passage, const struct opening *opening)
{
    struct error error;
    PGconn *server = sign_in(passage->relay, opening, &error);
    if (!server) {
        refuse(passage->client, error.message);
        return;
    }
    pthread_mutex_lock(&passages_lock);
    passage->cancel = PQgetCancel(server);
    pthread_mutex_unlock(&passages_lock);
    if (greet(passage, opening, server))
        tunnel_run(passage->client, PQsocket(server), PQsslStruct(server, "OpenSSL"));
    /* libpq's goodbye could land in the middle of a message that the client left unfinished. */
    shutdown(PQsocket(server), SHUT_RDWR);
    PQfinish(server);
}

static void cancel(uint32_t key)
{
    char ignored[256];
    pthread_mutex_lock(&passages_lock);
    if (key >= 1 && key <= MAX_PASSAGES && passages[key - 1].cancel)
        PQcancel(passages[key - 1].cancel, ignored, sizeof ignored);
    pthread_mutex_unlock(&passages_lock);
}

/* Returns the length of the packet's body, or 0. */
static size_t read_packet(int client, char body[OPENING_MAX_BYTES])
{
    char header[sizeof(uint32_t)];
    if (recv(client, header, sizeof header, MSG_WAITALL) != sizeof header)
        return 0;
    struct cursor cursor = cursor_over(header, sizeof header);
    size_t length = cursor_u32(&cursor);
    if (length <= sizeof header || length > OPENING_MAX_BYTES)
        return 0;
    length -= sizeof header;
    return recv(client, body, length, MSG_WAITALL) == (ssize_t)length ? length : 0;
}

static void release(struct passage *passage)
{
    close(passage->client);
    pthread_mutex_lock(&passages_lock);
    PQfreeCancel(passage->cancel);
    *passage = (struct passage){0};
    pthread_mutex_unlock(&passages_lock);
}

static void *attend(void *argument)
{
    struct passage *passage = argument;
    char body[OPENING_MAX_BYTES];
    struct opening opening;
    do
        opening = opening_read(body, read_packet(passage->client, body));
    while (opening.kind == OPENING_ENCRYPTION && file_write_all(passage->client, "N", 1));

    if (opening.kind == OPENING_SESSION)
        carry(passage, &opening);
    else if (opening.kind == OPENING_CANCEL)
        cancel(opening.cancel_key);
    buf_free(&opening.options);
    release(passage);
    return NULL;
}

void passage_start(const struct relay *relay, int client)
{
    struct passage *passage = NULL;
    pthread_mutex_lock(&passages_lock);
    for (size_t i = 0; i < MAX_PASSAGES && !passage; i++) {
        if (!passages[i].relay) {
            passage = &passages[i];
            *passage = (struct passage){relay, client, NULL};
        }
    }
    pthread_mutex_unlock(&passages_lock);

    pthread_t thread;
    if (!passage)
        close(client);
    else if (pthread_create(&thread, NULL, attend, passage) == 0)
        pthread_detach(thread);
    else
        release(passage);
}
