#include "audit/report/summary.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "audit/classify.h"
#include "audit/sql/shape.h"
#include "audit/store/seal.h"
#include "audit/timestamp.h"
#include "common/utf8.h"

enum {
    MOST_SHAPES = 10000,
    MOST_RULES = 256,
    LONGEST_TEXT = 1000, /* characters */
    LONGEST_ALERT = 8192,
};

static void free_tenant(void *value)
{
    free(((struct tenant_summary *)value)->name);
    free(value);
}

static void free_shape(void *value)
{
    free(((struct shape_summary *)value)->text);
    free(value);
}

static void free_rule(void *value)
{
    struct rule_summary *rule = value;
    map_free(&rule->counts, free);
    buf_free(&rule->reason);
    buf_free(&rule->example);
    free(rule->top_tenant);
    free(rule->name);
    free(rule);
}

void summary_free(struct summary *summary)
{
    map_free(&summary->tenants, free_tenant);
    map_free(&summary->shapes, free_shape);
    map_free(&summary->rules, free_rule);
    for (size_t i = 0; i < SUMMARY_ALERTS; i++)
        buf_free(&summary->alerts[i]);
    buf_free(&summary->shape_key);
    buf_free(&summary->shape_text);
    buf_free(&summary->clipped);
}

/* Replaces `out` by the start of a text. */
static const char *clip(const char *text, struct buf *out)
{
    size_t end = utf8_offset(text, strlen(text), LONGEST_TEXT);
    buf_truncate(out, 0);
    buf_add(out, text, end);
    buf_add_text(out, text[end] ? " ..." : "");
    return buf_text(out);
}

static void add_up(int64_t *total, int64_t amount)
{
    if (__builtin_add_overflow(*total, amount, total))
        *total = INT64_MAX;
}

static void add_to_tally(struct tally *tally, const struct tally *one)
{
    tally->statements++;
    tally->refused += one->refused;
    tally->failed += one->failed;
    add_up(&tally->rows, one->rows);
    add_up(&tally->total_us, one->total_us);
    if (one->total_us > tally->slowest_us)
        tally->slowest_us = one->total_us;
}

/* Each length is a multiple of the one before, so that periods merge exactly. */
static int64_t longer_period(int64_t period_us)
{
    static const int64_t seconds[] = {5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        if (seconds[i] * SECOND_US > period_us)
            return seconds[i] * SECOND_US;
    }
    return period_us * 2;
}

static void merge_periods(struct summary *summary)
{
    int64_t period_us = longer_period(summary->period_us);
    int64_t start_us = summary->start_us - summary->start_us % period_us;
    struct period merged[SUMMARY_PERIODS] = {0};
    for (int64_t i = 0; i < SUMMARY_PERIODS; i++) {
        struct period *into =
            &merged[(summary->start_us + i * summary->period_us - start_us) / period_us];
        into->allowed += summary->periods[i].allowed;
        into->failed += summary->periods[i].failed;
        into->refused += summary->periods[i].refused;
    }
    memcpy(summary->periods, merged, sizeof merged);
    summary->period_us = period_us;
    summary->start_us = start_us;
}

static void add_to_period(struct summary *summary, int64_t time_us, bool refused, bool failed)
{
    int64_t index =
        time_us > summary->start_us ? (time_us - summary->start_us) / summary->period_us : 0;
    struct period *period = &summary->periods[index];
    ++*(refused ? &period->refused : failed ? &period->failed : &period->allowed);
}

static struct tenant_summary *find_tenant(struct summary *summary, const struct record *record)
{
    const char *name = record_text(record, "tenant");
    struct tenant_summary *tenant = map_get_text(&summary->tenants, name);
    if (!tenant && *name) {
        tenant = xcalloc(1, sizeof *tenant);
        tenant->name = xstrdup(name);
        map_put_text(&summary->tenants, name, tenant);
    }
    return tenant;
}

