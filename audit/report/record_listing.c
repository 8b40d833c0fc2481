#include "audit/report/listing.h"

/* Every line of a client's text starts with this, so that none can pose as a record. */
#define GUTTER "         | "

static void add_name(struct terminal *terminal, struct value value)
{
    const char *text = value_text(value, &terminal->scratch);
    terminal_name(terminal, text, terminal->scratch.length);
}

static void add_pair(struct terminal *terminal, const char *label, struct value value)
{
    if (!value.length)
        return;
    buf_add_text(&terminal->out, label);
    if (value_is_string(value))
        add_name(terminal, value);
    else
        terminal_text(terminal, value.text, value.length, NULL);
}

static enum style style_of(const struct record *record)
{
    if (value_is(record->verdict, "refused") || value_is(record->type, "alert") ||
        value_is(record->type, "blocked"))
        return STYLE_RED;
    return value_is(record->verdict, "failed") ? STYLE_YELLOW : STYLE_BOLD;
}

static void add_heading(struct terminal *terminal, const struct record *record)
{
    terminal_style(terminal, STYLE_DIM);
    terminal_time(terminal, record->time_us, true);
    terminal_style(terminal, STYLE_PLAIN);
    add_pair(terminal, "  tenant ", record->tenant);
    terminal_style(terminal, style_of(record));
    add_pair(terminal, "  ", record->type);
    add_pair(terminal, " ", record->verdict);
    terminal_style(terminal, STYLE_PLAIN);
}

static void add_block(struct terminal *terminal, const char *label, struct value value)
{
    if (!value.length)
        return;
    terminal_label(terminal, STYLE_DIM, label);
    if (value_is_string(value)) {
        const char *text = value_text(value, &terminal->scratch);
        terminal_text(terminal, text, terminal->scratch.length, "\n" GUTTER);
    } else {
        terminal_text(terminal, value.text, value.length, NULL);
    }
    buf_add_byte(&terminal->out, '\n');
}

static size_t next_count(struct cursor *items, size_t most)
{
    struct value item;
    int64_t count = value_next_item(items, &item) ? value_count(item, 0) : 0;
    return (size_t)count < most ? (size_t)count : most;
}

static void add_rewritten(struct terminal *terminal, const struct record *record)
{
    const char *text = value_text(record->rewritten, &terminal->scratch);
    size_t length = terminal->scratch.length;
    size_t done = 0;
    terminal_label(terminal, STYLE_DIM, "     ran | ");
    struct value span;
    for (struct cursor spans = value_items(record->added); value_next_item(&spans, &span);) {
        struct cursor numbers = value_items(span);
        size_t start = next_count(&numbers, length);
        size_t size = next_count(&numbers, length - start);
        if (start < done || !size)
            continue;
        terminal_text(terminal, text + done, start - done, "\n" GUTTER);
        terminal_style(terminal, STYLE_ADDED);
        buf_add_text(&terminal->out, terminal->colour ? "" : "{+");
        terminal_text(terminal, text + start, size, "\n" GUTTER);
        buf_add_text(&terminal->out, terminal->colour ? "" : "+}");
        terminal_style(terminal, STYLE_PLAIN);
        done = start + size;
    }
    terminal_text(terminal, text + done, length - done, "\n" GUTTER);
    buf_add_byte(&terminal->out, '\n');
}

static bool was_rewritten(const struct record *record)
{
    return value_is_string(record->rewritten) &&
           (record->rewritten.length != record->sql.length ||
            memcmp(record->rewritten.text, record->sql.text, record->sql.length) != 0);
}

static void add_statement(struct terminal *terminal, const struct record *record)
{
    struct buf *out = &terminal->out;
    add_pair(terminal, "  rule ", record->rule);
    add_pair(terminal, "  SQLSTATE ", record->sqlstate);
    if (record->rows.length) {
        add_pair(terminal, "  ", record->rows);
        buf_add_text(out, value_count(record->rows, 0) == 1 ? " row" : " rows");
    }
    if (record->duration_us.length && !value_is(record->verdict, "refused")) {
        buf_add_text(out, "  ");
        terminal_duration(terminal, value_count(record->duration_us, 0), 0);
    }
    terminal_style(terminal, STYLE_DIM);
    add_pair(terminal, "  token ", record->token);
    add_pair(terminal, "  run ", record->run);
    add_pair(terminal, "  client ", record->client);
    terminal_style(terminal, STYLE_PLAIN);
    buf_add_byte(out, '\n');

    add_block(terminal, "     sql | ", record->sql);
    if (was_rewritten(record))
        add_rewritten(terminal, record);
    add_block(terminal, "  values | ", record->parameters);
    add_block(terminal, "     why | ", record->reason);
}

static bool is_shown_elsewhere(struct value key)
{
    static const char *const keys[] = {"v",   "time", "type",    "tenant", "source",
                                       "seq", "hash", "verdict", "reason", "message"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (value_is(key, keys[i]))
            return true;
    }
    return false;
}

static void add_event(struct terminal *terminal, const struct record *record)
{
    struct value key;
    struct value value;
    for (struct cursor members = value_items(record->line);
         value_next_member(&members, &key, &value);) {
        if (is_shown_elsewhere(key))
            continue;
        terminal_style(terminal, STYLE_DIM);
        add_pair(terminal, "  ", key);
        terminal_style(terminal, STYLE_PLAIN);
        add_pair(terminal, " ", value);
    }
    buf_add_byte(&terminal->out, '\n');
    add_block(terminal, "     why | ", record->message);
    add_block(terminal, "     why | ", record->reason);
}

void listing_add_record(struct terminal *terminal, const struct record *record)
{
    add_heading(terminal, record);
    if (value_is(record->type, "statement"))
        add_statement(terminal, record);
    else
        add_event(terminal, record);
}
