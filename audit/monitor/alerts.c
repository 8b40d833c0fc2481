#include "audit/monitor/alerts.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "audit/classify.h"

enum {
    SLICES = 6, /* the window slides in this many steps */
    WINDOWS_TO_LEARN = 3,
    WINDOWS_IN_NORM = 30,
    FORGET_AFTER_MS = 7 * 24 * 3600 * 1000,
};

static const int64_t LARGEST_AMOUNT = INT64_C(1) << 32;

/* The mean count of a tenant's recent windows. Those in which it did nothing do not count. */
struct norm {
    int64_t window;
    int64_t current;
    int64_t previous; /* held back, so that a burst is never compared with its own beginning */
    int64_t learned;  /* how many windows the mean is of */
    double mean;
};

struct watch {
    int64_t slice;
    int64_t counts[SLICES];
    int64_t raised_ms;
    bool was_raised;
    struct norm norm;
};

struct subject {
    int64_t seen_ms;
    struct watch watches[ALERT_KIND_COUNT];
};

void alerts_free(struct alerts *alerts)
{
    map_free(&alerts->subjects, free);
}

void alerts_forget_idle(struct alerts *alerts, int64_t now_ms)
{
    for (struct map_walk walk = {0}; map_next(&alerts->subjects, &walk);) {
        int64_t idle_ms = now_ms - ((const struct subject *)walk.value)->seen_ms;
        if (idle_ms > FORGET_AFTER_MS && idle_ms > alerts->options->quiet_ms &&
            idle_ms > alerts->options->window_ms)
            free(map_remove(&alerts->subjects, walk.key, walk.length));
    }
}

static void learn(struct norm *norm, int64_t count)
{
    if (!count)
        return;
    norm->learned += norm->learned < WINDOWS_IN_NORM;
    norm->mean += ((double)count - norm->mean) / (double)norm->learned;
}

static void add_to_norm(struct norm *norm, int64_t window, int64_t amount)
{
    for (int64_t step = 0; step < 2 && norm->window + step < window; step++) {
        learn(norm, norm->previous);
        norm->previous = norm->current;
        norm->current = 0;
    }
    norm->window = window;
    norm->current += amount;
}

/* Returns the count for the whole window. */
static int64_t add_to_window(struct watch *watch, int64_t slice, int64_t amount)
{
    for (int64_t step = 1; step <= SLICES && watch->slice + step <= slice; step++)
        watch->counts[(watch->slice + step) % SLICES] = 0;
    watch->slice = slice;
    watch->counts[slice % SLICES] += amount;
    int64_t total = 0;
    for (size_t i = 0; i < SLICES; i++)
        total += watch->counts[i];
    return total;
}

static struct subject *find_subject(struct alerts *alerts, const char *tenant)
{
    struct subject *subject = map_get_text(&alerts->subjects, tenant);
    if (!subject) {
        subject = xcalloc(1, sizeof *subject);
        map_put_text(&alerts->subjects, tenant, subject);
    }
    return subject;
}

static void count(struct alerts *alerts, enum alert_kind kind, const struct signal *signal,
                  int64_t amount, int64_t now_ms)
{
    const struct alert_options *options = alerts->options;
    if (!options->thresholds[kind])
        return;
    const char *tenant = kind == ALERT_FAILED_LOGINS ? "" : signal->tenant;
    struct subject *subject = find_subject(alerts, tenant);
    struct watch *watch = &subject->watches[kind];
    subject->seen_ms = now_ms;

    amount = amount < 1 ? 1 : amount < LARGEST_AMOUNT ? amount : LARGEST_AMOUNT;
    int64_t slice = now_ms * SLICES / options->window_ms;
    int64_t total = add_to_window(watch, slice, amount);
    if (kind == ALERT_UNUSUAL_READS || kind == ALERT_UNUSUAL_CALLS) {
        add_to_norm(&watch->norm, slice / SLICES, amount);
        if (watch->norm.learned < WINDOWS_TO_LEARN ||
            (double)total < watch->norm.mean * (double)options->unusual_factor)
            return;
    }
    if (total < options->thresholds[kind])
        return;

    struct alert alert = {
        .kind = kind,
        .tenant = *tenant ? tenant : NULL,
        .count = total,
        .norm = (int64_t)watch->norm.mean,
        .detail = signal->detail,
        .is_repeat = watch->was_raised && now_ms - watch->raised_ms < options->quiet_ms,
    };
    if (!alert.is_repeat)
        watch->raised_ms = now_ms;
    watch->was_raised = true;
    memset(watch->counts, 0, sizeof watch->counts);
    alerts->raise(&alert, alerts->context);
}

