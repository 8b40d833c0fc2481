/* The API gateway, as `serve` and the runner see it. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "gateway/options.h"

/*
 * Starts the gateway for a configuration file as a process of its own, which reloads on SIGHUP,
 * ends on SIGTERM and dies with the calling thread. On SIGUSR1 it gives up its socket, and ends
 * when its sandboxes have. Returns once it accepts handoffs on `socket_name` in state_dir, which it
 * removes when it ends; -1 on failure.
 */
MUST_CHECK pid_t gateway_spawn(const char *config_path, const char *socket_name,
                               struct error *error);

/* In state_dir: the certificate that sandboxes trust. It exists once a gateway has started. */
#define GATEWAY_AUTHORITY_FILE "gateway-ca.pem"

/* The new process writes this, or why it cannot start, to its standard output, and closes it. */
#define GATEWAY_READY "ready"
