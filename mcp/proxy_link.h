/*
 * The way to the proxy: `serve` while one runs, and otherwise a private one.
 *
 * Guarantees that a credential goes only to a process that holds state_dir, or to `remote_proxy`.
 * This process binds a Unix socket, keeps it for life, and hands it to the proxy
 * (common/handoff.h).
 *
 * Dialling the configured `listen` address is simpler, but while `serve` is down any local user can
 * bind that port, and would be sent each caller's JWT.
 */
#pragma once

#include <libpq-fe.h>

#include "mcp/options.h"

/* Any thread may use it. */
struct proxy_link;
MUST_CHECK struct proxy_link *proxy_link_open(const struct mcp_options *options,
                                              struct error *error);
void proxy_link_close(struct proxy_link *link);

/* Sees to it that a proxy accepts on the socket. It blocks while a private one starts. */
MUST_CHECK bool proxy_link_ensure(struct proxy_link *link, struct error *error);
/* As PQconnectStart(). */
MUST_CHECK PGconn *proxy_link_dial(const struct proxy_link *link, const char *user,
                                   const char *password);
