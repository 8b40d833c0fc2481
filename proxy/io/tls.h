/* TLS towards clients. */
#pragma once

#include <openssl/ssl.h>

#include "common/buf.h"
#include "common/error.h"

MUST_CHECK SSL_CTX *tls_context_new(const char *cert_file, const char *key_file,
                                    struct error *error);
/* The handshake happens in the first reads. NULL on failure. */
MUST_CHECK SSL *tls_accept(SSL_CTX *context, int socket);
/* Appends the tls-server-end-point binding, unless the certificate's signature defines none. */
void tls_add_certificate_hash(SSL *tls, struct buf *hash);
