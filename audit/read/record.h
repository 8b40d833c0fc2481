/* One stored line of the log, parsed. */
#pragma once

#include <jansson.h>

#include "common/buf.h"

/* A zeroed struct is empty. */
struct record {
    const char *line; /* not owned; it holds no control character, so it is safe to print */
    size_t length;
    json_t *members;
    int64_t version;
    int64_t time_us;
};

/* Replaces `record`. Fails unless the line is a JSON object with a version, a time and a type. */
MUST_CHECK bool record_parse(const char *line, size_t length, struct record *record);
void record_free(struct record *record);
#define AUTO_RECORD CLEANUP(record_free)

/* NULL when there is no such member. */
json_t *record_get(const struct record *record, const char *key);
/* A string up to its first NUL, or "" for any other value. */
NEVER_NULL const char *record_text(const struct record *record, const char *key);
bool record_is(const struct record *record, const char *key, const char *word);
/* 0 for anything but a positive integer. */
int64_t record_count(const struct record *record, const char *key);
/* Appends a member's value as the writer spells it, with invisible characters escaped. */
void record_add_value(struct buf *out, const json_t *value);
