/* The settings of the proxy of the configuration. */
#pragma once

#include "common/base.h"

struct proxy_options {
    const char *listen;   /* HOST:PORT */
    const char *upstream; /* as libpq reads it */
};
