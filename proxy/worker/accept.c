/* Accepts connections, and deals them to the workers. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "proxy/worker/internal.h"

enum {
    MOST_AT_ONCE = 32
};

struct acceptor {
    struct link link;
    struct worker *worker;
    enum acceptor_kind kind;
    struct sandbox_listeners *sandbox;
    struct event readable;
};

struct arrival {
    struct task task;
    struct worker *worker;
    enum acceptor_kind kind;
    struct peer peer;
};

static void welcome(const struct arrival *arrival)
{
    if (arrival->worker->drain_deadline_us)
        close(arrival->peer.socket);
    else if (arrival->kind == ACCEPTS_HANDOFFS)
        sandbox_listeners_open(arrival->worker, arrival->peer.socket);
    else
        client_open(arrival->worker, &arrival->peer, NULL);
}

static void on_arrival(struct task *task)
{
    welcome((struct arrival *)task);
    free(task);
}

static void deal(struct acceptor *acceptor, const struct peer *peer)
{
    struct worker *dealer = acceptor->worker;
    const struct fleet *fleet = dealer->fleet;
    struct arrival arrival = {.task.done = on_arrival,
                              .worker = fleet->workers[dealer->next_worker++ % fleet->worker_count],
                              .kind = acceptor->kind,
                              .peer = *peer};
    if (arrival.worker == dealer)
        welcome(&arrival);
    else
        mailbox_post(&arrival.worker->mailbox,
                     memcpy(xmalloc(sizeof arrival), &arrival, sizeof arrival));
}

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
        if (acceptor->sandbox)
            client_open(acceptor->worker, &peer, acceptor->sandbox);
        else
            deal(acceptor, &peer);
    }
}

void acceptor_add(struct worker *worker, int listener, enum acceptor_kind kind,
                  struct sandbox_listeners *sandbox)
{
    struct acceptor *acceptor = xmalloc(sizeof *acceptor);
    *acceptor = (struct acceptor){.worker = worker, .kind = kind, .sandbox = sandbox};
    evutil_make_socket_nonblocking(listener);
    event_assign(&acceptor->readable, worker->base, listener, EV_READ | EV_PERSIST, on_readable,
                 acceptor);
    event_add(&acceptor->readable, NULL);
    chain_append(sandbox ? &sandbox->acceptors : &worker->acceptors, &acceptor->link);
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
