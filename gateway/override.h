/*
 * Finds the other methods that a request asks a server to act on. No I/O.
 *
 * Judging the request line alone would pass `POST /v1/notes/1?_method=DELETE`, which Rails, Laravel
 * and Express can all take as a DELETE. A body is searched in every format that such a server reads
 * parameters from, and more leniently than it would.
 */
#pragma once

#include "gateway/request.h"

typedef LIST_OF(const char *) method_list;

/* Adds those of the headers and the query, and of the body once it is whole. */
void override_find_methods(const struct http_request *request, struct arena *arena,
                           method_list *methods);
