#include "audit/sql/abridge.h"

enum {
    KEPT_AT_EACH_END = 96,
    LONGEST_WHOLE = 3 * KEPT_AT_EACH_END,
    LEAST_ROOM = 2048,
    SPAN_COST = 16, /* about what one takes as JSON */
};

/* Moves back to the start of a UTF-8 character. */
static size_t boundary(const char *text, size_t at)
{
    for (int steps = 0; steps < 3 && at && (text[at] & 0xc0) == 0x80; steps++)
        at--;
    return at;
}

static void add_gap(struct buf *out, size_t length)
{
    buf_printf(out, " [... %zu bytes ...] ", length);
}

void abridge_text(const char *text, size_t length, struct buf *out)
{
    if (length <= LONGEST_WHOLE) {
        buf_add(out, text, length);
        return;
    }
    size_t head = boundary(text, KEPT_AT_EACH_END);
    size_t tail = boundary(text, length - KEPT_AT_EACH_END);
    buf_add(out, text, head);
    add_gap(out, tail - head);
    buf_add(out, text + tail, length - tail);
}

void abridge_rewritten(const struct audit_statement *statement, struct buf *out, struct buf *spans)
{
    const char *text = statement->rewritten;
    size_t room = statement->sql_length / 8 > LEAST_ROOM ? statement->sql_length / 8 : LEAST_ROOM;
    size_t done = 0;
    for (size_t i = 0; i < statement->added_count; i++) {
        struct audit_span span = statement->added[i];
        if (span.offset < done || (size_t)span.offset + span.length > statement->rewritten_length ||
            out->length + i * SPAN_COST + span.length > room)
            break;
        abridge_text(text + done, span.offset - done, out);
        buf_add(spans, &(struct audit_span){(uint32_t)out->length, span.length}, sizeof span);
        buf_add(out, text + span.offset, span.length);
        done = (size_t)span.offset + span.length;
    }
    abridge_text(text + done, statement->rewritten_length - done, out);
}
