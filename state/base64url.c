#include "state/base64url.h"

#include <openssl/evp.h>
#include <string.h>

#define BASE64URL "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

static void swap_characters(char *text, const char *from, const char *to)
{
    for (; (text = strpbrk(text, from)); text++)
        *text = to[*text == from[1]];
}

size_t base64url_encode(char *out, const void *bytes, size_t length)
{
    EVP_EncodeBlock((uint8_t *)out, bytes, (int)length);
    swap_characters(out, "+/", "-_");
    length = strcspn(out, "=");
    out[length] = '\0';
    return length;
}

bool base64url_decode(struct buf *out, const char *text)
{
    size_t length = strlen(text);
    if (strspn(text, BASE64URL) != length || length % 4 == 1)
        return false;
    AUTO_FREE char *padded = xasprintf("%s%.*s", text, (int)(-length % 4), "==");
    swap_characters(padded, "-_", "+/");
    uint8_t *room = (uint8_t *)buf_reserve(out, length + 3);
    if (EVP_DecodeBlock(room, (uint8_t *)padded, (int)strlen(padded)) < 0)
        return false;
    buf_commit(out, length * 3 / 4);
    return true;
}
