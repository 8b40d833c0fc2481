#include "audit/monitor/response.h"

#include <stdio.h>

#include "audit/format.h"
#include "audit/json.h"
#include "audit/timestamp.h"
#include "common/clock.h"
#include "state/revocations.h"

bool responder_open(struct responder *responder, const char *state_dir,
                    const struct audit_options *options, struct error *error)
{
    *responder = (struct responder){.state_dir = state_dir, .options = &options->alerts};
    responder->audit = audit_open(state_dir, options, "monitor", error);
    if (!responder->audit)
        return false;
    audit_keep_reserve(responder->audit);
    responder->revocations = revocations_open(state_dir, error);
    return responder->revocations != NULL;
}

void responder_close(struct responder *responder)
{
    webhook_stop(responder->webhook);
    audit_close(responder->audit);
    revocations_close(responder->revocations);
}

/* Returns whether this alert is what blocked the tenant. */
static bool block(struct responder *responder, const struct alert *alert)
{
    if (!alert->tenant || !responder->options->blocks[alert->kind])
        return false;
    revocations_refresh(responder->revocations);
    if (revocations_bar(responder->revocations, alert->tenant, INT64_MAX))
        return false;
    struct error error;
    if (revocations_record(responder->state_dir, alert->tenant, REVOKE_BLOCK, &error))
        return true;
    fprintf(stderr, "rowfence: an alert could not block its tenant: %s\n", error.message);
    return false;
}

/* Chat services show `text`. */
static void add_chat_text(struct buf *json, const struct alert *alert, int64_t window_ms,
                          bool blocked)
{
    AUTO_BUF struct buf text = {0};
    alert_describe_for_chat(alert, window_ms, &text);
    if (blocked)
        buf_add_text(&text, "; now blocked");
    json_member_text(json, "text", buf_text(&text));
}

static void post(struct responder *responder, const char *json)
{
    struct error error;
    if (!responder->webhook)
        responder->webhook = webhook_start(&error);
    if (responder->webhook)
        webhook_post(responder->webhook, responder->options->webhook, json);
    else
        fprintf(stderr, "rowfence: %s\n", error.message);
}

bool responder_handle(struct responder *responder, const struct alert *alert)
{
    bool blocked = block(responder, alert);
    if (alert->is_repeat && !blocked)
        return false;

    AUTO_BUF struct buf message = {0};
    alert_describe(alert, responder->options->window_ms, &message);
    const struct audit_field fields[] = {
        AUDIT_TEXT("alert", alert_kind_names[alert->kind]),
        AUDIT_TEXT("message", buf_text(&message)),
        AUDIT_NUMBER("count", alert->count),
        AUDIT_NUMBER("window_ms", responder->options->window_ms),
        AUDIT_FLAG("blocked", blocked),
    };
    audit_event(responder->audit, alert->tenant, "alert", fields, COUNT_OF(fields));
    struct error error;
    if (!audit_flush(responder->audit, &error))
        fprintf(stderr, "rowfence: an alert is not logged yet: %s\n", error.message);

    if (responder->options->webhook) {
        struct timestamp now = {0};
        AUTO_BUF struct buf json = {0};
        buf_add_byte(&json, '{');
        json_member_integer(&json, "v", AUDIT_FORMAT_VERSION);
        json_member_text(&json, "time", timestamp_format(&now, clock_wall_us()));
        json_member_text(&json, "type", "alert");
        json_member_text(&json, "tenant", alert->tenant);
        format_fields(fields, COUNT_OF(fields), false, &json);
        add_chat_text(&json, alert, responder->options->window_ms, blocked);
        buf_add_byte(&json, '}');
        post(responder, buf_text(&json));
    }
    return true;
}
