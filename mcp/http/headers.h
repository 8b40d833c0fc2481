/*
 * What a request's headers must say.
 *
 * Guarantees that a web page reaches the server only if `--origin` names it. Assumes that browsers
 * send Host and Origin truthfully.
 *
 * Comparing Origin with Host is not enough: a page on evil.example, whose name has been pointed at
 * 127.0.0.1, sends that name in both. So Host must be a name that the server is known by.
 */
#pragma once

#include <event2/http.h>

#include "mcp/call.h"

/* NULL when it is absent. One that is repeated reads as "", which no check accepts. */
const char *headers_get(struct evhttp_request *request, const char *name);

bool headers_host_is_ours(struct evhttp_request *request, const struct mcp_http_options *options);
bool headers_origin_is_allowed(struct evhttp_request *request,
                               const struct mcp_http_options *options);
bool headers_say_json(struct evhttp_request *request);
/* NULL when there is none. */
const char *headers_bearer(struct evhttp_request *request);

/* Holds MCP's own headers against the message. On failure the call has its answer. */
MUST_CHECK bool headers_match_message(struct evhttp_request *request, struct call *call);
