/* Quantities as people write them. Each fails on anything else, negatives and overflow included. */
#pragma once

#include "common/base.h"

/* `250ms`, `30s`, `5min`, `1h`, `400d`, or `0`. */
MUST_CHECK bool units_duration_ms(const char *text, int64_t *milliseconds);
/* `64KB`, `512MB`, `2GB` (powers of 1024), or plain bytes. */
MUST_CHECK bool units_size(const char *text, int64_t *bytes);
