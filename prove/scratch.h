/*
 * Where private copies live: a folder, and a PostgreSQL that is either started there or named by
 * the user. A copy holds a tenant's data, so a separate process removes it however prove ends.
 */
#pragma once

#include <pwd.h>
#include <sys/types.h>

#include "prove/sql.h"

enum scratch_database {
    SCRATCH_COPY,
    SCRATCH_MIRROR,
    SCRATCH_SAMPLE,
    SCRATCH_WORLD,
    SCRATCH_DATABASE_COUNT,
};

struct scratch {
    struct arena *arena;
    const char *url; /* NULL for a server of our own */
    const char *programs;
    const char *folder;        /* for our own files */
    const char *server_folder; /* belongs to `account` */
    const struct passwd *account;
    const char *names[SCRATCH_DATABASE_COUNT];
};

/* Finds programs that suit the source's version, and starts the server. One at a time. */
MUST_CHECK bool scratch_open(struct scratch *scratch, struct arena *arena, const char *url,
                             int source_version, struct error *error);
/* Harmless on a zeroed struct, and after scratch_open() has failed. */
void scratch_close(struct scratch *scratch);

/* `options` follow CREATE DATABASE's name. */
MUST_CHECK bool scratch_create(const struct scratch *scratch, enum scratch_database database,
                               const char *options, struct error *error);
/* Replaces `database`, if any, with a likeness of `original`, which no one may be using. */
MUST_CHECK bool scratch_clone(const struct scratch *scratch, enum scratch_database original,
                              enum scratch_database database, struct error *error);
MUST_CHECK PGconn *scratch_connect(const struct scratch *scratch, enum scratch_database database,
                                   struct error *error);
NEVER_NULL const char *scratch_path(const struct scratch *scratch, const char *name);
NEVER_NULL const char *scratch_program(const struct scratch *scratch, const char *name);