static struct shape_summary *find_shape(struct summary *summary, const struct record *record)
{
    const json_t *sql = record_get(record, "sql");
    shape_for_grouping(json_string_value(sql), json_string_length(sql), &summary->shape_key,
                       &summary->shape_text);
    struct seal key = seal_digest(buf_text(&summary->shape_key), summary->shape_key.length);
    struct shape_summary *shape = map_get(&summary->shapes, &key, sizeof key);
    bool is_full = !shape && summary->shapes.count >= MOST_SHAPES;
    if (is_full) {
        memset(key.hex, '0', sizeof key.hex);
        shape = map_get(&summary->shapes, &key, sizeof key);
    }
    if (!shape) {
        shape = xcalloc(1, sizeof *shape);
        memcpy(shape->id, key.hex, SUMMARY_SHAPE_ID_LENGTH);
        shape->text = xstrdup(is_full ? "(all further shapes)"
                                      : clip(buf_text(&summary->shape_text), &summary->clipped));
        map_put(&summary->shapes, &key, sizeof key, shape);
    }
    return shape;
}

static struct rule_summary *find_rule(struct summary *summary, const struct record *record)
{
    const char *name = clip(record_text(record, "rule"), &summary->clipped);
    if (!*name || (summary->rules.count >= MOST_RULES && !map_get_text(&summary->rules, name)))
        name = "other";
    struct rule_summary *rule = map_get_text(&summary->rules, name);
    if (!rule) {
        rule = xcalloc(1, sizeof *rule);
        rule->name = xstrdup(name);
        map_put_text(&summary->rules, name, rule);
    }
    return rule;
}

static void add_refusal(struct summary *summary, const struct record *record, const char *tenant)
{
    struct rule_summary *rule = find_rule(summary, record);
    rule->count++;
    clip(record_text(record, "reason"), &rule->reason);
    clip(record_text(record, record_get(record, "sql") ? "sql" : "url"), &rule->example);

    int64_t *count = map_get_text(&rule->counts, tenant);
    if (!count) {
        count = xcalloc(1, sizeof *count);
        map_put_text(&rule->counts, tenant, count);
    }
    if (++*count > rule->top_count) {
        rule->top_count = *count;
        free(rule->top_tenant);
        rule->top_tenant = xstrdup(tenant);
    }
}

static void add_statement(struct summary *summary, const struct record *record,
                          struct shape_summary *shape, struct tenant_summary *tenant, bool refused,
                          bool failed)
{
    const struct tally one = {.refused = refused,
                              .failed = failed,
                              .rows = record_count(record, "rows"),
                              .total_us = refused ? 0 : record_count(record, "duration_us")};
    add_to_tally(&summary->tally, &one);
    add_to_tally(&tenant->tally, &one);
    add_to_tally(&shape->tally, &one);
    tenant->cross_tenant_writes += refused &&
                                   record_is(record, "rule", CLASSIFY_CROSS_TENANT_RULE) &&
                                   !classify_is_proof(record_text(record, "run"));
}

static void add_alert(struct summary *summary, const struct record *record)
{
    if (record->length > LONGEST_ALERT)
        return;
    struct buf *line = &summary->alerts[summary->alert_count++ % SUMMARY_ALERTS];
    buf_truncate(line, 0);
    buf_add(line, record->line, record->length);
}

static void add_time(struct summary *summary, int64_t time_us)
{
    if (!summary->records++) {
        summary->first_us = summary->last_us = time_us;
        summary->period_us = SECOND_US;
        summary->start_us = time_us > 0 ? time_us - time_us % SECOND_US : 0;
    }
    while (time_us >= summary->start_us + SUMMARY_PERIODS * summary->period_us)
        merge_periods(summary);
    summary->first_us = time_us < summary->first_us ? time_us : summary->first_us;
    summary->last_us = time_us > summary->last_us ? time_us : summary->last_us;
}

