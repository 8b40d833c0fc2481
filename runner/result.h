/* How a run ended, and what it used. */
#pragma once

#include "common/buf.h"
#include "runner/options.h"

enum {
    RUN_ID_SIZE = 25,
    BLOCKED_MAX_LISTED = 100,
};

enum outcome {
    OUTCOME_SETUP_FAILED,
    OUTCOME_REFUSED, /* the tenant is blocked */
    OUTCOME_EXIT,
    OUTCOME_SIGNAL,
    OUTCOME_TIMEOUT,
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_OUTPUT_LIMIT,
    OUTCOME_DISK_LIMIT,
    OUTCOME_REVOKED,
    OUTCOME_ABORTED, /* the runner could not go on */
};

struct blocked_target {
    const char *kind; /* "connect", "send" or "dns" */
    char *target;     /* an address, or for "dns" a name */
    int64_t attempts;
};

struct run_result {
    char run[RUN_ID_SIZE];
    enum outcome outcome;
    int code; /* the exit code or the signal; for a failed set-up, the runner's exit status */
    struct error reason; /* "" when the command ended by itself */
    int64_t setup_us;
    int64_t wall_us;
    int64_t cpu_us;
    int64_t peak_memory;
    int64_t output_bytes;
    bool weak[LIMIT_COUNT];
    int64_t blocked_attempts;
    struct blocked_target blocked[BLOCKED_MAX_LISTED];
    size_t blocked_count;
};

/* As `timeout`, `env` and shells use them. */
enum {
    STATUS_TIMEOUT = 124,
    STATUS_SETUP_FAILED = 125,
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

/* Starts a result with a new run id, as a failed set-up until run_command() says otherwise. */
void result_init(struct run_result *result);
/* When the run with this id began, on the wall clock; -1 when the text is no run id. */
int64_t result_run_started_us(const char *run);
void result_free(struct run_result *result);
const char *result_outcome_name(const struct run_result *result);
/* "address" or "name". */
const char *result_target_key(const struct blocked_target *blocked);
int result_exit_status(const struct run_result *result);
void result_add_json(struct buf *out, const struct run_result *result, const char *tenant);
