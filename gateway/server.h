/* The gateway's process: it takes sandboxes' listeners, and serves each connection on a thread. */
#pragma once

#include "common/error.h"
#include "gateway/settings.h"

/* Reads the configuration: at the start, and again at each SIGHUP. */
typedef bool gateway_load(const char *path, struct gateway_settings *settings, struct error *error);

struct gateway;
/* Keeps the two strings. Runners can connect once it has returned. */
MUST_CHECK struct gateway *gateway_open(gateway_load *load, const char *config_path,
                                        const char *socket_name, struct error *error);
/* Serves until SIGTERM or SIGINT, and then frees the gateway. */
void gateway_serve(struct gateway *gateway);
