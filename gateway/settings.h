/* What the gateway takes from one reading of the configuration. */
#pragma once

#include "audit/options.h"
#include "gateway/options.h"

struct gateway_settings {
    const char *state_dir;
    const struct gateway_options *gateway;
    const struct audit_options *audit;
    void *owner; /* of the memory above */
    void (*release)(void *owner);
};
