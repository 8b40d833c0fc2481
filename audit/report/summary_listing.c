#include <inttypes.h>
#include <string.h>

#include "audit/report/listing.h"

enum {
    MOST_TENANTS = 10,
    MOST_STANDING_OUT = 50,
    MOST_RULES = 10,
    MOST_SHAPES = 20,
    MOST_ALERTS = 10,
    EXCERPT = 110,
};

static void add_section(struct screen *screen, const char *title, size_t shown, size_t all)
{
    buf_add_byte(&screen->out, '\n');
    screen_label(screen, STYLE_BOLD, title);
    if (all > shown)
        buf_printf(&screen->out, " (%zu of %zu; --json has more)", shown, all);
    buf_add_byte(&screen->out, '\n');
}

/* Adds nothing for a count of 0. */
static void add_count(struct buf *out, const char **separator, int64_t count, const char *noun)
{
    if (!count)
        return;
    buf_printf(out, "%s%" PRId64 " %s%s", *separator, count, noun, count == 1 ? "" : "s");
    *separator = ", ";
}

static void add_overview(struct screen *screen, const struct summary *summary)
{
    struct buf *out = &screen->out;
    const char *separator = "";
    add_count(out, &separator, summary->records, "record");
    buf_add_text(out, " from ");
    screen_time(screen, summary->first_us, false);
    buf_add_text(out, " to ");
    screen_time(screen, summary->last_us, false);
    separator = "\n";
    add_count(out, &separator, (int64_t)summary->tenants.count, "tenant");
    add_count(out, &separator, summary->tally.statements, "statement");
    if (summary->tally.statements)
        buf_printf(out, " (%" PRId64 " refused, %" PRId64 " failed)", summary->tally.refused,
                   summary->tally.failed);
    add_count(out, &separator, summary->failed_logins, "failed login");
    add_count(out, &separator, summary->alert_count, "alert");
    buf_add_byte(out, '\n');
}

static void add_standing_out(struct screen *screen, const struct tenant_summary **tenants,
                             size_t all)
{
    size_t count = 0;
    while (count < all && summary_stands_out(tenants[count]))
        count++;
    add_section(screen, count ? "Tenants that stand out" : "No tenant stands out",
                MOST_STANDING_OUT, count);
    for (size_t i = 0; i < count && i < MOST_STANDING_OUT; i++) {
        const struct tenant_summary *tenant = tenants[i];
        screen_style(screen, STYLE_RED);
        buf_add_text(&screen->out, "  tenant ");
        screen_name(screen, tenant->name, strlen(tenant->name));
        screen_style(screen, STYLE_PLAIN);
        const char *separator = ": ";
        add_count(&screen->out, &separator, tenant->alerts, "alert");
        add_count(&screen->out, &separator, tenant->tally.refused + tenant->api_refused, "refusal");
        add_count(&screen->out, &separator, tenant->cross_tenant_writes,
                  "cross-tenant write attempt");
        add_count(&screen->out, &separator, tenant->blocked, "blocked network attempt");
        buf_add_byte(&screen->out, '\n');
    }
}

static void add_alerts(struct screen *screen, const struct summary *summary)
{
    add_section(screen, "Latest alerts", MOST_ALERTS, (size_t)summary->alert_count);
    const struct buf *line;
    AUTO_RECORD struct record record = {0};
    for (size_t i = 0; i < MOST_ALERTS && (line = summary_alert(summary, i)) &&
                       record_parse(line->data, line->length, &record);
         i++) {
        buf_add_text(&screen->out, "  ");
        screen_time(screen, record.time_us, false);
        const char *tenant = record_text(&record, "tenant");
        if (*tenant) {
            buf_add_text(&screen->out, "  tenant ");
            screen_name(screen, tenant, strlen(tenant));
        }
        buf_add_text(&screen->out, "  ");
        screen_excerpt(screen, record_text(&record, "message"), EXCERPT);
        buf_add_byte(&screen->out, '\n');
    }
}

