#include "audit/audit.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "audit/budget.h"
#include "audit/classify.h"
#include "audit/format.h"
#include "audit/json.h"
#include "audit/store/appender.h"
#include "audit/store/layout.h"
#include "audit/timestamp.h"
#include "common/chain.h"
#include "common/clock.h"
#include "common/map.h"
#include "state/reserve.h"

enum {
    MOST_OPEN_FILES = 512,
    MOST_REMEMBERED_TENANTS = 16 * 1024,
    MOST_BYTES_WHILE_FAILING = 16 * 1024 * 1024,
    LARGEST_KEPT_BUFFER = 64 * 1024,
    /* Anyone who can connect can fail to log in, and must not be able to fill the disk. */
    MOST_FAILED_LOGINS_A_MINUTE = 300,
    REPORT_INTERVAL_S = 600,
};

/* One tenant's part of a writer. */
struct stream {
    struct appender appender;
    struct buf records; /* not yet sealed */
    struct link waiting;
    struct link open;
    struct budget budget;
    bool is_overdrawn;
    int64_t reported_us;
};

struct audit {
    struct log_root root;
    struct audit_options options; /* without its texts */
    struct appender_settings settings;
    char *source;
    char *chain_prefix;

    struct map streams;
    struct chain waiting; /* those with something to write */
    struct chain open;    /* those with a descriptor, least recently used first */
    size_t most_open;

    struct allowance allowance;
    size_t overdrawn_streams;
    char *awaited_tenant; /* whose count is shared on closing */
    bool is_urgent;       /* its records are revocations and alerts, which may use the reserve */

    bool failing;
    size_t bytes_while_failing;
    int64_t lost_records;
    int64_t login_minute;
    int64_t failed_logins; /* in that minute */

    struct signal_outbox outbox;
    struct timestamp timestamp;
    struct buf scratch;
    size_t record_start; /* in its stream's buffer */
};

/* Replicas that share or merge a state_dir keep apart by their host names. */
static char *make_chain_prefix(const char *source)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct buf prefix = {0};
    layout_add_name(&prefix, gethostname(host, sizeof host - 1) == 0 && *host ? host : "localhost");
    buf_printf(&prefix, ".%s.", source);
    return buf_take(&prefix);
}

/* Leaves nearly all descriptors to clients, however many threads have a writer. */
static size_t choose_most_open(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t share = limit.rlim_cur / 64 + 1;
    return share < MOST_OPEN_FILES ? share : MOST_OPEN_FILES;
}

struct audit *audit_open(const char *state_dir, const struct audit_options *options,
                         const char *source, struct error *error)
{
    struct audit *audit = xcalloc(1, sizeof *audit);
    audit->source = xstrdup(source);
    audit->is_urgent = strcmp(source, "cli") == 0 || strcmp(source, "monitor") == 0;
    audit->chain_prefix = make_chain_prefix(source);
    audit->settings =
        (struct appender_settings){.root = &audit->root, .prefix = audit->chain_prefix};
    audit->most_open = choose_most_open();
    audit->outbox.socket = -1;
    audit_configure(audit, options);
    if (log_root_open(&audit->root, state_dir, error))
        return audit;
    audit_close(audit);
    return NULL;
}

void audit_configure(struct audit *audit, const struct audit_options *options)
{
    audit->options = (struct audit_options){.disabled = options->disabled,
                                            .log_parameters = options->log_parameters,
                                            .redact_literals = options->redact_literals};
    audit->settings.rotate_bytes = options->rotate_bytes;
    audit->allowance =
        (struct allowance){.configured = options->disabled ? 0 : options->budget_bytes};
}

static void free_stream(void *value)
{
    struct stream *stream = value;
    appender_free(&stream->appender);
    buf_free(&stream->records);
    free(stream);
}

static void forget_closed_streams(struct audit *audit)
{
    for (struct map_walk walk = {0}; map_next(&audit->streams, &walk);) {
        const struct stream *stream = walk.value;
        if (!stream->open.chain && !stream->waiting.chain && !stream->is_overdrawn)
            free_stream(map_remove(&audit->streams, walk.key, walk.length));
    }
}

static struct stream *find_stream(struct audit *audit, const char *tenant)
{
    struct stream *stream = map_get_text(&audit->streams, tenant ? tenant : "");
    if (!stream) {
        stream = xcalloc(1, sizeof *stream);
        appender_init(&stream->appender, tenant);
        map_put_text(&audit->streams, tenant ? tenant : "", stream);
    }
    return stream;
}

static int64_t check_budget(struct audit *audit, struct stream *stream)
{
    int64_t wait_us = audit->allowance.configured
                          ? budget_wait_us(&stream->budget, &audit->allowance, &audit->root)
                          : 0;
    audit->overdrawn_streams -= stream->is_overdrawn;
    stream->is_overdrawn = wait_us > 0;
    audit->overdrawn_streams += stream->is_overdrawn;
    return wait_us;
}

