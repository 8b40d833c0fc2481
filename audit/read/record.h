/*
 * Reads a stored line in place. A general JSON library would build a tree for each, and take ten
 * times as long over a million of them.
 */
#pragma once

#include "common/buf.h"
#include "common/cursor.h"

/* A JSON value as it is stored, quotes and escapes included. An absent one has no length. */
struct value {
    const char *text;
    size_t length;
};

struct record {
    struct value line;
    int64_t version;
    int64_t time_us;
    struct value time, type, tenant, token, run, client, verdict, rule, reason, sqlstate;
    struct value rows, duration_us, tables, sql, rewritten, added, parameters;
    struct value blocked_attempts, event, url, message;
};

/* Fails unless the line is a JSON object with a version, a time and a type. */
MUST_CHECK bool record_parse(const char *line, size_t length, struct record *record);

/* These take only values from a record that parsed. Begin with value_items(). */
struct cursor value_items(struct value array_or_object);
bool value_next_item(struct cursor *items, struct value *item);
bool value_next_member(struct cursor *items, struct value *key, struct value *value);

bool value_is_string(struct value value);
/* For a `word` that has no character which JSON escapes. */
bool value_is(struct value value, const char *word);
/* Replaces `out` by a string's text, or by nothing for any other value. Returns its data. */
NEVER_NULL const char *value_text(struct value value, struct buf *out);
/* The fallback stands for anything but an integer of 0 to 18 digits with no sign. */
int64_t value_count(struct value value, int64_t fallback);
