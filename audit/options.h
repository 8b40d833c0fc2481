/* The `audit`, `metrics` and `alerts` sections of the configuration. */
#pragma once

#include "common/base.h"

struct audit_options {
    bool log_parameters;
};
