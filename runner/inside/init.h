/* The sandbox's first process, and what it and the runner say to each other. */
#pragma once

#include <stdnoreturn.h>

#include "runner/host/cgroup.h"
#include "runner/host/streams.h"
#include "runner/plan.h"

/* The runner sends single bytes: these two in order, and after them signals to pass on. */
enum {
    ORDER_BUILD = 'b', /* the user is mapped */
    ORDER_START = 's', /* the run is on record */
};

/* What was being done when the set-up failed, which says what the host lacks. */
enum stage {
    STAGE_REQUEST, /* nothing: the fault lies in what was asked for */
    STAGE_CGROUP,
    STAGE_NAMESPACES,
    STAGE_USER,
    STAGE_PROC,
    STAGE_LANDLOCK,
    STAGE_SECCOMP,
};

struct report {
    enum {
        REPORT_FAILED,  /* `status` is for the runner to exit with */
        REPORT_STARTED, /* with descriptors, in the order below */
        REPORT_ENDED,   /* `status` is the command's wait status */
    } kind;
    int status;
    enum stage stage;
    struct error error;
};

enum {
    SLOT_DATABASE,
    SLOT_DNS,
    SLOT_SOCKET_TABLE,
    SLOT_NOTIFICATIONS,
    SLOT_FIRST_API,
};

/* Runs in the new namespaces, on a copy of the runner's memory. */
noreturn void init_main(struct plan *plan, const struct cgroup *cgroup,
                        const struct streams *streams, int control);