static void add_rules(struct screen *screen, const struct summary *summary)
{
    AUTO_FREE const struct rule_summary **rules = summary_rules(summary);
    add_section(screen, "Top refusals", MOST_RULES, summary->rules.count);
    for (size_t i = 0; i < summary->rules.count && i < MOST_RULES; i++) {
        const struct rule_summary *rule = rules[i];
        buf_printf(&screen->out, "%10" PRId64 "  ", rule->count);
        screen_name(screen, rule->name, strlen(rule->name));
        if (rule->counts.count > 1)
            buf_printf(&screen->out, "  (%zu tenants; %" PRId64 " by tenant ", rule->counts.count,
                       rule->top_count);
        else
            buf_add_text(&screen->out, "  (tenant ");
        screen_name(screen, rule->top_tenant, strlen(rule->top_tenant));
        buf_add_text(&screen->out, ")\n");
        screen_style(screen, STYLE_DIM);
        const struct buf *texts[] = {&rule->example, &rule->reason};
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            if (!texts[j]->length)
                continue;
            buf_add_text(&screen->out, "            | ");
            screen_excerpt(screen, texts[j]->data, EXCERPT);
            buf_add_byte(&screen->out, '\n');
        }
        screen_style(screen, STYLE_PLAIN);
    }
}

static void add_tally_heading(struct screen *screen, const char *last_column)
{
    screen_label(screen, STYLE_DIM,
                 "     count  refused   failed        rows       total        mean     slowest  ");
    screen_label(screen, STYLE_DIM, last_column);
    buf_add_byte(&screen->out, '\n');
}

static void add_tally(struct screen *screen, const struct tally *tally)
{
    int64_t ran = tally->statements - tally->refused;
    buf_printf(&screen->out, "%10" PRId64 " %8" PRId64 " %8" PRId64 " %11" PRId64,
               tally->statements, tally->refused, tally->failed, tally->rows);
    screen_duration(screen, tally->total_us, 12);
    screen_duration(screen, ran ? tally->total_us / ran : 0, 12);
    screen_duration(screen, tally->slowest_us, 12);
    buf_add_text(&screen->out, "  ");
}

static void add_shapes(struct screen *screen, const struct summary *summary)
{
    AUTO_FREE const struct shape_summary **shapes = summary_shapes(summary);
    add_section(screen, "Query shapes, by total time", MOST_SHAPES, summary->shapes.count);
    add_tally_heading(screen, "shape");
    for (size_t i = 0; i < summary->shapes.count && i < MOST_SHAPES; i++) {
        add_tally(screen, &shapes[i]->tally);
        screen_excerpt(screen, shapes[i]->text, EXCERPT);
        buf_add_byte(&screen->out, '\n');
    }
}

static void add_tenants(struct screen *screen, const struct tenant_summary **tenants, size_t count)
{
    add_section(screen, "Tenants", MOST_TENANTS, count);
    add_tally_heading(screen, "tenant");
    for (size_t i = 0; i < count && i < MOST_TENANTS; i++) {
        add_tally(screen, &tenants[i]->tally);
        screen_name(screen, tenants[i]->name, strlen(tenants[i]->name));
        buf_add_byte(&screen->out, '\n');
    }
}

void listing_add_summary(struct screen *screen, const struct summary *summary)
{
    if (!summary->records) {
        buf_add_text(&screen->out, "No records.\n");
        return;
    }
    AUTO_FREE const struct tenant_summary **tenants = summary_tenants(summary);
    add_overview(screen, summary);
    add_standing_out(screen, tenants, summary->tenants.count);
    if (summary->alert_count)
        add_alerts(screen, summary);
    if (summary->rules.count)
        add_rules(screen, summary);
    if (summary->shapes.count)
        add_shapes(screen, summary);
    if (summary->tenants.count)
        add_tenants(screen, tenants, summary->tenants.count);
}
