/* What the files of a worker share. */
#pragma once

#include "common/handoff.h"
#include "proxy/pool/pool.h"
#include "proxy/session/driver/session.h"
#include "proxy/wire/login.h"
#include "proxy/worker/worker.h"
#include "state/revocations.h"

#define SHUTDOWN_MESSAGE "terminating connection because rowfence is shutting down"

/* An upstream server, as one worker uses it. */
struct site {
    struct pool pool;
    struct rewriter_pool *rewriters;
};

struct worker {
    struct fleet *fleet;
    size_t index;
    pthread_t thread;
    struct event_base *base;
    struct mailbox mailbox;
    struct thread_pool network; /* connects and cancels */
    struct thread_pool hashers; /* this and the next can be kept busy by strangers */
    struct thread_pool relays;
    size_t relays_in_flight;
    struct event *tick;
    int64_t swept_us;

    const struct setup *setup;
    struct site **sites; /* as the setup's upstreams */
    size_t site_count;
    struct session_group group;
    struct audit *audit;
    struct keyring *keyring;
    struct revocations *revocations;
    bool must_recheck;  /* every client, against the revocations and the setup */
    struct map secrets; /* of struct scram_secret, by password */

    struct chain acceptors;
    size_t next_worker;
    struct chain sandboxes;
    struct chain arriving; /* clients that are logging in, the oldest first */
    struct chain admitted;
    struct chain leaving; /* their last words are being sent */
    struct chain awake;   /* clients to advance in this turn of the loop */
    struct chain unflushed;
    struct map by_cancel_key;

    int64_t drain_deadline_us; /* 0 unless draining */
    bool stopping;
    pthread_mutex_t report_lock; /* for the rest */
    struct monitor_gauges gauges;
    enum worker_stage stage;
};

struct client {
    struct worker *worker;
    struct link link;
    struct link awake;
    struct link unflushed;
    struct channel channel;
    char name[PEER_NAME_SIZE];
    int64_t deadline_us;               /* for logging in, or for leaving */
    struct sandbox_listeners *sandbox; /* for a sandbox's client */
    struct link in_sandbox;

    struct login *login;
    struct derivation *derivation;
    char password[TOKEN_PASSWORD_SIZE];
    struct claims *claims; /* proven once there is a session */

    struct session *session;
    struct site *site;
    struct tenant *tenant;
    struct borrower borrower;
    struct queued_request *queued;
    uint64_t cancel_key;
};

/* A sandbox's listeners, on which everyone is its tenant. */
struct sandbox_listeners {
    struct worker *worker;
    struct link link;
    int connection;
    struct event *readable;
    struct handoff handoff;
    struct chain acceptors;
    struct chain clients;
};

/* worker.c */
void worker_free(struct worker *worker);
/* Publishes its gauges and its stage. */
void worker_report(struct worker *worker);
void worker_refresh_credentials(struct worker *worker);
MUST_CHECK bool worker_flush_log(struct worker *worker);
/* NULL when the tenants are on different servers. */
struct site *worker_site_of(const struct worker *worker, const struct claims *claims);

/* accept.c */
enum acceptor_kind {
    ACCEPTS_CLIENTS,
    ACCEPTS_HANDOFFS,
};
/* With a sandbox, its clients stay on this worker. Otherwise they are dealt to all in turn. */
void acceptor_add(struct worker *worker, int listener, enum acceptor_kind kind,
                  struct sandbox_listeners *sandbox);
void acceptors_resume(struct chain *acceptors);
void acceptors_free(struct chain *acceptors);

/* sandbox.c */
void sandbox_listeners_open(struct worker *worker, int connection);
void sandbox_listeners_withdraw(struct sandbox_listeners *sandbox, const struct refusal *reason);
void sandbox_listeners_check(struct sandbox_listeners *sandbox);
NEVER_NULL struct claims *sandbox_listeners_claims(const struct sandbox_listeners *sandbox);

/* client.c */
extern const struct session_host client_session_host;
extern const struct pool_events client_pool_events;
void client_open(struct worker *worker, const struct peer *peer, struct sandbox_listeners *sandbox);
void client_wake(struct client *client);
void client_advance(struct client *client);
void client_flush(struct client *client, bool log_was_flushed);
/* Sends a fatal error, and closes. */
void client_end(struct client *client, const struct refusal *reason);
/* Closes once what it has been told is sent. */
void client_dismiss(struct client *client);
void client_free(struct client *client);

/* admit.c */
void admit_advance(struct client *client);
/* Whether its claims still hold. */
MUST_CHECK bool admit_check(const struct client *client, int64_t wall_us, bool thoroughly,
                            struct refusal *refusal);
void admit_refuse(struct client *client, const struct refusal *refusal);
void admit_forget(struct client *client);
void admit_free_secrets(struct worker *worker);

/* cancel.c */
void cancel_key_assign(struct client *client);
void cancel_key_forget(struct client *client);
/* The sender's connection closes when the request has reached its session. */
void cancel_route(struct client *sender, uint64_t key, bool was_relayed);
