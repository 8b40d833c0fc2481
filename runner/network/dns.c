#include "runner/network/dns.h"

#include "common/cursor.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    CODE_NO_SUCH_NAME = 3,
    RECORD_COUNTS_BYTES = 6, /* of answers, authorities and additions */
    TYPE_AND_CLASS_BYTES = 4,
    LABEL_MAX_BYTES = 63,
    NAME_MAX_BYTES = 255,
};

static void add_label(struct buf *name, const char *label, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)label[i];
        if (byte <= ' ' || byte > '~' || byte == '.' || byte == '\\')
            buf_printf(name, "\\%03u", byte);
        else
            buf_add_byte(name, label[i]);
    }
}

/* A first name has nothing to point back to, so compression is refused with the long labels. */
static bool read_name(struct cursor *cursor, struct buf *name)
{
    size_t total = 1;
    for (uint8_t length; (length = cursor_u8(cursor)) != 0; total += length + 1U) {
        const char *label = cursor_bytes(cursor, length);
        if (!label || length > LABEL_MAX_BYTES || total + length + 1 > NAME_MAX_BYTES)
            return false;
        if (total > 1)
            buf_add_byte(name, '.');
        add_label(name, label, length);
    }
    if (total == 1)
        buf_add_byte(name, '.');
    return true;
}

bool dns_refuse(const void *query, size_t length, struct buf *name, struct buf *reply)
{
    struct cursor cursor = cursor_over(query, length);
    uint16_t id = cursor_u16(&cursor);
    uint16_t flags = cursor_u16(&cursor);
    uint16_t questions = cursor_u16(&cursor);
    cursor_bytes(&cursor, RECORD_COUNTS_BYTES);
    const char *question = cursor.next;
    if ((flags & FLAG_RESPONSE) || questions != 1 || !read_name(&cursor, name) ||
        !cursor_bytes(&cursor, TYPE_AND_CLASS_BYTES))
        return false;

    static const char no_records[RECORD_COUNTS_BYTES];
    buf_add_u16(reply, id);
    buf_add_u16(reply, FLAG_RESPONSE | (flags & FLAG_RECURSION_DESIRED) | FLAG_RECURSION_AVAILABLE |
                           CODE_NO_SUCH_NAME);
    buf_add_u16(reply, questions);
    buf_add(reply, no_records, sizeof no_records);
    buf_add(reply, question, (size_t)(cursor.next - question));
    return true;
}
