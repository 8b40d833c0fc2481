/* Watches a listening socket, which stays its owner's. */
#pragma once

#include "common/chain.h"
#include "proxy/io/sockets.h"

struct event_base;

typedef void acceptor_callback(void *context, const struct peer *peer);
void acceptor_add(struct chain *acceptors, struct event_base *base, int listener,
                  acceptor_callback *accepted, void *context);
void acceptors_resume(struct chain *acceptors);
void acceptors_free(struct chain *acceptors);
