/* What the runner and the sandbox's first process say to each other. */
#pragma once

#include "common/error.h"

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

struct init_report {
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