static void share_budget(struct audit *audit, struct stream *stream, const char *tenant)
{
    budget_share(&stream->budget, &audit->allowance, &audit->root, tenant);
    int64_t now = clock_wall_us();
    if (!check_budget(audit, stream) || now - stream->reported_us < REPORT_INTERVAL_S * SECOND_US)
        return;
    stream->reported_us = now;
    AUTO_BUF struct buf name = {0};
    layout_add_name(&name, tenant ? tenant : "");
    fprintf(
        stderr,
        "rowfence: %s%s has used up audit.budget, and is slowed to %lld bytes of log a second\n",
        tenant ? "tenant " : "a token for several tenants", tenant ? buf_text(&name) : "",
        (long long)audit->allowance.bytes_per_second);
}

static void charge(struct audit *audit, const char *tenant, size_t bytes)
{
    if (!audit->allowance.configured || audit->is_urgent)
        return;
    struct stream *stream = find_stream(audit, tenant);
    if (budget_spend(&stream->budget, &audit->allowance, &audit->root, bytes + SEAL_MAX_TRAILER))
        share_budget(audit, stream, tenant);
}

int64_t audit_wait_us(struct audit *audit, const char *const *tenants, size_t tenant_count)
{
    if (!audit->overdrawn_streams)
        return 0;
    struct stream *stream = map_get_text(&audit->streams, tenant_count == 1 ? tenants[0] : "");
    return stream && stream->is_overdrawn ? check_budget(audit, stream) : 0;
}

void audit_await_budget(struct audit *audit, const char *tenant)
{
    if (!audit->allowance.configured || !tenant)
        return;
    free(audit->awaited_tenant);
    audit->awaited_tenant = xstrdup(tenant);
    struct stream *stream = find_stream(audit, tenant);
    for (share_budget(audit, stream, tenant); stream->is_overdrawn;
         share_budget(audit, stream, tenant))
        sleep(1);
}

#define TEXT_OF(number) #number
#define RECORD_START(version) "{\"v\":" TEXT_OF(version) ",\"time\":\""

/* Returns the buffer that the rest of the record goes to, or NULL when it is not to be logged. */
static struct buf *begin_record(struct audit *audit, const char *tenant, const char *type,
                                size_t expected_size)
{
    if (audit->options.disabled)
        return NULL;
    if (audit->failing && audit->bytes_while_failing > MOST_BYTES_WHILE_FAILING) {
        audit->lost_records++;
        return NULL;
    }
    audit->bytes_while_failing += audit->failing ? expected_size + 512 : 0;
    if (tenant && !*tenant)
        tenant = NULL;
    struct stream *stream = find_stream(audit, tenant);
    if (!stream->waiting.chain)
        chain_append(&audit->waiting, &stream->waiting);
    struct buf *out = &stream->records;
    audit->record_start = out->length;
    BUF_ADD_LITERAL(out, RECORD_START(AUDIT_FORMAT_VERSION));
    buf_add(out, timestamp_format(&audit->timestamp, clock_wall_us()), TIMESTAMP_LENGTH);
    buf_add_byte(out, '"');
    json_member_text(out, "type", type);
    json_member_text(out, "tenant", tenant);
    json_member_text(out, "source", audit->source);
    return out;
}

void audit_statement(struct audit *audit, const struct audit_statement *statement)
{
    struct signal signal = classify_statement(statement);
    if (audit->failing)
        signal.flags |= SIGNAL_BLAMELESS;
    /* What a token for several tenants does is none of those tenants' doing. */
    signal.tenant = statement->tenant_count == 1 ? statement->tenants[0] : NULL;
    if (statement->verdict != AUDIT_SENT)
        signal_encode(&signal, &audit->outbox.signals);

    size_t size = statement->sql_length + statement->rewritten_length;
    for (size_t i = 0; audit->options.log_parameters && i < statement->parameter_count; i++)
        size += statement->parameters[i].length;

    for (size_t i = 0; i < statement->tenant_count; i++) {
        struct buf *out = begin_record(audit, statement->tenants[i], "statement", size);
        if (!out)
            continue;
        if (statement->tenant_count > 1)
            json_member_integer(out, "tenant_count", (int64_t)statement->tenant_count);
        format_statement(statement, &audit->options, out);
        buf_add_byte(out, '\n');
        charge(audit, signal.tenant, out->length - audit->record_start);
    }
}

static void add_event(struct audit *audit, const char *tenant, const char *type,
                      const struct audit_field *fields, size_t field_count)
{
    size_t size = 0;
    for (size_t i = 0; i < field_count; i++)
        size += fields[i].type == AUDIT_FIELD_BYTES ? (size_t)fields[i].number : 0;
    struct buf *out = begin_record(audit, tenant, type, size);
    if (!out)
        return;
    format_fields(fields, field_count, audit->options.redact_literals, out);
    buf_add_byte(out, '\n');
    if (tenant && *tenant)
        charge(audit, tenant, out->length - audit->record_start);
}

