/* Times as the log spells them: 2026-01-31T09:30:00.000000Z. */
#pragma once

#include "common/base.h"

enum {
    TIMESTAMP_LENGTH = 27
};

#define SECOND_US INT64_C(1000000)
#define DAY_US (SECOND_US * 86400)

/* Remembers its second, which is the slow part to format. A zeroed struct is ready. */
struct timestamp {
    int64_t second;
    char text[TIMESTAMP_LENGTH + 1];
};

/* The text lasts until the next call. */
NEVER_NULL const char *timestamp_format(struct timestamp *timestamp, int64_t wall_us);

/*
 * Reads ISO 8601: a date, then optionally a time to the minute, second or fraction, then optionally
 * `Z` or an offset. Without a zone it is UTC.
 */
MUST_CHECK bool timestamp_parse(const char *text, size_t length, int64_t *wall_us);
