/* Writes point queries to an audit log, and prints the processor time that each record took. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "audit/audit.h"
#include "audit/monitor.h"

#define SQL "SELECT id, status, total FROM orders WHERE id = 123456"
#define REWRITTEN                                                                                 \
    "SELECT id, status, total FROM (\"public\".\"orders\" orders JOIN (SELECT) AS _f1 ON orders." \
    "\"tenant_id\" = 7) WHERE id = 123456"

static void read_no_gauges(struct monitor_gauges *gauges, void *context)
{
    (void)gauges, (void)context;
}

static double processor_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static bool write_records(struct audit *audit, long records, long tenants, long batch,
                          struct error *error)
{
    static const struct audit_span added[] = {{30, 19}, {55, 49}};
    char name[24];
    const char *tenant = name;
    const struct audit_statement statement = {.tenants = &tenant,
                                              .tenant_count = 1,
                                              .token = "0123456789abcdef",
                                              .client = "127.0.0.1:50000",
                                              .sql = SQL,
                                              .sql_length = strlen(SQL),
                                              .rewritten = REWRITTEN,
                                              .rewritten_length = strlen(REWRITTEN),
                                              .added = added,
                                              .added_count = COUNT_OF(added),
                                              .tables = "public\0orders\0",
                                              .verdict = AUDIT_OK,
                                              .rows = 1,
                                              .duration_us = 180};
    for (long i = 0; i < records; i++) {
        if (i % batch == 0)
            snprintf(name, sizeof name, "%ld", i / batch % tenants);
        audit_statement(audit, &statement);
        if ((i + 1) % batch == 0 && !audit_flush(audit, error))
            return false;
    }
    return audit_flush(audit, error);
}

int main(int argc, char **argv)
{
    long numbers[3] = {0};
    for (int i = 0; argc == 5 && i < 3; i++)
        numbers[i] = strtol(argv[i + 2], NULL, 10);
    if (numbers[0] < 1 || numbers[1] < 1 || numbers[2] < 1) {
        fputs("usage: bench-audit-log STATE_DIR RECORDS TENANTS RECORDS_A_FLUSH\n", stderr);
        return 2;
    }
    const struct audit_options options = {
        .rotate_bytes = 64 * 1024 * 1024,
        .alerts = {.window_ms = 60000, .thresholds[ALERT_UNUSUAL_READS] = 1, .unusual_factor = 10}};
    struct error error;
    struct monitor *monitor = monitor_start(argv[1], &options, read_no_gauges, NULL, NULL, &error);
    struct audit *audit = monitor ? audit_open(argv[1], &options, "proxy", &error) : NULL;
    double start_us = processor_us();
    bool written = audit && write_records(audit, numbers[0], numbers[1], numbers[2], &error);
    audit_close(audit);
    monitor_stop(monitor);
    if (written)
        printf("%.2f\n", (processor_us() - start_us) / (double)numbers[0]);
    else
        fprintf(stderr, "%s\n", error.message);
    return !written;
}
