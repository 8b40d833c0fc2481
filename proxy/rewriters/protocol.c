#include "proxy/rewriters/protocol.h"

#include "common/cursor.h"

enum {
    MAY_WRITE = 1,
    SEVERAL_TENANTS = 2,
    HAS_SEARCH_PATH = 4
};

void protocol_add_settings(struct buf *out, const struct rewrite_request *request)
{
    buf_add_byte(out, (char)((request->may_write ? MAY_WRITE : 0) |
                             (request->several_tenants ? SEVERAL_TENANTS : 0) |
                             (request->search_path ? HAS_SEARCH_PATH : 0)));
    buf_add_u32(out, request->lock_timeout_ms);
    buf_add_u32(out, request->statement_timeout_ms);
    if (request->search_path)
        buf_add(out, request->search_path, strlen(request->search_path) + 1);
}

bool protocol_read_request(const struct buf *bytes, struct rewrite_request *request)
{
    struct cursor cursor = cursor_over(bytes->data, bytes->length);
    uint8_t flags = cursor_u8(&cursor);
    request->may_write = flags & MAY_WRITE;
    request->several_tenants = flags & SEVERAL_TENANTS;
    request->lock_timeout_ms = cursor_u32(&cursor);
    request->statement_timeout_ms = cursor_u32(&cursor);
    request->search_path = flags & HAS_SEARCH_PATH ? cursor_text(&cursor) : NULL;
    request->sql = cursor.next;
    request->length = cursor.left;
    return !cursor.failed;
}
