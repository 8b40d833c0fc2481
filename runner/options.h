/* The `sandbox` section of the configuration. */
#pragma once

#include "common/base.h"

struct runner_options {
    int64_t timeout_ms;
};
