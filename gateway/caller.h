/* One run of one tenant, as the threads that serve its connections share it. */
#pragma once

#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/error.h"

enum {
    CALLER_MAX_CONNECTIONS = 256,
    /* Only a call that has its turn holds bodies, so this bounds a run's share of memory. */
    CALLER_MAX_CALLS = 32
};

struct caller {
    const char *tenant;
    const char *run;
    const char *subject; /* NULL when the run has none */
    int ended;           /* turns readable when the run ends */
    atomic_int connections;
    atomic_int refusals;

    int turns; /* a semaphore that poll() can wait for */
    pthread_mutex_t lock;
    /* Open connections to APIs. They are reused within a run, and never by another. */
    CURLM *idle[CALLER_MAX_CALLS];
    size_t idle_count;
};

/* Keeps the pointers. */
MUST_CHECK struct caller *caller_new(const char *tenant, const char *run, const char *subject,
                                     struct error *error);
/* Cuts short every wait of the run's threads. */
void caller_end(struct caller *caller);
/* Once those threads have finished. */
void caller_free(struct caller *caller);

/* Waits for a turn to make a call. NULL when the run ends first. */
MUST_CHECK CURLM *caller_take_turn(struct caller *caller);
void caller_end_turn(struct caller *caller, CURLM *connections);
