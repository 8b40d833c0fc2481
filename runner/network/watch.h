/*
 * Records what the sandbox tries to reach. Nothing here enforces anything: each call goes ahead,
 * and fails because the sandbox has no network.
 */
#pragma once

#include "audit/audit.h"
#include "runner/network/destination.h"

struct watch {
    struct destinations destinations;
    struct audit *audit;
    struct run_result *result;
};

/* Call each when its descriptor is readable. They leave their records for audit_flush(). */
void watch_system_call(struct watch *watch, int notifications);
/* Also answers the query. Returns whether one was waiting. */
bool watch_dns(struct watch *watch, int resolver);