static void note_loss(struct audit *audit, int64_t count, const char *reason)
{
    const struct audit_field fields[] = {AUDIT_NUMBER("count", count),
                                         AUDIT_TEXT("reason", reason)};
    add_event(audit, NULL, "lost", fields, COUNT_OF(fields));
    signal_encode(&(struct signal){.kind = SIGNAL_RECORDS_LOST, .amount = count},
                  &audit->outbox.signals);
}

static void start_login_minute(struct audit *audit, int64_t minute)
{
    if (audit->failed_logins > MOST_FAILED_LOGINS_A_MINUTE)
        note_loss(audit, audit->failed_logins - MOST_FAILED_LOGINS_A_MINUTE,
                  "too many failed logins in one minute");
    audit->login_minute = minute;
    audit->failed_logins = 0;
}

static bool is_excess_login(struct audit *audit, const struct signal *signal)
{
    if (signal->kind != SIGNAL_LOGIN)
        return false;
    int64_t minute = clock_steady_us() / (60 * SECOND_US);
    if (minute != audit->login_minute)
        start_login_minute(audit, minute);
    return signal->verdict != AUDIT_OK && ++audit->failed_logins > MOST_FAILED_LOGINS_A_MINUTE;
}

void audit_event(struct audit *audit, const char *tenant, const char *type,
                 const struct audit_field *fields, size_t field_count)
{
    struct signal signal = classify_event(type, fields, field_count);
    signal.tenant = tenant;
    if (signal.kind)
        signal_encode(&signal, &audit->outbox.signals);
    if (!is_excess_login(audit, &signal))
        add_event(audit, tenant, type, fields, field_count);
}

static void close_files_beyond(struct audit *audit, size_t most)
{
    while (audit->open.count > most) {
        struct stream *stream = ITEM_OF(chain_shift(&audit->open), struct stream, open);
        appender_release(&stream->appender);
        if (!stream->records.length)
            buf_free(&stream->records);
    }
}

static void shrink(struct buf *buf)
{
    if (buf->capacity > LARGEST_KEPT_BUFFER)
        buf_free(buf);
}

/* A stream that fails stays out of the open list, so its half-written file is never released. */
static bool flush_stream(struct audit *audit, struct stream *stream, struct error *error)
{
    chain_remove(&stream->open);
    close_files_beyond(audit, audit->most_open - 1);
    while (!appender_append(&stream->appender, &audit->settings, &stream->records, &audit->scratch,
                            error)) {
        if (audit->is_urgent && reserve_release(audit->root.state))
            continue;
        if ((errno != EMFILE && errno != ENFILE) || !audit->open.count)
            return false;
        close_files_beyond(audit, audit->open.count / 2);
    }
    chain_append(&audit->open, &stream->open);
    shrink(&stream->records);
    return true;
}

static bool flush_streams(struct audit *audit, struct error *error)
{
    if (audit->failing && !audit->is_urgent && reserve_is_in_use(audit->root.state))
        return error_set(error, "cannot write the audit log in %s: %s", audit->root.path,
                         strerror(ENOSPC));
    CHAIN_EACH(stream, &audit->waiting, struct stream, waiting)
    {
        if (!flush_stream(audit, stream, error))
            return false;
        chain_remove(&stream->waiting);
    }
    shrink(&audit->scratch);
    if (audit->streams.count > MOST_REMEMBERED_TENANTS)
        forget_closed_streams(audit);
    return true;
}

bool audit_flush(struct audit *audit, struct error *error)
{
    bool written = flush_streams(audit, error);
    if (written == audit->failing) {
        audit->failing = !written;
        audit->bytes_while_failing = 0;
        struct signal change = {.kind = written ? SIGNAL_LOG_RECOVERED : SIGNAL_LOG_FAILING};
        signal_encode(&change, &audit->outbox.signals);
    }
    if (written && audit->lost_records) {
        note_loss(audit, audit->lost_records, "the log could not be written");
        audit->lost_records = 0;
        return audit_flush(audit, error);
    }
    signal_send(&audit->outbox, audit->root.state);
    return written;
}

void audit_keep_reserve(struct audit *audit)
{
    reserve_keep(audit->root.state);
}

void audit_close(struct audit *audit)
{
    if (!audit)
        return;
    struct error ignored;
    start_login_minute(audit, 0);
    if (!audit_flush(audit, &ignored)) {
        signal_encode(&(struct signal){.kind = SIGNAL_LOG_RECOVERED}, &audit->outbox.signals);
        signal_send(&audit->outbox, audit->root.state);
    }
    if (audit->awaited_tenant)
        budget_share(&find_stream(audit, audit->awaited_tenant)->budget, &audit->allowance,
                     &audit->root, audit->awaited_tenant);
    free(audit->awaited_tenant);
    signal_outbox_close(&audit->outbox, audit->root.state);
    map_free(&audit->streams, free_stream);
    log_root_close(&audit->root);
    buf_free(&audit->scratch);
    free(audit->source);
    free(audit->chain_prefix);
    free(audit);
}
