#include "proxy/worker/cancel.h"

#include <fcntl.h>
#include <openssl/rand.h>
#include <stdlib.h>

enum {
    MOST_RELAYS = 256
};

static size_t worker_of(const struct fleet *fleet, uint64_t key)
{
    return (key >> 32) % fleet->worker_count;
}

void cancel_key_assign(struct client *client)
{
    struct worker *worker = client->worker;
    uint64_t key = 0;
    /* The upper half is shown as a process id, so it must be positive. */
    while (key >> 32 == 0 || worker_of(worker->fleet, key) != worker->index ||
           map_get(&worker->by_cancel_key, &key, sizeof key)) {
        if (RAND_bytes((uint8_t *)&key, sizeof key) != 1)
            abort();
        key >>= 2;
    }
    client->cancel_key = key;
    map_put(&worker->by_cancel_key, &key, sizeof key, client);
}

/* The sender takes the end of its connection to mean that its next statement is safe. */
struct cancel_request {
    struct task task;
    int sender;
    uint64_t key;
    bool was_relayed;
    struct worker *worker;
    size_t relays_left;
};

struct cancel_relay {
    struct task task;
    struct cancel_request *request;
    struct address replica;
};

static void finish(struct cancel_request *request)
{
    close_at(&request->sender);
    free(request);
}

static void relay(struct task *task)
{
    const struct cancel_relay *delivery = (struct cancel_relay *)task;
    AUTO_BUF struct buf packet = {0};
    buf_add_u32(&packet, 16);
    buf_add_u32(&packet, LOGIN_RELAYED_CANCEL_CODE);
    buf_add_u64(&packet, delivery->request->key);
    socket_send_once(&delivery->replica, packet.data, packet.length);
}

static void on_relayed(struct task *task)
{
    AUTO_FREE struct cancel_relay *delivery = (struct cancel_relay *)task;
    free((char *)delivery->replica.host);
    delivery->request->worker->relays_in_flight--;
    if (--delivery->request->relays_left == 0)
        finish(delivery->request);
}

static void relay_to_replicas(struct cancel_request *request)
{
    struct worker *worker = request->worker;
    const struct proxy_options *options = worker->setup.options;
    if (request->was_relayed || !options->replica_count ||
        worker->relays_in_flight >= MOST_RELAYS) {
        finish(request);
        return;
    }
    request->relays_left = options->replica_count;
    worker->relays_in_flight += options->replica_count;
    for (size_t i = 0; i < options->replica_count; i++) {
        const struct address *replica = &options->replicas[i];
        struct cancel_relay *delivery = xmalloc(sizeof *delivery);
        *delivery = (struct cancel_relay){.task = {.work = relay, .done = on_relayed},
                                          .request = request,
                                          .replica = {xstrdup(replica->host), replica->port}};
        thread_pool_send(&worker->relays, &delivery->task);
    }
}

static void on_delivered(struct task *task)
{
    struct cancel_request *request = (struct cancel_request *)task;
    struct client *client =
        map_get(&request->worker->by_cancel_key, &request->key, sizeof request->key);
    if (client) {
        session_cancel(client->session);
        client_wake(client);
        finish(request);
    } else if (request->worker->stopping) {
        finish(request);
    } else {
        const struct fleet *fleet = request->worker->fleet;
        if (fleet->pass_on_cancel)
            fleet->pass_on_cancel(fleet->cancel_context, request->key, request->sender);
        relay_to_replicas(request);
    }
}

void cancel_post(const struct fleet *fleet, uint64_t key, int sender, bool was_relayed)
{
    struct cancel_request *request = xmalloc(sizeof *request);
    *request = (struct cancel_request){.task.done = on_delivered,
                                       .sender = sender,
                                       .key = key,
                                       .was_relayed = was_relayed,
                                       .worker = fleet->workers[worker_of(fleet, key)]};
    mailbox_post(&request->worker->mailbox, &request->task);
}

void cancel_route(struct client *sender, uint64_t key, bool was_relayed)
{
    cancel_post(sender->worker->fleet, key, fcntl(sender->channel.socket, F_DUPFD_CLOEXEC, 0),
                was_relayed);
    client_dismiss(sender);
}
