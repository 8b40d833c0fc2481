/* A call from start to end: read, judge, add the secret, send, scrub, record, answer. */
#pragma once

#include "gateway/caller.h"
#include "gateway/service.h"

/* Serves the calls on one connection from a sandbox, and closes it. Blocks. */
void call_serve_connection(struct service *service, struct caller *caller, int socket);
