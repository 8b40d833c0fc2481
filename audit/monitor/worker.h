/* A background thread that takes no signals, can be woken, and can be told to stop. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/error.h"

/* A zeroed struct is a worker that never started. */
struct worker {
    pthread_t thread;
    bool started;
    int wakeup; /* readable after worker_wake() */
    atomic_bool stopping;
};

MUST_CHECK bool worker_start(struct worker *worker, const char *name, void *(*run)(void *),
                             void *context, struct error *error);
void worker_wake(const struct worker *worker);
/* For the thread itself. Returns when woken or after the time, which is -1 for never. */
void worker_wait(const struct worker *worker, int milliseconds);
/* Sets `stopping`, wakes the thread and waits for it to return. */
void worker_stop(struct worker *worker);