const struct shape_summary *summary_add(struct summary *summary, const struct record *record)
{
    add_time(summary, record->time_us);
    if (record_is(record, "verdict", "sent"))
        return NULL;
    struct tenant_summary nobody = {0};
    struct tenant_summary *tenant = find_tenant(summary, record);
    tenant = tenant ? tenant : &nobody;
    bool refused = record_is(record, "verdict", "refused");
    bool failed = record_is(record, "verdict", "failed");
    bool is_statement = record_is(record, "type", "statement");
    struct shape_summary *shape = is_statement ? find_shape(summary, record) : NULL;

    if (is_statement || record_is(record, "type", "api")) {
        if (is_statement)
            add_statement(summary, record, shape, tenant, refused, failed);
        tenant->api_calls += !is_statement;
        tenant->api_refused += !is_statement && refused;
        if (refused)
            add_refusal(summary, record, tenant->name ? tenant->name : "");
        add_to_period(summary, record->time_us, refused, failed);
    } else if (record_is(record, "type", "blocked")) {
        tenant->blocked_targets++;
        add_to_period(summary, record->time_us, true, false);
    } else if (record_is(record, "type", "alert")) {
        tenant->alerts++;
        add_alert(summary, record);
    } else if (record_is(record, "type", "login")) {
        summary->failed_logins += refused;
    } else if (record_is(record, "type", "run")) {
        tenant->runs += record_is(record, "event", "start");
        add_up(&tenant->blocked_in_ended_runs, record_count(record, "blocked_attempts"));
    }
    tenant->blocked = MAX(tenant->blocked_targets, tenant->blocked_in_ended_runs);
    return shape;
}

bool summary_stands_out(const struct tenant_summary *tenant)
{
    return tenant->alerts || tenant->cross_tenant_writes || tenant->blocked;
}

static int larger_first(int64_t left, int64_t right)
{
    return (left < right) - (left > right);
}

static int compare_tenants(const void *left_at, const void *right_at)
{
    const struct tenant_summary *left = *(const void *const *)left_at;
    const struct tenant_summary *right = *(const void *const *)right_at;
    int order = larger_first(summary_stands_out(left), summary_stands_out(right));
    if (!order && summary_stands_out(left))
        order = larger_first(left->alerts, right->alerts);
    order = order ? order : larger_first(left->tally.statements, right->tally.statements);
    return order ? order : strverscmp(left->name, right->name);
}

static int compare_rules(const void *left_at, const void *right_at)
{
    const struct rule_summary *left = *(const void *const *)left_at;
    const struct rule_summary *right = *(const void *const *)right_at;
    int order = larger_first(left->count, right->count);
    return order ? order : strcmp(left->name, right->name);
}

static int compare_total_times(const void *left_at, const void *right_at)
{
    const struct shape_summary *left = *(const void *const *)left_at;
    const struct shape_summary *right = *(const void *const *)right_at;
    int order = larger_first(left->tally.total_us, right->tally.total_us);
    order = order ? order : larger_first(left->tally.statements, right->tally.statements);
    return order ? order : strcmp(left->text, right->text);
}

static void *sorted(const struct map *map, int (*compare)(const void *, const void *))
{
    void **values = xcalloc(map->count + 1, sizeof *values);
    size_t count = 0;
    for (struct map_walk walk = {0}; map_next(map, &walk);)
        values[count++] = walk.value;
    qsort(values, count, sizeof *values, compare);
    return values;
}

const struct tenant_summary **summary_tenants(const struct summary *summary)
{
    return sorted(&summary->tenants, compare_tenants);
}

const struct rule_summary **summary_rules(const struct summary *summary)
{
    return sorted(&summary->rules, compare_rules);
}

const struct shape_summary **summary_shapes(const struct summary *summary)
{
    return sorted(&summary->shapes, compare_total_times);
}

const struct buf *summary_alert(const struct summary *summary, size_t index)
{
    if (index >= SUMMARY_ALERTS || (int64_t)index >= summary->alert_count)
        return NULL;
    return &summary->alerts[((size_t)summary->alert_count - 1 - index) % SUMMARY_ALERTS];
}
