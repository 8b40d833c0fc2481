#include "proxy/worker/accept.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdlib.h>

enum {
    MOST_AT_ONCE = 32
};

struct acceptor {
    struct link link;
    acceptor_callback *accepted;
    void *context;
    struct event readable;
};

static void on_readable(evutil_socket_t listener, short what, void *context)
{
    (void)what;
    struct acceptor *acceptor = context;
    for (int i = 0; i < MOST_AT_ONCE; i++) {
        struct peer peer;
        if (!socket_accept(listener, &peer)) {
            /* Without descriptors it would stay readable, so it rests until the next tick. */
            if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR)
                event_del(&acceptor->readable);
            return;
        }
        acceptor->accepted(acceptor->context, &peer);
    }
}

void acceptor_add(struct chain *acceptors, struct event_base *base, int listener,
                  acceptor_callback *accepted, void *context)
{
    struct acceptor *acceptor = xmalloc(sizeof *acceptor);
    *acceptor = (struct acceptor){.accepted = accepted, .context = context};
    evutil_make_socket_nonblocking(listener);
    event_assign(&acceptor->readable, base, listener, EV_READ | EV_PERSIST, on_readable, acceptor);
    event_add(&acceptor->readable, NULL);
    chain_append(acceptors, &acceptor->link);
}

void acceptors_resume(struct chain *acceptors)
{
    CHAIN_EACH(acceptor, acceptors, struct acceptor, link)
        event_add(&acceptor->readable, NULL);
}

void acceptors_free(struct chain *acceptors)
{
    CHAIN_EACH(acceptor, acceptors, struct acceptor, link) {
        chain_remove(&acceptor->link);
        event_del(&acceptor->readable);
        free(acceptor);
    }
}
