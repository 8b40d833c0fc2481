#include "audit/report/page.h"

#include <string.h>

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
}

static void add_shortened(const struct record *record, struct buf *out)
{
    const char *key;
    json_t *value;
    BUF_ADD_LITERAL(out, "{\"shortened\":true");
    json_object_foreach(record->members, key, value)
    {
        size_t start = out->length;
        buf_add_byte(out, ',');
        json_add_string(out, key, strlen(key));
        buf_add_byte(out, ':');
        const char *text = json_string_value(value);
        if (text)
            json_add_string(out, text, utf8_offset(text, json_string_length(value), LONGEST_TEXT));
        else
            record_add_value(out, value);
        if (start >= LONGEST_SAMPLE || strlen(key) > LONGEST_TEXT ||
            (!text && out->length - start > LONGEST_TEXT))
            buf_truncate(out, start);
    }
    buf_add_byte(out, '}');
}

void page_add(struct page *page, const struct record *record)
{
    summary_add(&page->summary, record);
    bool notable = record_is(record, "verdict", "refused") || record_is(record, "type", "blocked");
    if (record_is(record, "verdict", "sent") ||
        !(notable || record_is(record, "type", "statement") || record_is(record, "type", "api")))
        return;
    struct samples *samples = notable ? &page->notable : &page->ordinary;
    struct buf *line = &samples->lines[samples->count++ % PAGE_SAMPLES];
    buf_truncate(line, 0);
    if (record->length > LONGEST_TEXT)
        add_shortened(record, line);
    else
        buf_add(line, record->line, record->length);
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
