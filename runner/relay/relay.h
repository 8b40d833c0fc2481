/*
 * Stands in for a proxy on another host. It accepts the sandbox's connections, which carry no
 * credential, and signs each in to the remote proxy with a token that never enters the sandbox.
 */
#pragma once

#include "runner/options.h"

/* Serves one runner's handoff on `socket_name`, and returns when standard input ends. */
MUST_CHECK bool relay_serve(const struct runner_options *options, const char *state_dir,
                            const char *socket_name, struct error *error);
