/* Attends to a sandbox from the order to start until something ends it. */
#pragma once

#include <signal.h>

#include "runner/network/listener_group.h"
#include "runner/network/watch.h"
#include "runner/sandbox.h"
#include "state/revocations.h"

struct run {
    const struct run_request *request;
    struct run_result *result;
    int64_t began_us; /* on the steady clock */
    struct audit *audit;
    struct revocations *revocations;
    sigset_t passed_signals; /* blocked, so that they can be passed on */
    struct sandbox sandbox;
    struct listener_group listeners[LISTENER_KINDS];
};

/* Settles the result's outcome, and ends all in the sandbox but for its first process. */
void supervise(struct run *run);
void supervise_note_failure(struct run_result *result, const struct init_report *failure);
/* Whether a limit other than time has been passed. If so, that becomes the outcome. */
bool supervise_check_limits(struct run *run);