void alerts_observe(struct alerts *alerts, const struct signal *signal, int64_t now_ms)
{
    if (signal->flags & SIGNAL_OF_PROOF)
        return;
    bool refused = signal->verdict == AUDIT_REFUSED;
    bool to_blame = refused && !(signal->flags & SIGNAL_BLAMELESS);
    switch (signal->kind) {
    case SIGNAL_STATEMENT:
        if (refused && strcmp(signal->detail, CLASSIFY_CROSS_TENANT_RULE) == 0)
            count(alerts, ALERT_CROSS_TENANT_WRITES, signal, 1, now_ms);
        if (refused && strcmp(signal->detail, CLASSIFY_VERIFIER_RULE) == 0)
            count(alerts, ALERT_REJECTED_REWRITES, signal, 1, now_ms);
        count(alerts, to_blame ? ALERT_REFUSALS : ALERT_UNUSUAL_READS, signal,
              to_blame ? 1 : signal->amount, now_ms);
        break;
    case SIGNAL_API_CALL:
        count(alerts, to_blame ? ALERT_REFUSALS : ALERT_UNUSUAL_CALLS, signal, 1, now_ms);
        break;
    case SIGNAL_BLOCKED:
        count(alerts, ALERT_BLOCKED_NETWORK, signal, 1, now_ms);
        break;
    case SIGNAL_LOGIN:
        if (to_blame)
            count(alerts, ALERT_FAILED_LOGINS, signal, 1, now_ms);
        break;
    default:
        break;
    }
}

void alert_describe(const struct alert *alert, int64_t window_ms, struct buf *out)
{
    static const struct {
        const char *one;
        const char *many;
        const char *before_detail;
    } words[ALERT_KIND_COUNT] = {
        [ALERT_REFUSALS] = {"refusal", "refusals", "the last by rule"},
        [ALERT_CROSS_TENANT_WRITES] = {"attempt to write another tenant's rows",
                                       "attempts to write another tenant's rows", NULL},
        [ALERT_BLOCKED_NETWORK] = {"blocked network attempt", "blocked network attempts",
                                   "the last for"},
        [ALERT_FAILED_LOGINS] = {"failed login", "failed logins", "the last from"},
        [ALERT_UNUSUAL_READS] = {"row read", "rows read", NULL},
        [ALERT_UNUSUAL_CALLS] = {"API call", "API calls", NULL},
        [ALERT_REJECTED_REWRITES] = {"rewrite that the verifier rejected",
                                     "rewrites that the verifier rejected", NULL},
    };
    bool in_minutes = window_ms % 60000 == 0;
    buf_printf(out, "%" PRId64 " %s within %g%s", alert->count,
               alert->count == 1 ? words[alert->kind].one : words[alert->kind].many,
               (double)window_ms / (in_minutes ? 60000 : 1000), in_minutes ? "min" : "s");
    if (alert->norm)
        buf_printf(out, ", against a norm of %" PRId64, alert->norm);
    if (words[alert->kind].before_detail && *alert->detail)
        buf_printf(out, ", %s %s", words[alert->kind].before_detail, alert->detail);
}

/*
 * Escaping `<` is not enough: chat services make a link of a bare `secret.evil.example`, even in
 * backticks, and then fetch it, which carries the name out of the sandbox. So only letters, digits
 * and a few marks between them stay. Dots and colons get brackets, and any other byte is %XX.
 */
static void add_defanged(struct buf *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_in_word = at != (const unsigned char *)text && isalnum(at[-1]) && isalnum(at[1]);
        if (isalnum(*at) || *at == '-' || (is_in_word && strchr("_ ", *at)))
            buf_add_byte(out, (char)*at);
        else if (strchr(".:", *at))
            buf_printf(out, "[%c]", *at);
        else
            buf_printf(out, "%%%02X", *at);
    }
}

void alert_describe_for_chat(const struct alert *alert, int64_t window_ms, struct buf *out)
{
    AUTO_BUF struct buf detail = {0};
    add_defanged(&detail, alert->detail);
    struct alert defanged = *alert;
    defanged.detail = buf_text(&detail);

    buf_add_text(out, "rowfence alert");
    if (alert->tenant) {
        buf_add_text(out, " for tenant ");
        add_defanged(out, alert->tenant);
    }
    buf_add_text(out, ": ");
    alert_describe(&defanged, window_ms, out);
}
