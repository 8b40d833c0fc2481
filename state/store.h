/*
 * A small text file in state_dir. Its first line is "rowfence NAME VERSION", and each further line
 * is a record. It is only ever replaced whole, so readers need no lock.
 */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"
#include "common/error.h"

struct store {
    char *path;
    const char *name;
    struct stat seen; /* of the version last read; zeroed when there was no file */
};

struct store store_at(const char *state_dir, const char *name);
void store_free(struct store *store);
#define AUTO_STORE CLEANUP(store_free)

/* Whether the file is other than when store_read() last succeeded. */
bool store_changed(const struct store *store);

/* Gets the fields of one record, which it may change. Returns false when they are malformed. */
enum {
    STORE_FIELDS = 3
};
typedef bool store_take_record(char *fields[STORE_FIELDS], void *context);
/* A missing file has no records. On failure errno has the cause; EINVAL is a malformed file. */
MUST_CHECK bool store_read(struct store *store, store_take_record *take, void *context,
                           struct error *error);

/* Makes state_dir if need be, and waits for other writers. Closing the descriptor unlocks. */
MUST_CHECK int store_lock(const char *state_dir, struct error *error);
/* Under the lock. Durable when it returns. */
MUST_CHECK bool store_replace(const struct store *store, const struct buf *records,
                              struct error *error);

/* A field that holds a time in microseconds. */
MUST_CHECK bool store_time(const char *field, int64_t *time_us);
