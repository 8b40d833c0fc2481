/* The gateway's process: it takes runners' loans, and serves each connection on a thread. */
#pragma once

#include "audit/options.h"
#include "common/error.h"
#include "gateway/options.h"

struct gateway_settings {
    const char *state_dir;
    const struct gateway_options *gateway;
    const struct audit_options *audit;
    void *owner; /* of the memory above */
    void (*release)(void *owner);
};

/* Reads the configuration: at the start, and again at each SIGHUP. */
typedef bool gateway_load(const char *path, struct gateway_settings *settings, struct error *error);

struct gateway;
/* Keeps the two strings. Runners can connect once it has returned. */
MUST_CHECK struct gateway *gateway_open(gateway_load *load, const char *config_path,
                                        const char *socket_name, struct error *error);
/* Serves until SIGTERM or SIGINT, and then frees the gateway. */
void gateway_serve(struct gateway *gateway);
