#include "runner/network/dns.h"

#include <netinet/in.h>

#include "common/cursor.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    CODE_NO_SUCH_NAME = 3,
    RECORD_COUNTS_BYTES = 6, /* of answers, authorities and additions */
    TYPE_A = 1,
    TYPE_ANY = 255,
    CLASS_INTERNET = 1,
    POINTER_TO_QUESTION = 0xc00c,
    TIME_TO_LIVE_S = 3600,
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

bool dns_read(const void *bytes, size_t length, struct dns_query *query, struct buf *name)
{
    struct cursor cursor = cursor_over(bytes, length);
    query->id = cursor_u16(&cursor);
    query->flags = cursor_u16(&cursor);
    uint16_t questions = cursor_u16(&cursor);
    cursor_bytes(&cursor, RECORD_COUNTS_BYTES);
    query->question = cursor.next;
    if ((query->flags & FLAG_RESPONSE) || questions != 1 || !read_name(&cursor, name))
        return false;
    uint16_t type = cursor_u16(&cursor);
    uint16_t class = cursor_u16(&cursor);
    query->wants_ipv4 = (type == TYPE_A || type == TYPE_ANY) && class == CLASS_INTERNET;
    query->question_length = (size_t)(cursor.next - query->question);
    return !cursor.failed;
}

static void add_loopback_record(struct buf *reply)
{
    buf_add_u16(reply, POINTER_TO_QUESTION);
    buf_add_u16(reply, TYPE_A);
    buf_add_u16(reply, CLASS_INTERNET);
    buf_add_u32(reply, TIME_TO_LIVE_S);
    buf_add_u16(reply, sizeof(struct in_addr));
    buf_add_u32(reply, INADDR_LOOPBACK);
}

/* "No such name" for an API's IPv6 address would make some resolvers drop its IPv4 one too. */
void dns_add_reply(struct buf *reply, const struct dns_query *query, bool exists)
{
    bool has_answer = exists && query->wants_ipv4;
    buf_add_u16(reply, query->id);
    buf_add_u16(reply, FLAG_RESPONSE | (query->flags & FLAG_RECURSION_DESIRED) |
                           FLAG_RECURSION_AVAILABLE |
                           (exists ? FLAG_AUTHORITATIVE : CODE_NO_SUCH_NAME));
    buf_add_u16(reply, 1);
    buf_add_u16(reply, has_answer);
    buf_add_u32(reply, 0); /* neither authorities nor additions */
    buf_add(reply, query->question, query->question_length);
    if (has_answer)
        add_loopback_record(reply);
}
