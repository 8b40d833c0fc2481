/* Copies bytes both ways until either side ends. */
#pragma once

#include <openssl/ssl.h>

/* `tls` is the server's connection, or NULL when it is in the clear. Closes nothing. */
void tunnel_run(int client, int server, SSL *tls);
