#include "gateway/scrubber.h"

#include <openssl/evp.h>
#include <string.h>

#include "common/percent.h"

enum {
    /* A part of anything shorter would turn up in ordinary data. */
    SHORTEST_TO_SPLIT = 8
};

void scrubber_free(struct scrubber *scrubber)
{
    arena_free(&scrubber->arena);
    *scrubber = (struct scrubber){0};
}

/* Empties `form`. */
static void add_form(struct scrubber *scrubber, struct buf *form)
{
    bool wanted = form->length > 0;
    for (size_t i = 0; i < scrubber->forms.count && wanted; i++)
        wanted = strcmp(scrubber->forms.items[i], form->data) != 0;
    if (wanted)
        LIST_ADD(&scrubber->arena, scrubber->forms, arena_strdup(&scrubber->arena, form->data));
    buf_truncate(form, 0);
}

/* Encoders agree on quotes and backslashes. Some also escape `/`, and some HTML's characters. */
static void add_json(struct buf *form, const char *secret, const char *backslashed,
                     const char *numbered)
{
    for (; *secret; secret++) {
        if (strchr(numbered, *secret))
            buf_printf(form, "\\u%04x", *secret);
        else
            buf_printf(form, "%s%c", strchr(backslashed, *secret) ? "\\" : "", *secret);
    }
}

/* The digits that depend on the secret alone, when it starts `offset` bytes into a group. */
static void add_base64(struct buf *form, const char *secret, size_t offset, bool for_urls)
{
    AUTO_BUF struct buf shifted = {0};
    buf_printf(&shifted, "%.*s%s", (int)offset, "  ", secret);
    EVP_EncodeBlock((unsigned char *)buf_reserve(form, shifted.length * 2 + 4),
                    (const unsigned char *)shifted.data, (int)shifted.length);
    buf_commit(form, shifted.length * 8 / 6);
    buf_drop_front(form, (offset * 8 + 5) / 6);
    for (char *c = form->data; for_urls && (c = strpbrk(c, "+/"));)
        *c = *c == '+' ? '-' : '_';
}

void scrubber_learn(struct scrubber *scrubber, const char *secret)
{
    /* Of `Bearer abc`, a server is likely to quote only `abc`. */
    const char *space = strrchr(secret, ' ');
    if (space && strlen(space + 1) >= SHORTEST_TO_SPLIT)
        scrubber_learn(scrubber, space + 1);

    AUTO_BUF struct buf form = {0};
    buf_add_text(&form, secret);
    add_form(scrubber, &form);

    static const char *const json_styles[][2] = {{"\"\\", ""}, {"\"\\/", ""}, {"\"\\", "<>&"}};
    for (size_t i = 0; i < COUNT_OF(json_styles); i++) {
        add_json(&form, secret, json_styles[i][0], json_styles[i][1]);
        add_form(scrubber, &form);
    }
    static const char *const url_styles[] = {"", "/", "!*'()"};
    for (size_t i = 0; i < COUNT_OF(url_styles); i++) {
        percent_encode(&form, secret, url_styles[i]);
        add_form(scrubber, &form);
    }
    for (size_t i = 0; i < 6 && strlen(secret) >= SHORTEST_TO_SPLIT; i++) {
        add_base64(&form, secret, i % 3, i >= 3);
        add_form(scrubber, &form);
    }
}

/* Where the form next occurs, at or after `from`; `length` when it does not. */
static size_t find(const char *form, const char *bytes, size_t length, size_t from)
{
    const char *found = memmem(bytes + from, length - from, form, strlen(form));
    return found ? (size_t)(found - bytes) : length;
}

void scrubber_copy(const struct scrubber *scrubber, const char *bytes, size_t length,
                   struct buf *out)
{
    char *const *forms = scrubber->forms.items;
    size_t count = scrubber->forms.count;
    AUTO_FREE size_t *next = xcalloc(count, sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[i] = find(forms[i], bytes, length, 0);

    /* Occurrences that overlap share a mark, or the second one's end would show. */
    size_t done = 0;
    while (count) {
        size_t first = 0;
        for (size_t i = 1; i < count; i++)
            first = next[i] < next[first] ? i : first;
        size_t start = next[first];
        if (start == length)
            break;
        if (start >= done) {
            buf_add(out, bytes + done, start - done);
            buf_add_text(out, SCRUBBER_MARK);
        }
        size_t end = start + strlen(forms[first]);
        done = end > done ? end : done;
        next[first] = find(forms[first], bytes, length, start + 1);
    }
    buf_add(out, bytes + done, length - done);
}

void scrubber_pass_lines(const struct scrubber *scrubber, struct buf *held, const char *bytes,
                         size_t length, struct buf *out)
{
    size_t unfinished = 0;
    while (unfinished < length && bytes[length - unfinished - 1] != '\n' &&
           bytes[length - unfinished - 1] != '\r')
        unfinished++;
    buf_add(held, bytes, length);
    if (unfinished == length)
        return;
    scrubber_copy(scrubber, held->data, held->length - unfinished, out);
    buf_drop_front(held, held->length - unfinished);
}
