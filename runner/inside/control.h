/* What the runner and the sandbox's first process say to each other. */
#pragma once

#include "common/error.h"
#include "runner/options.h"

/* The runner sends this byte, then a start_order, and then a byte for each signal to pass on. */
enum {
    ORDER_BUILD = 'b' /* the user is mapped */
};

/* The run is on record. With it come the entrances of the version 1 cgroups. */
struct start_order {
    bool weak[LIMIT_COUNT];
    bool limits_cpu; /* the first of them does */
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

struct init_report {
    enum {
        REPORT_FAILED,  /* `status` is for the runner to exit with */
        REPORT_STARTED, /* with descriptors, in the order below */
        REPORT_ENDED,   /* and so has all that it started; `status` is its wait status */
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
