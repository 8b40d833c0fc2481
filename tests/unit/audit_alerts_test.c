#include <criterion/criterion.h>

#include "audit/classify.h"
#include "audit/monitor/alerts.h"
#include "plan/refusal.h"

enum {
    MINUTE = 60 * 1000
};

static const struct alert_options options = {
    .window_ms = MINUTE,
    .quiet_ms = 60 * MINUTE,
    .thresholds = {[ALERT_REFUSALS] = 5,
                   [ALERT_CROSS_TENANT_WRITES] = 1,
                   [ALERT_FAILED_LOGINS] = 3,
                   [ALERT_UNUSUAL_READS] = 1000,
                   [ALERT_UNUSUAL_CALLS] = 20},
    .unusual_factor = 10,
};
static struct buf raised;

static void note(const struct alert *alert, void *context)
{
    (void)context;
    if (!alert->is_repeat)
        buf_printf(&raised, "%s:%s ", alert_kind_names[alert->kind],
                   alert->tenant ? alert->tenant : "-");
}

static struct alerts alerts = {.options = &options, .raise = note};

static void release(void)
{
    alerts_free(&alerts);
    buf_free(&raised);
}

TestSuite(audit_alerts, .fini = release);

static void observe(struct signal signal, const char *tenant, int times, int64_t now_ms)
{
    signal.tenant = tenant;
    signal.detail = signal.detail ? signal.detail : "";
    while (times--)
        alerts_observe(&alerts, &signal, now_ms);
}

static struct signal refusal(const char *rule, const char *sqlstate)
{
    return classify_statement(
        &(struct audit_statement){.verdict = AUDIT_REFUSED, .rule = rule, .sqlstate = sqlstate});
}

static struct signal reading(int64_t rows)
{
    return classify_statement(&(struct audit_statement){.verdict = AUDIT_OK, .rows = rows});
}

Test(audit_alerts, a_burst_is_raised_once_for_each_quiet_period)
{
    for (int minute = 0; minute < 30; minute++) {
        observe(refusal("ddl", "42501"), "steady", 4, minute * MINUTE);
        observe(refusal("ddl", "42501"), "prober", 50, minute * MINUTE);
    }
    cr_expect_str_eq(buf_text(&raised), "refusals:prober ");
    observe(refusal("ddl", "42501"), "prober", 5, 61 * MINUTE);
    cr_expect_str_eq(buf_text(&raised), "refusals:prober refusals:prober ");
}

Test(audit_alerts, the_window_slides)
{
    observe(refusal("ddl", "42501"), "7", 3, MINUTE - 1);
    observe(refusal("ddl", "42501"), "7", 2, MINUTE + 1);
    cr_expect_str_eq(buf_text(&raised), "refusals:7 ");
}

Test(audit_alerts, an_outage_is_no_tenants_fault)
{
    observe(refusal("audit-log", "53100"), "7", 100, 0);
    observe(refusal("planner", "58000"), "7", 100, 0);
    observe(classify_event("blocked", NULL, 0), "7", 100, 0); /* turned off */
    cr_expect_str_empty(buf_text(&raised));
}

Test(audit_alerts, one_cross_tenant_write_is_enough)
{
    observe(refusal(RULE_NAME_CROSS_TENANT, "42501"), "7", 1, 0);
    cr_expect_str_eq(buf_text(&raised), "cross_tenant_writes:7 ");
}

Test(audit_alerts, failed_logins_never_name_a_tenant)
{
    observe(classify_event("login", &AUDIT_TEXT("verdict", "ok"), 1), "7", 10, 0);
    observe(classify_event("login", &AUDIT_TEXT("verdict", "refused"), 1), "7", 10, 0);
    cr_expect_str_eq(buf_text(&raised), "failed_logins:- ");
}

Test(audit_alerts, a_tenant_is_held_to_its_own_norm)
{
    for (int minute = 0; minute < 10; minute++) {
        observe(reading(100000), "large", 1, minute * MINUTE);
        observe(reading(200), "small", 1, minute * MINUTE);
        observe(reading(1), "tiny", 1, minute * MINUTE);
        observe(classify_event("api", NULL, 0), "caller", 3, minute * MINUTE);
    }
    observe(reading(500000), "large", 1, 11 * MINUTE);
    observe(reading(900), "tiny", 1, 11 * MINUTE);
    observe(reading(500000), "new", 1, 11 * MINUTE);
    cr_expect_str_empty(buf_text(&raised));

    /* A burst that begins at the end of one window must not become the norm for the next. */
    observe(reading(1500), "small", 1, 12 * MINUTE - 1);
    observe(reading(600), "small", 1, 12 * MINUTE);
    observe(classify_event("api", NULL, 0), "caller", 30, 600 * MINUTE);
    cr_expect_str_eq(buf_text(&raised), "unusual_reads:small unusual_calls:caller ");
}

Test(audit_alerts, chosen_text_is_inert_in_a_chat)
{
    static const char *const cases[][2] = {
        {"data.evil.example", "data[.]evil[.]example"},
        {"http://10.0.0.1:80", "http[:]%2F%2F10[.]0[.]0[.]1[:]80"},
        {"evil。example", "evil%E3%80%82example"},
        {"<!all> @here #a", "%3C%21all%3E%20%40here%20%23a"},
        {"*a* _b_ `c`\n~d", "%2Aa%2A%20%5Fb%5F%20%60c%60%0A%7Ed"},
        {".(a)&#46;", "[.]%28a%29%26%2346%3B"},
        {"Acme co_op-2", "Acme co_op-2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alert alert = {ALERT_BLOCKED_NETWORK, cases[i][0], 1, .detail = cases[i][0]};
        AUTO_BUF struct buf text = {0};
        AUTO_FREE char *expected = xasprintf(
            "rowfence alert for tenant %s: 1 blocked network attempt within 1min, the last for %s",
            cases[i][1], cases[i][1]);
        alert_describe_for_chat(&alert, MINUTE, &text);
        cr_expect_str_eq(buf_text(&text), expected);
    }
}
