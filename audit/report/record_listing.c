#include "audit/report/listing.h"

/* Every line of a client's text starts with this, so that none can pose as a record. */
#define GUTTER "         | "

static void add_name(struct screen *screen, struct value value)
{
    const char *text = value_text(value, &screen->scratch);
    screen_name(screen, text, screen->scratch.length);
}

static void add_pair(struct screen *screen, const char *label, struct value value)
{
    if (!value.length)
        return;
    buf_add_text(&screen->out, label);
    if (value_is_string(value))
        add_name(screen, value);
    else
        screen_text(screen, value.text, value.length, NULL);
}

static enum style style_of(const struct record *record)
{
    if (value_is(record->verdict, "refused") || value_is(record->type, "alert") ||
        value_is(record->type, "blocked"))
        return STYLE_RED;
    return value_is(record->verdict, "failed") ? STYLE_YELLOW : STYLE_BOLD;
}

static void add_heading(struct screen *screen, const struct record *record)
{
    screen_style(screen, STYLE_DIM);
    screen_time(screen, record->time_us, true);
    screen_style(screen, STYLE_PLAIN);
    add_pair(screen, "  tenant ", record->tenant);
    screen_style(screen, style_of(record));
    add_pair(screen, "  ", record->type);
    add_pair(screen, " ", record->event);
    add_pair(screen, " ", record->verdict);
    screen_style(screen, STYLE_PLAIN);
}

static void add_block(struct screen *screen, const char *label, struct value value)
{
    if (!value.length)
        return;
    screen_label(screen, STYLE_DIM, label);
    if (value_is_string(value)) {
        const char *text = value_text(value, &screen->scratch);
        screen_text(screen, text, screen->scratch.length, "\n" GUTTER);
    } else {
        screen_text(screen, value.text, value.length, NULL);
    }
    buf_add_byte(&screen->out, '\n');
}

static size_t next_count(struct cursor *items, size_t most)
{
    struct value item;
    int64_t count = value_next_item(items, &item) ? value_count(item, 0) : 0;
    return (size_t)count < most ? (size_t)count : most;
}

static void add_rewritten(struct screen *screen, const struct record *record)
{
    const char *text = value_text(record->rewritten, &screen->scratch);
    size_t length = screen->scratch.length;
    size_t done = 0;
    screen_label(screen, STYLE_DIM, "     ran | ");
    struct value span;
    for (struct cursor spans = value_items(record->added); value_next_item(&spans, &span);) {
        struct cursor numbers = value_items(span);
        size_t start = next_count(&numbers, length);
        size_t size = next_count(&numbers, length - start);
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

static bool was_rewritten(const struct record *record)
{
    return value_is_string(record->rewritten) &&
           (record->rewritten.length != record->sql.length ||
            memcmp(record->rewritten.text, record->sql.text, record->sql.length) != 0);
}

static void add_statement(struct screen *screen, const struct record *record)
{
    struct buf *out = &screen->out;
    add_pair(screen, "  rule ", record->rule);
    add_pair(screen, "  SQLSTATE ", record->sqlstate);
    if (record->rows.length) {
        add_pair(screen, "  ", record->rows);
        buf_add_text(out, value_count(record->rows, 0) == 1 ? " row" : " rows");
    }
    if (record->duration_us.length && !value_is(record->verdict, "refused")) {
        buf_add_text(out, "  ");
        screen_duration(screen, value_count(record->duration_us, 0), 0);
    }
    screen_style(screen, STYLE_DIM);
    add_pair(screen, "  token ", record->token);
    add_pair(screen, "  run ", record->run);
    add_pair(screen, "  client ", record->client);
    screen_style(screen, STYLE_PLAIN);
    buf_add_byte(out, '\n');

    add_block(screen, "     sql | ", record->sql);
    if (was_rewritten(record))
        add_rewritten(screen, record);
    add_block(screen, "  values | ", record->parameters);
    add_block(screen, "     why | ", record->reason);
}

static bool is_shown_elsewhere(struct value key)
{
    static const char *const keys[] = {"v",    "time",    "type",   "tenant",  "source", "seq",
                                       "hash", "verdict", "reason", "message", "event"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (value_is(key, keys[i]))
            return true;
    }
    return false;
}

static void add_event(struct screen *screen, const struct record *record)
{
    struct value key;
    struct value value;
    for (struct cursor members = value_items(record->line);
         value_next_member(&members, &key, &value);) {
        if (is_shown_elsewhere(key))
            continue;
        screen_style(screen, STYLE_DIM);
        if (!value_is(key, "alert"))
            add_pair(screen, "  ", key);
        screen_style(screen, STYLE_PLAIN);
        add_pair(screen, " ", value);
    }
    buf_add_byte(&screen->out, '\n');
    add_block(screen, "     why | ", record->message);
    add_block(screen, "     why | ", record->reason);
}

void listing_add_record(struct screen *screen, const struct record *record)
{
    add_heading(screen, record);
    if (value_is(record->type, "statement"))
        add_statement(screen, record);
    else
        add_event(screen, record);
}
