/* The life of a sandbox, seen from outside. */
#pragma once

#include <sys/resource.h>

#include "common/descriptors.h"
#include "runner/host/cgroup.h"
#include "runner/inside/init.h"

struct sandbox {
    struct plan plan;
    struct cgroup cgroup;
    struct streams streams;
    pid_t init;
    int control;
    struct rusage usage; /* of all its processes, once it is destroyed */
};

/*
 * Starts building the sandbox for a complete plan, after cgroup_begin(). sandbox_destroy() and then
 * streams_finish() must follow, whatever it returns.
 */
MUST_CHECK bool sandbox_create(struct sandbox *sandbox, struct init_report *failure);
/* Lets the command start. Call after cgroup_complete(). */
void sandbox_start(const struct sandbox *sandbox);
/* Sends ORDER_BUILD, or a signal for the command. */
void sandbox_order(const struct sandbox *sandbox, int order);
/* Waits for the next report. False when the sandbox has ended without one. */
MUST_CHECK bool sandbox_hear(const struct sandbox *sandbox, struct init_report *report,
                             struct descriptors *descriptors);
/* Kills whatever still runs in it, and waits until that is gone. It may be called again. */
void sandbox_destroy(struct sandbox *sandbox);
