#include "runner/result.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "audit/json.h"
#include "common/clock.h"

/* A run id is its start in microseconds, so that ids sort by time, and then random digits. */
enum {
    ID_TIME_DIGITS = 14,
    ID_RANDOM_DIGITS = RUN_ID_SIZE - 1 - ID_TIME_DIGITS,
    RESULT_VERSION = 1,
    STATUS_REFUSED = 1,
};

static const char *const outcome_names[] = {
    [OUTCOME_SETUP_FAILED] = "setup_failed",
    [OUTCOME_REFUSED] = "refused",
    [OUTCOME_EXIT] = "exit",
    [OUTCOME_SIGNAL] = "signal",
    [OUTCOME_TIMEOUT] = "timeout",
    [OUTCOME_OUT_OF_MEMORY] = "out_of_memory",
    [OUTCOME_OUTPUT_LIMIT] = "output_limit",
    [OUTCOME_DISK_LIMIT] = "disk_limit",
    [OUTCOME_REVOKED] = "revoked",
    [OUTCOME_ABORTED] = "aborted",
};

void result_init(struct run_result *result)
{
    *result = (struct run_result){.outcome = OUTCOME_SETUP_FAILED, .code = STATUS_SETUP_FAILED};
    uint64_t noise = 0;
    if (getrandom(&noise, sizeof noise, 0) != sizeof noise)
        abort();
    char id[2 * RUN_ID_SIZE];
    snprintf(id, sizeof id, "%0*" PRIx64 "%0*" PRIx64, ID_TIME_DIGITS, clock_wall_us(),
             ID_RANDOM_DIGITS, noise >> (64 - 4 * ID_RANDOM_DIGITS));
    memcpy(result->run, id, RUN_ID_SIZE - 1);
}

int64_t result_run_started_us(const char *run)
{
    if (strlen(run) != RUN_ID_SIZE - 1 || strspn(run, "0123456789abcdef") != RUN_ID_SIZE - 1)
        return -1;
    char digits[ID_TIME_DIGITS + 1] = "";
    memcpy(digits, run, ID_TIME_DIGITS);
    return strtoll(digits, NULL, 16);
}

void result_free(struct run_result *result)
{
    while (result->blocked_count > 0)
        free(result->blocked[--result->blocked_count].target);
}

const char *result_outcome_name(const struct run_result *result)
{
    return outcome_names[result->outcome];
}

const char *result_target_key(const struct blocked_target *blocked)
{
    return strcmp(blocked->kind, "dns") == 0 ? "name" : "address";
}

int result_exit_status(const struct run_result *result)
{
    switch (result->outcome) {
    case OUTCOME_SETUP_FAILED:
    case OUTCOME_EXIT:
        return result->code;
    case OUTCOME_SIGNAL:
        return STATUS_SIGNAL_BASE + result->code;
    case OUTCOME_REFUSED:
        return STATUS_REFUSED;
    case OUTCOME_TIMEOUT:
        return STATUS_TIMEOUT;
    default:
        return STATUS_SIGNAL_BASE + SIGKILL;
    }
}

static void add_code(struct buf *out, const char *key, const struct run_result *result,
                     enum outcome when)
{
    json_add_key(out, key);
    if (result->outcome == when)
        json_add_integer(out, result->code);
    else
        buf_add_text(out, "null");
}

static void add_text_or_null(struct buf *out, const char *key, const char *text)
{
    json_add_key(out, key);
    if (text && text[0])
        json_add_string(out, text, strlen(text));
    else
        buf_add_text(out, "null");
}

static void add_milliseconds(struct buf *out, const char *key, int64_t microseconds)
{
    json_add_key(out, key);
    buf_printf(out, "%" PRId64 ".%03" PRId64, microseconds / 1000, microseconds % 1000);
}

static void add_weak_limits(struct buf *out, const struct run_result *result)
{
    json_add_key(out, "weak_limits");
    buf_add_byte(out, '[');
    for (int i = 0; i < LIMIT_COUNT; i++) {
        if (!result->weak[i])
            continue;
        json_next_item(out);
        json_add_string(out, limit_rules[i].key, strlen(limit_rules[i].key));
    }
    buf_add_byte(out, ']');
}

static void add_blocked(struct buf *out, const struct run_result *result)
{
    json_member_integer(out, "blocked_attempts", result->blocked_attempts);
    json_add_key(out, "blocked");
    buf_add_byte(out, '[');
    for (size_t i = 0; i < result->blocked_count; i++) {
        const struct blocked_target *blocked = &result->blocked[i];
        json_next_item(out);
        buf_add_byte(out, '{');
        json_member_text(out, "kind", blocked->kind);
        json_member_text(out, result_target_key(blocked), blocked->target);
        json_member_integer(out, "attempts", blocked->attempts);
        buf_add_byte(out, '}');
    }
    buf_add_byte(out, ']');
}

void result_add_json(struct buf *out, const struct run_result *result, const char *tenant)
{
    buf_add_byte(out, '{');
    json_member_integer(out, "version", RESULT_VERSION);
    json_member_text(out, "run", result->run);
    add_text_or_null(out, "tenant", tenant);
    json_member_text(out, "outcome", result_outcome_name(result));
    json_member_integer(out, "status", result_exit_status(result));
    add_code(out, "exit_code", result, OUTCOME_EXIT);
    add_code(out, "signal", result, OUTCOME_SIGNAL);
    add_text_or_null(out, "error", result->reason.message);
    add_milliseconds(out, "setup_ms", result->setup_us);
    add_milliseconds(out, "wall_ms", result->wall_us);
    add_milliseconds(out, "cpu_ms", result->cpu_us);
    json_member_integer(out, "peak_memory_bytes", result->peak_memory);
    json_member_integer(out, "output_bytes", result->output_bytes);
    add_weak_limits(out, result);
    add_blocked(out, result);
    buf_add_text(out, "}\n");
}
