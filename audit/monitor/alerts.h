/* Decides from signals when to raise an alert. It does no I/O and reads no clock. */
#pragma once

#include "audit/options.h"
#include "audit/signal.h"
#include "common/map.h"

struct alert {
    enum alert_kind kind;
    const char *tenant; /* NULL for failed logins, and for a token of several tenants */
    int64_t count;      /* in the last window */
    int64_t norm;       /* the tenant's usual count, for the unusual kinds; else 0 */
    const char *detail; /* of the signal that set it off */
    bool is_repeat;     /* it was raised within the quiet period */
};

typedef void alert_handler(const struct alert *alert, void *context);

/* Set the last three and zero the rest. */
struct alerts {
    struct map subjects;
    const struct alert_options *options;
    alert_handler *raise;
    void *context;
};

void alerts_free(struct alerts *alerts);
/* `now_ms` is from a clock that never steps. */
void alerts_observe(struct alerts *alerts, const struct signal *signal, int64_t now_ms);
void alerts_forget_idle(struct alerts *alerts, int64_t now_ms);

/* One sentence, without the tenant. */
void alert_describe(const struct alert *alert, int64_t window_ms, struct buf *out);
/* With the tenant. Nothing that a tenant chose can become a link, a mention or markup. */
void alert_describe_for_chat(const struct alert *alert, int64_t window_ms, struct buf *out);
