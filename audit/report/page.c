#include "audit/report/page.h"

#include "audit/json.h"
#include "audit/report/summary_json.h"
#include "audit/store/seal.h"
#include "common/utf8.h"

extern const char page_style[];
extern const char page_body[];
extern const char page_script[];

enum {
    MOST_SHAPES = 50,
    LONGEST_TEXT = 6000, /* characters */
    LONGEST_SAMPLE = 64 * 1024,
};

void page_free(struct page *page)
{
    summary_free(&page->summary);
    for (size_t i = 0; i < PAGE_SAMPLES; i++) {
        buf_free(&page->ordinary.lines[i]);
        buf_free(&page->notable.lines[i]);
    }
    buf_free(&page->scratch);
}

static void add_shortened(struct page *page, const struct record *record, struct buf *out)
{
    struct value key;
    struct value value;
    BUF_ADD_LITERAL(out, "{\"shortened\":true");
    for (struct cursor members = value_items(record->line);
         out->length < LONGEST_SAMPLE && value_next_member(&members, &key, &value);) {
        bool is_long = value.length > LONGEST_TEXT;
        if (key.length > LONGEST_TEXT || (is_long && !value_is_string(value)))
            continue;
        buf_add_byte(out, ',');
        buf_add(out, key.text, key.length);
        buf_add_byte(out, ':');
        if (is_long) {
            const char *text = value_text(value, &page->scratch);
            json_add_string(out, text, utf8_offset(text, page->scratch.length, LONGEST_TEXT));
        } else {
            buf_add(out, value.text, value.length);
        }
    }
    buf_add_byte(out, '}');
}

void page_add(struct page *page, const struct record *record)
{
    summary_add(&page->summary, record);
    bool notable = value_is(record->verdict, "refused") || value_is(record->type, "blocked");
    if (value_is(record->verdict, "sent") ||
        !(notable || value_is(record->type, "statement") || value_is(record->type, "api")))
        return;
    struct samples *samples = notable ? &page->notable : &page->ordinary;
    struct buf *line = &samples->lines[samples->count++ % PAGE_SAMPLES];
    buf_truncate(line, 0);
    if (record->line.length > LONGEST_TEXT)
        add_shortened(page, record, line);
    else
        buf_add(line, record->line.text, record->line.length);
}

static void add_samples(const struct samples *samples, struct buf *json)
{
    for (int64_t i = 0; i < samples->count && i < PAGE_SAMPLES; i++) {
        json_next_item(json);
        buf_add(json, samples->lines[i].data, samples->lines[i].length);
    }
}

static void add_data(const struct page *page, const char *selection, struct buf *out)
{
    AUTO_BUF struct buf json = {0};
    buf_add_byte(&json, '{');
    json_member_text(&json, "selection", selection);
    json_member_integer(&json, "entry_count", page->notable.count + page->ordinary.count);
    json_add_key(&json, "summary");
    summary_add_json(&page->summary, SHAPES_BY_SLOWEST, MOST_SHAPES, &json);
    BUF_ADD_LITERAL(&json, ",\"entries\":[");
    add_samples(&page->notable, &json);
    add_samples(&page->ordinary, &json);
    BUF_ADD_LITERAL(&json, "]}");

    /* Without a `<`, nothing in the data can end its element. */
    for (size_t i = 0; i < json.length; i++) {
        if (json.data[i] == '<')
            BUF_ADD_LITERAL(out, "\\u003c");
        else
            buf_add_byte(out, json.data[i]);
    }
}

void page_render(const struct page *page, const char *selection, struct buf *out)
{
    AUTO_BUF struct buf data = {0};
    add_data(page, selection, &data);
    /* The data cannot hold its own hash, so it cannot hold the nonce that lets a script run. */
    struct seal nonce = seal_digest(data.data, data.length);
    buf_printf(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
               "base-uri 'none'; form-action 'none'; style-src 'nonce-%.*s'; "
               "script-src 'nonce-%.*s'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<title>rowfence audit review</title>\n<style nonce=\"%.*s\">\n%s</style>\n%s"
               "<script id=\"data\" type=\"application/json\">",
               SEAL_LENGTH, nonce.hex, SEAL_LENGTH, nonce.hex, SEAL_LENGTH, nonce.hex, page_style,
               page_body);
    buf_add(out, data.data, data.length);
    buf_printf(out, "</script>\n<script nonce=\"%.*s\">\n%s</script>\n</html>\n", SEAL_LENGTH,
               nonce.hex, page_script);
}
