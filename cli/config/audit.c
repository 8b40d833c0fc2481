/* Reads the `audit`, `metrics` and `alerts` sections. */
#include <string.h>

#include "audit/monitor/address.h"
#include "cli/config/config.h"

static const int64_t SECOND_MS = 1000;
static const int64_t MINUTE_MS = 60 * SECOND_MS;
static const int64_t DAY_MS = MINUTE_MS * 60 * 24;

static int64_t read_period(struct config_node *node, int64_t fallback)
{
    int64_t milliseconds = config_duration_ms(node, fallback);
    if (milliseconds < SECOND_MS || milliseconds > 36500 * DAY_MS)
        config_fail(node, "must be between 1s and 36500d");
    return milliseconds;
}

static void read_log(struct config_node *section, struct audit_options *options)
{
    options->disabled = !config_flag(config_get(section, "enabled"), true);
    options->log_parameters = config_flag(config_get(section, "parameters"), false);
    options->redact_literals = config_flag(config_get(section, "redact_literals"), false);

    struct config_node *keep = config_get(section, "keep");
    bool for_ever = strcmp(config_text(keep, ""), "forever") == 0;
    options->keep_ms = for_ever ? 0 : read_period(keep, 400 * DAY_MS);

    struct config_node *rotate = config_get(section, "rotate_size");
    options->rotate_bytes = config_size(rotate, 64 * 1024 * 1024);
    if (options->rotate_bytes < 4096)
        config_fail(rotate, "must be at least 4KB");

    struct config_node *budget = config_get(section, "budget");
    const char *word = config_text(budget, "auto");
    if (strcmp(word, "auto") == 0)
        options->budget_bytes = AUDIT_BUDGET_AUTOMATIC;
    else if (strcmp(word, "unlimited") == 0)
        options->budget_bytes = 0;
    else if ((options->budget_bytes = config_size(budget, 0)) < 1 << 20)
        config_fail(budget, "must be auto, unlimited, or at least 1MB");
}

static void read_metrics(struct config_node *section, struct audit_options *options)
{
    struct config_node *listen = config_get(section, "listen");
    struct loopback_address address;
    options->metrics_listen = config_text(listen, NULL);
    if (options->metrics_listen && !loopback_address_parse(options->metrics_listen, &address))
        config_fail(listen, "must be a loopback address with a port, such as 127.0.0.1:9543");
}

static void read_blocks(struct config_node *list, struct alert_options *alerts)
{
    for (size_t i = 0; i < config_item_count(list); i++) {
        struct config_node *item = config_item(list, i);
        size_t kind = 0;
        while (kind < ALERT_KIND_COUNT &&
               strcmp(config_text(item, ""), alert_kind_names[kind]) != 0)
            kind++;
        if (kind == ALERT_KIND_COUNT)
            config_fail(item, "must be refusals, cross_tenant_writes, blocked_network, "
                              "unusual_reads, unusual_calls or rejected_rewrites");
        else if (kind == ALERT_FAILED_LOGINS)
            config_fail(item, "remove failed_logins: a failed login proves no tenant, so anyone "
                              "could have any tenant blocked");
        else if (!alerts->thresholds[kind])
            config_fail(item, "that alert is turned off; set alerts.%s above 0",
                        alert_kind_names[kind]);
        else
            alerts->blocks[kind] = true;
    }
}

static void read_alerts(struct config_node *section, struct alert_options *alerts)
{
    static const int64_t defaults[ALERT_KIND_COUNT] = {
        [ALERT_REFUSALS] = 10,         [ALERT_CROSS_TENANT_WRITES] = 1, [ALERT_BLOCKED_NETWORK] = 1,
        [ALERT_FAILED_LOGINS] = 10,    [ALERT_UNUSUAL_READS] = 10000,   [ALERT_UNUSUAL_CALLS] = 100,
        [ALERT_REJECTED_REWRITES] = 1,
    };
    for (size_t kind = 0; kind < ALERT_KIND_COUNT; kind++) {
        struct config_node *threshold = config_get(section, alert_kind_names[kind]);
        alerts->thresholds[kind] = config_integer(threshold, 0, INT64_MAX / 2, defaults[kind]);
    }
    alerts->unusual_factor = config_integer(config_get(section, "unusual_factor"), 2, 1000000, 10);
    alerts->window_ms = read_period(config_get(section, "window"), MINUTE_MS);
    alerts->quiet_ms = read_period(config_get(section, "quiet"), 60 * MINUTE_MS);
    read_blocks(config_get(section, "block"), alerts);

    struct config_node *webhook = config_get(section, "webhook");
    alerts->webhook = config_text(webhook, NULL);
    if (alerts->webhook && strncmp(alerts->webhook, "https://", 8) != 0 &&
        strncmp(alerts->webhook, "http://", 7) != 0)
        config_fail(webhook, "must be a URL that starts with https:// or http://");
}

void config_read_audit(struct config_node *root, struct config *config)
{
    read_log(config_get(root, "audit"), &config->audit);
    read_metrics(config_get(root, "metrics"), &config->audit);
    read_alerts(config_get(root, "alerts"), &config->audit.alerts);
}
