/* The `sandbox` section of the configuration. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

enum limit {
    LIMIT_MEMORY,  /* bytes */
    LIMIT_CPUS,    /* thousandths of a core */
    LIMIT_TASKS,   /* processes and threads */
    LIMIT_TIMEOUT, /* milliseconds */
    LIMIT_DISK,    /* bytes */
    LIMIT_FILES,
    LIMIT_OPEN_FILES,
    LIMIT_OUTPUT, /* bytes */
    LIMIT_COUNT,
};

enum limit_unit {
    LIMIT_IN_BYTES,
    LIMIT_IN_CORES,
    LIMIT_IN_TIME,
    LIMIT_IN_NUMBERS,
};

struct limit_rule {
    const char *key;  /* in the configuration */
    const char *flag; /* on the command line */
    enum limit_unit unit;
    const char *fallback;
    const char *least;
    const char *most;
    const char *help;
};
extern const struct limit_rule limit_rules[LIMIT_COUNT];

/* Reads a limit as people write it. The message does not name the limit. */
MUST_CHECK bool limit_read(enum limit limit, const char *text, int64_t *value, struct error *error);

/* A host file or folder that the sandbox is given. */
struct share {
    const char *source;
    const char *target; /* a relative one starts at the sandbox's working folder */
    bool writable;
};

struct remote_proxy {
    const char *host; /* NULL when the proxy is on this host */
    const char *port;
    bool tls;
    const char *ca_file; /* NULL for the system's authorities */
};

struct runner_options {
    int64_t limits[LIMIT_COUNT];
    bool allow_weak_limits;
    const char *cgroup;      /* NULL for the runner's own */
    uint32_t host_user;      /* the host's user and group id of a sandbox that root starts */
    const char *storage_dir; /* NULL when nothing outlasts a run */
    bool withholds_storage;  /* the run gets none, and storage_dir stays hidden from it */
    LIST_OF(struct share) shares;
    LIST_OF(const char *) environment; /* NAME=VALUE, or NAME for the runner's own value */
    LIST_OF(const char *) programs;    /* all that may be executed; empty for no restriction */
    struct remote_proxy remote;
};

/* Reads `PATH` or `PATH:TARGET`. The source stays as it was written. */
struct share share_read(struct arena *arena, const char *text, bool writable);
