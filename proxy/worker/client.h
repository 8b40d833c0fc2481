/* A client's connection, and the host that its session relies on. */
#pragma once

#include "common/handoff.h"
#include "proxy/io/sockets.h"
#include "proxy/wire/login.h"
#include "proxy/worker/worker.h"

/* The slow part of SCRAM, done off the loop. */
struct derivation {
    struct task task;
    struct client *client; /* NULL once it has gone */
    char *user;
    char password[TOKEN_PASSWORD_SIZE];
    struct scram_secret secret;
};

struct client {
    struct worker *worker;
    struct link link;
    struct link awake;
    struct link unflushed;
    struct channel channel;
    char name[PEER_NAME_SIZE];
    int64_t deadline_us;           /* for logging in, or for leaving */
    const struct handoff *sandbox; /* for a sandbox's client */
    struct link in_sandbox;

    bool is_on_this_host;
    struct login *login;
    size_t awaited_issuer; /* while `login` holds a password */
    struct derivation *derivation;
    char password[TOKEN_PASSWORD_SIZE];
    struct claims *claims; /* proven once there is a session */

    struct session *session;
    struct site *site;
    struct tenant *tenant;
    struct borrower borrower;
    struct queued_request *queued;
    bool awaits_log_budget;
    uint64_t cancel_key;
};

extern const struct session_host client_session_host;
extern const struct pool_events client_pool_events;
void client_wake(struct client *client);
void client_advance(struct client *client);
void client_flush(struct client *client, bool log_was_flushed);
/* Sends a fatal error, and closes. */
void client_end(struct client *client, const struct refusal *reason);
/* Closes once what it has been told is sent. */
void client_dismiss(struct client *client);
void client_free(struct client *client);
void client_forget_login(struct client *client);
void derivation_free(struct derivation *derivation);
