/*
 * The process that becomes the command. The kernel takes as long over a network namespace and a
 * seccomp filter as over the whole file system, so this process starts early and does those two
 * while the first process does the mounts.
 *
 * Guarantees that it executes nothing until it is in its cgroups and its network, has no
 * capabilities, is under the filter, and has been released into the finished root. Assumes that the
 * user is mapped, and that the caller reads no order until launch_await() has returned.
 *
 * It shares the caller's descriptors until it is ready, since under the filter it could not send
 * the filter's own. Those include ways into the host, and O_CLOEXEC would close them too late for a
 * program named /proc/self/fd/7/bin/sh. So it closes its copies itself.
 */
#pragma once

#include "common/descriptors.h"
#include "runner/inside/control.h"
#include "runner/plan.h"

/* Descriptors that are the caller's once launch_await() has returned. */
struct launch_handover {
    struct descriptors sockets;      /* in the slots that control.h lists */
    struct descriptors cpu_entrance; /* one of the following, or none */
    struct descriptors entrances;    /* of the version 1 cgroups */
};

struct launch {
    pid_t process;
    int channel;
};

/* The process reports its own failures to the runner, on `control`. */
MUST_CHECK bool launch_begin(struct launch *launch, struct plan *plan, int control,
                             struct error *error);
/* Waits until it is ready. Fails if `ended` becomes readable first. */
MUST_CHECK bool launch_await(const struct launch *launch, int ended,
                             struct launch_handover *handover);
/* Call once the file system is finished. */
MUST_CHECK bool launch_release(const struct launch *launch);
