#include "mcp/tools/excerpt.h"

#include "audit/json.h"
#include "mcp/options.h"

enum {
    KEPT_BYTES = MCP_MAX_RESULT_BYTES /* at each end */
};

void excerpt_add(struct excerpt *excerpt, const char *bytes, size_t length)
{
    size_t room = KEPT_BYTES - excerpt->head.length;
    buf_add(&excerpt->head, bytes, length < room ? length : room);
    buf_add(&excerpt->tail, bytes, length);
    if (excerpt->tail.length > KEPT_BYTES)
        buf_drop_front(&excerpt->tail, excerpt->tail.length - KEPT_BYTES);
    excerpt->total += length;
}

/* `kept` is at most the length of each end. */
static void add_ends(struct buf *out, const struct excerpt *excerpt, size_t kept)
{
    AUTO_BUF struct buf text = {0};
    bool is_whole = kept == excerpt->total;
    buf_add(&text, buf_text(&excerpt->head), is_whole ? kept : kept / 2);
    if (!is_whole) {
        buf_printf(&text, "\n[%zu bytes are left out here; print less]\n",
                   excerpt->total - kept / 2 * 2);
        buf_add(&text, excerpt->tail.data + excerpt->tail.length - kept / 2, kept / 2);
    }
    json_add_string(out, buf_text(&text), text.length);
}

bool excerpt_add_json(struct buf *out, const struct excerpt *excerpt, size_t limit)
{
    size_t start = out->length;
    /* An escape can make six bytes of one, so the fit is found by trying. */
    for (size_t kept = excerpt->head.length;; kept = kept * 7 / 8) {
        add_ends(out, excerpt, kept);
        if (out->length - start <= limit || kept == 0)
            return kept < excerpt->total;
        buf_truncate(out, start);
    }
}

void excerpt_free(struct excerpt *excerpt)
{
    buf_free(&excerpt->head);
    buf_free(&excerpt->tail);
}
