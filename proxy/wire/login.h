/* From a client's first byte until it has proved, or sent, its password. It does no I/O. */
#pragma once

#include "proxy/wire/report.h"
#include "proxy/wire/scram.h"

enum {
    LOGIN_PROTOCOL_3_0 = 3 << 16,
    LOGIN_CANCEL_CODE = 80877102,
    LOGIN_TLS_CODE = 80877103,
    LOGIN_GSS_CODE = 80877104,
    /* Our own: a CancelRequest from another replica, which must not be passed on again. */
    LOGIN_RELAYED_CANCEL_CODE = 80877200,
};

enum login_event {
    LOGIN_WAITING,
    LOGIN_WANTS_TLS, /* send what is in `out` as it is, then start TLS */
    LOGIN_CANCELS,   /* `cancel_key` */
    LOGIN_NAMED,     /* `user` and `settings`; unless the client is trusted, ask for a password */
    LOGIN_PROVEN,
    LOGIN_SENT_PASSWORD, /* `password`, which is the caller's to judge */
    LOGIN_FAILED,        /* `failure` */
};

/* Zero it, and set the first three members. */
struct login {
    struct stream *stream;
    bool offers_tls;
    bool requires_tls;

    enum {
        LOGIN_STARTUP,
        LOGIN_PAUSED,
        LOGIN_SCRAM_FIRST,
        LOGIN_SCRAM_LAST,
        LOGIN_PASSWORD
    } phase;
    bool asked_for_tls;
    bool asked_for_gss;
    struct scram scram;

    char *user;
    char *password;
    struct buf settings; /* pairs, unchecked */
    uint64_t cancel_key;
    bool cancel_was_relayed;
    struct refusal failure;
};

void login_free(struct login *login);
enum login_event login_advance(struct login *login);
/* To offer channel binding, fill in `scram.certificate_hash` first. */
void login_challenge(struct login *login, const struct scram_secret *secret);
/* Asks for the password itself. Only do so where no one else can read it. */
void login_ask_password(struct login *login);
