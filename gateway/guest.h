/* A connection from a sandbox, with or without TLS. Its calls block until their deadline. */
#pragma once

#include <openssl/ssl.h>

#include "common/buf.h"
#include "gateway/deadline.h"
#include "gateway/url.h"

struct guest {
    int socket;
    SSL *tls;                   /* NULL for plain HTTP */
    struct url_authority asked; /* the port connected to, and the handshake's name or "" */
    struct buf input;
};

/* Takes the non-blocking socket, which guest_close() closes even after a failure. */
MUST_CHECK bool guest_open(struct guest *guest, int socket, SSL_CTX *tls_server,
                           const struct deadline *deadline);
/* Adds at least a byte to `input`. */
MUST_CHECK bool guest_receive(struct guest *guest, const struct deadline *deadline);
MUST_CHECK bool guest_send(struct guest *guest, const struct buf *bytes,
                           const struct deadline *deadline);
/*
 * Discards what the client is still sending, until it closes. Closing first would reset the
 * connection, and a client in the middle of an upload would never read why it was refused.
 */
void guest_linger(struct guest *guest, const struct deadline *deadline);
void guest_close(struct guest *guest);
