#include "audit/report/listing.h"

#include <string.h>

#include "common/words.h"

/* Every line of a client's text starts with this, so that none can pose as a record. */
#define GUTTER "         | "

static void add_json(struct screen *screen, const json_t *value)
{
    buf_truncate(&screen->scratch, 0);
    record_add_value(&screen->scratch, value);
    screen_text(screen, screen->scratch.data, screen->scratch.length, NULL);
}

static void add_pair(struct screen *screen, const char *label, const json_t *value)
{
    if (!value)
        return;
    buf_add_text(&screen->out, label);
    if (json_is_string(value))
        screen_name(screen, json_string_value(value), json_string_length(value));
    else
        add_json(screen, value);
}

static enum style style_of(const struct record *record)
{
    if (record_is(record, "verdict", "refused") || record_is(record, "type", "alert") ||
        record_is(record, "type", "blocked"))
        return STYLE_RED;
    return record_is(record, "verdict", "failed") ? STYLE_YELLOW : STYLE_BOLD;
}

static void add_heading(struct screen *screen, const struct record *record)
{
    screen_style(screen, STYLE_DIM);
    screen_time(screen, record->time_us, true);
    screen_style(screen, STYLE_PLAIN);
    add_pair(screen, "  tenant ", record_get(record, "tenant"));
    screen_style(screen, style_of(record));
    add_pair(screen, "  ", record_get(record, "type"));
    add_pair(screen, " ", record_get(record, "event"));
    add_pair(screen, " ", record_get(record, "verdict"));
    screen_style(screen, STYLE_PLAIN);
}

static void add_block(struct screen *screen, const char *label, const json_t *value)
{
    if (!value)
        return;
    screen_label(screen, STYLE_DIM, label);
    if (json_is_string(value))
        screen_text(screen, json_string_value(value), json_string_length(value), "\n" GUTTER);
    else
        add_json(screen, value);
    buf_add_byte(&screen->out, '\n');
}

static size_t count_at(const json_t *span, size_t index, size_t most)
{
    size_t count = (size_t)json_integer_value(json_array_get(span, index));
    return count < most ? count : most;
}

static void add_rewritten(struct screen *screen, const json_t *rewritten, const json_t *spans)
{
    const char *text = json_string_value(rewritten);
    size_t length = json_string_length(rewritten);
    size_t done = 0;
    screen_label(screen, STYLE_DIM, "     ran | ");
    for (size_t i = 0; i < json_array_size(spans); i++) {
        size_t start = count_at(json_array_get(spans, i), 0, length);
        size_t size = count_at(json_array_get(spans, i), 1, length - start);
        if (start < done || !size)
            continue;
        screen_text(screen, text + done, start - done, "\n" GUTTER);
        screen_style(screen, STYLE_ADDED);
        buf_add_text(&screen->out, screen->colour ? "" : "{+");
        screen_text(screen, text + start, size, "\n" GUTTER);
        buf_add_text(&screen->out, screen->colour ? "" : "+}");
        screen_style(screen, STYLE_PLAIN);
        done = start + size;
    }
    screen_text(screen, text + done, length - done, "\n" GUTTER);
    buf_add_byte(&screen->out, '\n');
}

static void add_statement(struct screen *screen, const struct record *record)
{
    struct buf *out = &screen->out;
    add_pair(screen, "  rule ", record_get(record, "rule"));
    add_pair(screen, "  SQLSTATE ", record_get(record, "sqlstate"));
    if (record_get(record, "rows")) {
        add_pair(screen, "  ", record_get(record, "rows"));
        buf_add_text(out, record_count(record, "rows") == 1 ? " row" : " rows");
    }
    if (record_get(record, "duration_us") && !record_is(record, "verdict", "refused")) {
        buf_add_text(out, "  ");
        screen_duration(screen, record_count(record, "duration_us"), 0);
    }
    screen_style(screen, STYLE_DIM);
    add_pair(screen, "  sub ", record_get(record, "sub"));
    add_pair(screen, "  token ", record_get(record, "token"));
    add_pair(screen, "  run ", record_get(record, "run"));
    add_pair(screen, "  client ", record_get(record, "client"));
    screen_style(screen, STYLE_PLAIN);
    buf_add_byte(out, '\n');

    add_block(screen, "     sql | ", record_get(record, "sql"));
    const json_t *rewritten = record_get(record, "rewritten");
    if (json_is_string(rewritten) && !json_equal(rewritten, record_get(record, "sql")))
        add_rewritten(screen, rewritten, record_get(record, "added"));
    add_block(screen, "  values | ", record_get(record, "parameters"));
    add_block(screen, "     why | ", record_get(record, "reason"));
}

static void add_event(struct screen *screen, const struct record *record)
{
    const char *shown_elsewhere = "v time type tenant source seq hash verdict reason message event";
    const char *key;
    json_t *value;
    json_object_foreach(record->members, key, value)
    {
        if (words_contain(shown_elsewhere, key))
            continue;
        screen_style(screen, STYLE_DIM);
        if (strcmp(key, "alert") != 0) {
            buf_add_text(&screen->out, "  ");
            screen_name(screen, key, strlen(key));
        }
        screen_style(screen, STYLE_PLAIN);
        add_pair(screen, " ", value);
    }
    buf_add_byte(&screen->out, '\n');
    add_block(screen, "     why | ", record_get(record, "message"));
    add_block(screen, "     why | ", record_get(record, "reason"));
}

void listing_add_record(struct screen *screen, const struct record *record)
{
    add_heading(screen, record);
    if (record_is(record, "type", "statement"))
        add_statement(screen, record);
    else
        add_event(screen, record);
}
