#include "audit/report/summary_json.h"

#include "audit/format.h"
#include "audit/json.h"
#include "audit/timestamp.h"

static void open_array(struct buf *out, const char *key)
{
    json_add_key(out, key);
    buf_add_byte(out, '[');
}

static void open_item(struct buf *out)
{
    json_next_item(out);
    buf_add_byte(out, '{');
}

static void add_time(struct buf *out, const char *key, int64_t time_us)
{
    struct timestamp timestamp = {0};
    json_member_text(out, key, timestamp_format(&timestamp, time_us));
}

static void add_tally(struct buf *out, const struct tally *tally)
{
    json_member_integer(out, "statements", tally->statements);
    json_member_integer(out, "refused", tally->refused);
    json_member_integer(out, "failed", tally->failed);
    json_member_integer(out, "rows", tally->rows);
    json_member_integer(out, "total_us", tally->total_us);
    json_member_integer(out, "slowest_us", tally->slowest_us);
}

static void add_tenants(const struct summary *summary, struct buf *out)
{
    AUTO_FREE const struct tenant_summary **tenants = summary_tenants(summary);
    open_array(out, "tenants");
    for (size_t i = 0; i < summary->tenants.count; i++) {
        const struct tenant_summary *tenant = tenants[i];
        open_item(out);
        json_member_text(out, "tenant", tenant->name);
        json_member_flag(out, "stands_out", summary_stands_out(tenant));
        add_tally(out, &tenant->tally);
        json_member_integer(out, "cross_tenant_writes", tenant->cross_tenant_writes);
        json_member_integer(out, "blocked", tenant->blocked);
        json_member_integer(out, "blocked_targets", tenant->blocked_targets);
        json_member_integer(out, "api_calls", tenant->api_calls);
        json_member_integer(out, "api_refused", tenant->api_refused);
        json_member_integer(out, "runs", tenant->runs);
        json_member_integer(out, "alerts", tenant->alerts);
        buf_add_byte(out, '}');
    }
    buf_add_byte(out, ']');
}

static void add_shapes(const struct summary *summary, struct buf *out)
{
    AUTO_FREE const struct shape_summary **shapes = summary_shapes(summary);
    open_array(out, "shapes");
    for (size_t i = 0; i < summary->shapes.count; i++) {
        open_item(out);
        json_member_text(out, "id", shapes[i]->id);
        json_member_text(out, "shape", shapes[i]->text);
        add_tally(out, &shapes[i]->tally);
        buf_add_byte(out, '}');
    }
    buf_add_byte(out, ']');
}

static void add_refusals(const struct summary *summary, struct buf *out)
{
    AUTO_FREE const struct rule_summary **rules = summary_rules(summary);
    open_array(out, "refusals");
    for (size_t i = 0; i < summary->rules.count; i++) {
        const struct rule_summary *rule = rules[i];
        open_item(out);
        json_member_text(out, "rule", rule->name);
        json_member_integer(out, "count", rule->count);
        json_member_integer(out, "tenant_count", (int64_t)rule->counts.count);
        json_member_text(out, "top_tenant", rule->top_tenant);
        json_member_integer(out, "top_count", rule->top_count);
        json_member_text(out, "reason", buf_text(&rule->reason));
        json_member_text(out, "example", buf_text(&rule->example));
        buf_add_byte(out, '}');
    }
    buf_add_byte(out, ']');
}

static void add_activity(const struct summary *summary, struct buf *out)
{
    json_member_integer(out, "period_s", summary->period_us / SECOND_US);
    open_array(out, "activity");
    for (int64_t i = 0; summary->records && i < SUMMARY_PERIODS; i++) {
        int64_t start_us = summary->start_us + i * summary->period_us;
        if (start_us > summary->last_us)
            break;
        open_item(out);
        add_time(out, "time", start_us);
        json_member_integer(out, "ok", summary->periods[i].allowed);
        json_member_integer(out, "failed", summary->periods[i].failed);
        json_member_integer(out, "refused", summary->periods[i].refused);
        buf_add_byte(out, '}');
    }
    buf_add_byte(out, ']');
}

void summary_add_json(const struct summary *summary, struct buf *out)
{
    buf_add_byte(out, '{');
    json_member_integer(out, "v", AUDIT_FORMAT_VERSION);
    json_member_integer(out, "records", summary->records);
    if (summary->records) {
        add_time(out, "first", summary->first_us);
        add_time(out, "last", summary->last_us);
    }
    add_tally(out, &summary->tally);
    json_member_integer(out, "failed_logins", summary->failed_logins);
    json_member_integer(out, "alert_count", summary->alert_count);
    open_array(out, "alerts");
    const struct buf *line;
    for (size_t i = 0; (line = summary_alert(summary, i)); i++) {
        json_next_item(out);
        buf_add(out, line->data, line->length);
    }
    buf_add_byte(out, ']');
    add_tenants(summary, out);
    add_refusals(summary, out);
    add_shapes(summary, out);
    add_activity(summary, out);
    buf_add_byte(out, '}');
}
