/* The certificate authority that only sandboxes trust, and the TLS server that it vouches for. */
#pragma once

#include <openssl/ssl.h>

#include "common/error.h"

struct authority;

/* Makes the authority in state_dir on first use, and writes GATEWAY_AUTHORITY_FILE. */
MUST_CHECK struct authority *authority_open(const char *state_dir, struct error *error);
void authority_close(struct authority *authority);

/* Answers each handshake with a certificate for the name that it asks for. For any thread. */
SSL_CTX *authority_tls_server(const struct authority *authority);
