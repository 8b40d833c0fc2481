/* Messages from either side, error reports, and text in a client's encoding. */
#include "proxy/wire/wire.h"
#include "common/utf8.h"
#include "proxy/wire/report.h"
#include "tests/fuzz/fuzz.h"

static void check_report(struct cursor body)
{
    struct wire_report report;
    struct refusal refusal;
    if (!report_read(body, &report))
        return;
    (void)report_is_fatal(&report);
    (void)refusal_from_server_error(report.fields[FIELD_SQLSTATE], report.fields[FIELD_MESSAGE],
                                    &refusal);
    report_censor(&report);

    AUTO_BUF struct buf out = {0};
    struct message message;
    report_write(&out, WIRE_ERROR, &report);
    assert(wire_frame(cursor_over(out.data, out.length), &message) == FRAME_WHOLE);
    assert(message.length + WIRE_HEADER_BYTES == out.length && report_read(message.body, &report));
}

static size_t count_ascii(const char *text, size_t length, char wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] == wanted;
    return count;
}

/* The parser and the server must find the same quotes, whatever the encoding. */
static void check_encoding(struct cursor body)
{
    const struct encoding *encoding = encoding_find(cursor_text(&body));
    AUTO_BUF struct buf utf8 = {0};
    AUTO_BUF struct buf back = {0};
    if (!encoding || body.failed || !encoding_to_utf8(encoding, body.next, body.left, &utf8))
        return;
    assert(utf8_valid_prefix(buf_text(&utf8), utf8.length) == utf8.length);
    for (const char *mark = "'\"\\$;"; *mark; mark++)
        assert(count_ascii(body.next, body.left, *mark) ==
               count_ascii(buf_text(&utf8), utf8.length, *mark));
    (void)encoding_from_utf8(encoding, buf_text(&utf8), utf8.length, &back);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    check_report(input);
    check_encoding(input);
    for (struct message message; wire_frame(input, &message) == FRAME_WHOLE;) {
        assert(cursor_bytes(&input, WIRE_HEADER_BYTES + message.length));
        assert(message.body.left == message.length);
        check_report(message.body);
        assert(wire_tag_count(cursor_text(&message.body)) >= -1);
    }
    return 0;
}
