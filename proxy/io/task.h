/* How work reaches an event loop from other threads, and how work that blocks leaves it. */
#pragma once

#include <event2/event.h>
#include <pthread.h>

#include "common/chain.h"
#include "common/error.h"

/* Make it the first member of a struct that holds the rest. */
struct task {
    struct link link;
    void (*work)(struct task *task); /* on a thread of a thread pool */
    void (*done)(struct task *task); /* on the loop */
};

struct mailbox {
    pthread_mutex_t lock;
    struct chain tasks;
    int bell;
    struct event *rung;
};

MUST_CHECK bool mailbox_open(struct mailbox *mailbox, struct event_base *base, struct error *error);
/* Delivers what is left first. */
void mailbox_close(struct mailbox *mailbox);
/* From any thread. Only `done` is called. */
void mailbox_post(struct mailbox *mailbox, struct task *task);

/* Threads that exist only while there is work. Zero it, and set the first two members. */
struct thread_pool {
    struct mailbox *mailbox;
    size_t most_threads;
    size_t thread_count; /* this and the queue are under the mailbox's lock */
    struct chain queue;
};

void thread_pool_send(struct thread_pool *threads, struct task *task);
/* Takes back a task that has not been started, if it is one. */
bool thread_pool_recall(struct thread_pool *threads, struct task *task);
/* Whether a task has yet to be done. */
bool thread_pool_is_busy(struct thread_pool *threads);
