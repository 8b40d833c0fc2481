#include "audit/report/page.h"

#include <nettle/base64.h>
#include <nettle/sha2.h>
#include <string.h>
#include <sys/param.h>

#include "audit/classify.h"
#include "audit/json.h"
#include "audit/report/summary_json.h"
#include "common/utf8.h"

extern const char page_style[];
extern const char page_body[];
extern const char page_script[];

#define ESCAPED_BRACKET "\\u003c"

enum {
    LONGEST_TEXT = 6000, /* characters */
    LONGEST_RECORD = 64 * 1024,
    BLOCK_BYTES = 256 * 1024,
    LEAST_WEIGHT = 500, /* a short record still costs the browser an object */
    SLOW_DIGITS = 6,    /* of microseconds: 100 ms or more */
};

static const size_t room[RANK_COUNT] = {
    [RANK_ORDINARY] = 75000000, [RANK_NOTABLE] = 25000000, [RANK_URGENT] = 5000000};

void page_free(struct page *page)
{
    summary_free(&page->summary);
    buf_free(&page->block);
}

/* What follows `json` in a line, or NULL. A client's text cannot match: its quotes are escaped. */
static const char *after(const struct record *record, const char *json)
{
    const char *found = memmem(record->line, record->length, json, strlen(json));
    return found ? found + strlen(json) : NULL;
}

static bool is_slow(const struct record *record)
{
    /* The line's closing brace ends the digits at the latest. */
    const char *duration = after(record, "\"duration_us\":");
    return duration && strspn(duration, "0123456789") >= SLOW_DIGITS;
}

static enum page_rank rank_of(const struct record *record)
{
    if (after(record, "\"verdict\":\"ok\"") || after(record, "\"verdict\":\"sent\""))
        return is_slow(record) ? RANK_NOTABLE : RANK_ORDINARY;
    bool is_urgent = after(record, "\"rule\":\"" CLASSIFY_VERIFIER_RULE "\"") ||
                     after(record, "\"type\":\"alert\"");
    return is_urgent ? RANK_URGENT : RANK_NOTABLE;
}

/* About the bytes that it takes in the page, where its SQL, rewrite and reason are cut. */
static size_t weight_of(const struct record *record)
{
    size_t kept = MIN(record->length, (size_t)3 * LONGEST_TEXT);
    size_t brackets = 0;
    for (size_t i = 0; i < kept; i++)
        brackets += record->line[i] == '<';
    return MAX(kept + brackets * strlen(ESCAPED_BRACKET), LEAST_WEIGHT);
}

void page_weigh(struct page *page, const struct record *record)
{
    page->bytes_to_come[rank_of(record)] += weight_of(record);
}

/* Whether it and all later ones of its rank fit. One that was logged after the weighing does. */
static bool take_room(struct page *page, const struct record *record)
{
    enum page_rank rank = rank_of(record);
    size_t to_come = page->bytes_to_come[rank];
    size_t weight = weight_of(record);
    page->bytes_to_come[rank] -= MIN(to_come, weight);
    return to_come <= room[rank];
}

static void add_shortened(const struct record *record, struct buf *out)
{
    const size_t record_start = out->length;
    bool was_cut = false;
    const char *key;
    json_t *value;
    buf_add_byte(out, '{');
    json_object_foreach(record->members, key, value)
    {
        size_t start = out->length;
        json_add_string(out, key, strlen(key));
        buf_add_byte(out, ':');
        const char *text = json_string_value(value);
        size_t kept = text ? utf8_offset(text, json_string_length(value), LONGEST_TEXT) : 0;
        if (text)
            json_add_string(out, text, kept);
        else
            record_add_value(out, value);
        buf_add_byte(out, ',');
        bool is_dropped = start - record_start >= LONGEST_RECORD || strlen(key) > LONGEST_TEXT ||
                          (!text && out->length - start > LONGEST_TEXT);
        if (is_dropped)
            buf_truncate(out, start);
        was_cut |= is_dropped || kept < json_string_length(value);
    }
    buf_printf(out, "\"shortened\":%s}", was_cut ? "true" : "false");
}

/* Without a `<`, nothing in the data can end its element. */
static void add_data(const char *class_name, const struct buf *json, struct buf *out)
{
    buf_printf(out, "<script type=\"application/json\" class=\"%s\">", class_name);
    for (const char *text = buf_text(json); *text;) {
        const char *bracket = strchrnul(text, '<');
        buf_add(out, text, (size_t)(bracket - text));
        if (*bracket)
            BUF_ADD_LITERAL(out, ESCAPED_BRACKET);
        text = *bracket ? bracket + 1 : bracket;
    }
    BUF_ADD_LITERAL(out, "</script>\n");
}

static void end_block(struct page *page, struct buf *out)
{
    if (!page->block.length)
        return;
    buf_add_byte(&page->block, ']');
    add_data("records", &page->block, out);
    buf_truncate(&page->block, 0);
}

/* The policy names the one style and the one script by their hashes, so nothing else can run. */
static void allow_only(const char *directive, const char *source, struct buf *out)
{
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    char text[BASE64_ENCODE_RAW_LENGTH(sizeof digest)];
    sha256_init(&hash);
    sha256_update(&hash, strlen(source), (const uint8_t *)source);
    sha256_digest(&hash, sizeof digest, digest);
    base64_encode_raw(text, sizeof digest, digest);
    buf_printf(out, "; %s 'sha256-%.*s'", directive, (int)sizeof text, text);
}

void page_begin(struct buf *out)
{
    BUF_ADD_LITERAL(out,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'");
    allow_only("style-src", page_style, out);
    allow_only("script-src", page_script, out);
    buf_printf(out,
               "\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<title>rowfence audit review</title>\n<style>%s</style>\n%s",
               page_style, page_body);
}

void page_add(struct page *page, const struct record *record, struct buf *out)
{
    const struct shape_summary *shape = summary_add(&page->summary, record);
    if (!take_room(page, record)) {
        page->left_out += !record_is(record, "verdict", "sent"); /* a write counts once */
        page->last_left_out_us = MAX(page->last_left_out_us, record->time_us);
        return;
    }
    struct buf *block = &page->block;
    buf_printf(block, "%s[\"%s\",", block->length ? ",\n" : "[", shape ? shape->id : "");
    if (record->length > LONGEST_TEXT)
        add_shortened(record, block);
    else
        buf_add(block, record->line, record->length);
    buf_add_byte(block, ']');
    if (block->length >= BLOCK_BYTES)
        end_block(page, out);
}

void page_end(struct page *page, const char *selection, struct buf *out)
{
    end_block(page, out);
    AUTO_BUF struct buf json = {0};
    buf_add_byte(&json, '{');
    json_member_text(&json, "selection", selection);
    json_member_integer(&json, "left_out", page->left_out);
    json_member_integer(&json, "last_left_out_us", page->last_left_out_us);
    json_add_key(&json, "summary");
    summary_add_json(&page->summary, &json);
    buf_add_byte(&json, '}');
    add_data("about", &json, out);
    buf_printf(out, "<script>%s</script>\n</html>\n", page_script);
}
