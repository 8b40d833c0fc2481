/* How work reaches an event loop from other threads, and how work that blocks leaves it. */
#pragma once

#include <event2/event.h>
#include <pthread.h>

#include "common/chain.h"
#include "common/error.h"

/* Make it the first member of a struct that holds the rest. */
struct errand {
    struct link link;
    void (*work)(struct errand *errand); /* on a thread of a crew */
    void (*done)(struct errand *errand); /* on the loop */
};

struct mailbox {
    pthread_mutex_t lock;
    struct chain errands;
    int bell;
    struct event *rung;
};

MUST_CHECK bool mailbox_open(struct mailbox *mailbox, struct event_base *base, struct error *error);
/* Delivers what is left first. */
void mailbox_close(struct mailbox *mailbox);
/* From any thread. Only `done` is called. */
void mailbox_post(struct mailbox *mailbox, struct errand *errand);

/* Threads that exist only while there is work. Zero it, and set the first two members. */
struct crew {
    struct mailbox *mailbox;
    size_t most_threads;
    size_t threads; /* this and the queue are under the mailbox's lock */
    struct chain queue;
};

void crew_send(struct crew *crew, struct errand *errand);
/* Takes back an errand that has not been started, if it is one. */
bool crew_recall(struct crew *crew, struct errand *errand);
/* Whether an errand has yet to be done. */
bool crew_is_busy(struct crew *crew);
